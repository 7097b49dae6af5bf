"""``structscore audit`` prints what the library computes."""

import json

import pandas as pd
import pytest

from structscore import CropSegmentScorer, GlobalScorer
from structscore.cli import main
from structscore.datasets import _sample_scenes, load_sample_scenes
from structscore.inspection import audit

DOCUMENTS = ["a red cat, asleep", "a blue dog", "an old bird", "a green car"]
QUERIES = ["red cat", "blue dog", "old \x1b[2J bird"]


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
    assert row == {"code": "ADJ-B", **table.iloc[0].replace({float("nan"): None})}
    assert "ADJ-B" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_documents_and_queries_with_a_distractor(run, tiny_siglip, tmp_path, suffix):
    rows, path = pd.DataFrame({"Query": [*QUERIES, None], "document": DOCUMENTS}), tmp_path / "a"
    path, options = path.with_suffix(f".{suffix}"), {"orient": "records", "lines": True}
    rows.to_json(path, **options) if suffix == "jsonl" else getattr(rows, f"to_{suffix}")(path)
    [row] = json.loads(run(path, "--edits", "ADJ-B", "--metric", "t2i_mrr", "--format", "json")[1])
    options = {"scoring": "t2i_mrr", "distractors": DOCUMENTS[3:]}
    table = audit(GlobalScorer(tiny_siglip), DOCUMENTS[:3], QUERIES, ["ADJ-B"], **options)
    for column in ("before", "after", "n_words", "score_drop"):
        assert row[column] == table[column].item()


def test_other_columns_bad_rows_and_the_table_for_people(run, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("question,answer\nold \x1b[2J,an old bird\nred cat,\nblue dog,a blue dog\n")
    args = (path, "--document-column", "answer", "--query-column", "question", "--edits", "ADJ-B")
    status, _, err = run(*args)
    assert (status, f"Line 3 of {path} has no document" in err) == (1, True)
    status, out, err = run(*args, "--on-error", "skip", "--metric", "t2i_mrr")
    assert (status, "skipped: Line 3" in err) == (0, True)
    assert "ADJ-B  Delete each adjective" in out and "3. With 2 queries" in out
    assert "\x1b" not in out and r"\x1b[2J" in out
    assert "--document-column and --query-column" in run(path)[2]
