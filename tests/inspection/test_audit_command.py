"""``structscore audit`` prints what the library computes."""

import json

import pytest

from structscore import CropSegmentScorer
from structscore.cli import main
from structscore.datasets import _sample_scenes, load_sample_scenes
from structscore.inspection import audit


@pytest.fixture
def run(capsys, tiny_siglip):
    def run(*args):
        status = main(["audit", "--model", str(tiny_siglip), *map(str, args)])
        return status, *capsys.readouterr()

    return run


def test_it_prints_the_table_and_writes_the_report(run, tiny_siglip, tmp_path):
    args = ("--edits", "ADJ-B", "--metric", "group_match", "--report", tmp_path / "report.html")
    [row] = json.loads(run(_sample_scenes._FOLDER, *args, "--format", "json")[1])
    table = audit(CropSegmentScorer(tiny_siglip), *load_sample_scenes(), ["ADJ-B"], scoring=args[3])
    assert row == {"code": "ADJ-B", **table.iloc[0]}
    assert "ADJ-B" in (tmp_path / "report.html").read_text(encoding="utf-8")
