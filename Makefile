# Every target sets up what it needs in .venv. Model weights download on first use.

VENV := .venv
ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := $(VENV)/Scripts
PIP := $(BIN)/pip.exe
else
PYTHON ?= python3
BIN := $(VENV)/bin
PIP := $(BIN)/pip
endif
# For the newest dependencies, start with no .venv and run: make test CONSTRAINTS=
CONSTRAINTS ?= constraints.txt
INSTALLED := $(VENV)/.structscore-installed

.PHONY: demo test test-oldest lint docs format install resources

demo: resources
	$(BIN)/python examples/demo.py

# For example: make test PYTEST_ARGS='-m "not real_model"'
test: PIPELINES += de_core_news_sm
test: resources
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile $(PYTEST_ARGS)

# The tests, with each dependency at the lower bound that setup.cfg gives it. Old
# libraries use deprecated features of each other, so those warnings are no errors here.
test-oldest: build/oldest.txt
	$(MAKE) test VENV=.venv-oldest CONSTRAINTS=$< \
	    PYTEST_ARGS='-W ignore::DeprecationWarning'

# This pins what comes before the extra "judge": the requirements, "text" and "openai".
build/oldest.txt: setup.cfg
	mkdir -p build
	sed -nE '/^judge =/q; s/^ +([A-Za-z0-9_-]+)>=([0-9.]+).*/\1==\2/p' $< > $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Drawing the gallery runs the examples with the real model. GALLERY=0 shows their code alone.
GALLERY ?= 1
docs: $(if $(filter 0,$(GALLERY)),install,resources)
	$(BIN)/sphinx-build -W --keep-going -q -D plot_gallery=$(GALLERY) docs docs/_build

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

install: $(INSTALLED)

# Fetches the spaCy pipeline and WordNet: by a package manager, or else from their publishers.
# For another language: make resources PIPELINES=de_core_news_sm
resources: install
	$(BIN)/python tools/resources.py $(PIPELINES)
	$(BIN)/python -m structscore.text

$(INSTALLED): pyproject.toml setup.cfg $(CONSTRAINTS) | $(PIP)
	$(BIN)/python -m pip install --disable-pip-version-check --no-compile $(addprefix -c ,$(CONSTRAINTS)) -e '.[dev]'
	touch $@

$(PIP):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
	    echo "constraints.txt needs Python 3.11 or later. Name one: make PYTHON=python3.11"; \
	    exit 1; }
	$(PYTHON) -m venv $(VENV)
