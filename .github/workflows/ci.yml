# This workflow has not been run yet. `.ci/run`, which the first job calls, has.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: Pinned dependencies, with lint and docs
            os: ubuntu-latest
            python: "3.11"
            run: .ci/run
            llama-cpp: true
          - name: Oldest dependencies
            os: ubuntu-latest
            python: "3.11"
            run: make test-oldest
          - name: Newest dependencies
            os: ubuntu-latest
            python: "3.14"
            run: make test CONSTRAINTS=
          - name: Newest Python that spaCy supports
            os: ubuntu-latest
            python: "3.15"
            run: make test CONSTRAINTS=
          - name: macOS
            os: macos-latest
            python: "3.11"
            run: make test
          - name: Windows
            os: windows-latest
            python: "3.11"
            run: |
              python -m pip install -c constraints.txt -e '.[dev]'
              python -m structscore.text
              python -m pytest
    env:
      STRUCTSCORE_CACHE: ~/.cache/structscore
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/huggingface
            ~/.cache/structscore
          key: models-${{ runner.os }}-${{ hashFiles('constraints.txt') }}
      - name: Install llama.cpp, for the test of a judge on a server
        if: matrix.llama-cpp
        run: |
          "$CONDA/bin/conda" create -y -p "$RUNNER_TEMP/llama" --override-channels -c conda-forge 'llama.cpp=*=cpu*'
          sudo ln -s "$RUNNER_TEMP/llama/bin/llama-server" /usr/local/bin/
      - run: ${{ matrix.run }}
        shell: bash
