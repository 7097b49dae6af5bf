"""The files and registry lines of docs/extending.md work when added to a copy of the package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(?:# (\S+)\n)?(.*?)```", PAGE, re.DOTALL)


def test_the_page_adds_a_family_a_source_and_a_claim(tmp_path):
    unwanted = shutil.ignore_patterns("__pycache__", "data")
    shutil.copytree(ROOT / "structscore", tmp_path / "structscore", ignore=unwanted)
    assert (len(blocks("python")), len(blocks("diff"))) == (4, 4)
    for name, code in blocks("python"):
        (tmp_path / name).write_text(code, encoding="utf-8")
    for name, diff in blocks("diff"):
        source = (tmp_path / name).read_text(encoding="utf-8")
        for before, added in re.findall(r"^ (.*\n)\+(.*\n)", diff, re.MULTILINE):
            assert source.count(before) == 1, before
            source = source.replace(before, before + added)
        (tmp_path / name).write_text(source, encoding="utf-8")
    (tmp_path / "examples.txt").write_text("\n".join(code for _, code in blocks("pycon")))

    environment = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT / 'tests'}"}
    command = [sys.executable, "-m", "doctest", "-v", "examples.txt"]
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert f"{PAGE.count('>>> ')} passed" in run.stdout
