"""Progress bars are drawn on terminals and in notebooks, and never into a log."""

import io
import os
import subprocess
import sys

import pytest

from structscore import _progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.skipif("TQDM_DISABLE" in os.environ, reason="the bars are hidden")
@pytest.mark.parametrize(
    ("stream", "in_notebook", "is_drawn"),
    [(Terminal, False, True), (io.StringIO, True, True), (io.StringIO, False, False)],
)
def test_a_bar_is_drawn_only_where_it_is_watched(monkeypatch, stream, in_notebook, is_drawn):
    monkeypatch.setattr(_progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", stderr := stream())
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if in_notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", None)
    with _progress.progress(2, "Working", "row") as bar:
        bar.update(2)
    assert ("Working" in stderr.getvalue()) == bool(stderr.getvalue()) == is_drawn


def test_a_process_without_standard_error_works(monkeypatch):
    monkeypatch.setattr(_progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", None)
    with _progress.progress(2, "Working", "row") as bar:
        bar.update(2)


def test_the_environment_hides_the_bars_of_a_notebook():
    """tqdm reads the variable when it is imported, so a new process is needed."""
    code = (
        "import sys; from structscore import _progress; sys.modules['ipykernel'] = None;"
        "_progress._DELAY_SECONDS = 0; _progress.progress(2, 'Working', 'row').close()"
    )
    env = os.environ | {"TQDM_DISABLE": "1"}
    run = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, check=True)
    assert run.stderr == b""
