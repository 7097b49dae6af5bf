"""The command line prints what the library computes."""

import csv
import io
import json
import subprocess
import sys

import pytest
from PIL import Image
from toys import noise

from structscore import CropSegmentScorer, GlobalScorer, make_pairs
from structscore.cli import _commands, _streaming, main
from structscore.datasets import _sample_scenes, load_sample_scenes
from structscore.metrics import get_scorer

CAPTIONS = ["a red cat", "=cmd|' /c calc'!A0", "a blue dog;=1+1"]
SCENES = _sample_scenes._FOLDER


@pytest.fixture
def run(capsys, tiny_siglip):
    def run(*args):
        status = main([*map(str, args), "--model", str(tiny_siglip)])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def pairs(tmp_path):
    for i in range(3):
        noise(i).save(tmp_path / f"{i}.png")
    rows = [f"{i}.png,{caption}" for i, caption in enumerate(CAPTIONS)]
    (tmp_path / "pairs.csv").write_text("\n".join(["image,caption", *rows, ""]))
    return tmp_path / "pairs.csv"


def test_score_as_json_and_as_a_csv_without_formulas(run, pairs, tiny_siglip):
    scorer = CropSegmentScorer(tiny_siglip, global_weight=0.5)
    expected = scorer.decision_function(make_pairs(map(noise, range(3)), CAPTIONS))
    status, out, err = run("score", pairs, "--set", "global_weight=0.5")
    assert (status, err) == (0, "")
    rows = list(csv.DictReader(io.StringIO(out)))
    assert [float(row["similarity"]) for row in rows] == pytest.approx(expected, abs=1e-5)
    assert [row["caption"] for row in rows] == [CAPTIONS[0], "'" + CAPTIONS[1], CAPTIONS[2]]
    rows = json.loads(run("score", pairs, "--format", "json")[1])
    assert [(row["row"], row["caption"]) for row in rows] == list(enumerate(CAPTIONS, 2))


def test_skip_reports_each_bad_row_and_goes_on(run, pairs):
    (pairs.parent / "1.png").write_bytes(b"broken")
    pairs.write_text(pairs.read_text() + "gone.png,a hen\n0.png,\n")
    status, out, err = run("score", pairs, "--on-error", "skip", "--format", "json")
    assert (status, [row["row"] for row in json.loads(out)]) == (0, [2, 4])
    assert sorted(line.split()[3] for line in err.splitlines()) == ["3", "5", "6"]
    assert "has no caption.\n" in err and "is in no known image format.\n" in err


class Meddled(GlobalScorer):
    """Calls ``meddle`` after a chunk's rows are loaded, and before its images are read."""

    def _begin(self, comparison, samples):
        super()._begin(comparison, samples)
        self.meddle(samples.texts)


@pytest.fixture
def meddle(monkeypatch, bag):
    monkeypatch.setattr(_streaming, "CHUNK_ROWS", 2)
    monkeypatch.setattr(_commands, "make_estimator", lambda *args: Meddled(bag))
    return lambda action: monkeypatch.setattr(Meddled, "meddle", action, raising=False)


PARSERS = {
    "csv": lambda text: list(csv.DictReader(io.StringIO(text))),
    "json": json.loads,
    "jsonl": lambda text: list(map(json.loads, text.splitlines())),
}


@pytest.mark.parametrize("form", PARSERS)
def test_ctrl_c_keeps_the_rows_that_were_scored(run, pairs, meddle, form):
    def interrupt(self, texts):
        if texts == ["dog"]:
            raise KeyboardInterrupt

    meddle(interrupt)
    pairs.write_text("image,caption\n" + "0.png,cat\n" * 4 + "1.png,dog\n")
    status, out, _ = run("score", pairs, "--format", form)
    assert (status, [int(row["row"]) for row in PARSERS[form](out)]) == (130, [2, 3, 4, 5])


@pytest.mark.parametrize(("on_error", "rows"), [("skip", [2, 3, 5]), ("raise", [2, 3])])
def test_a_file_that_vanishes_costs_no_finished_row(run, pairs, meddle, on_error, rows):
    meddle(lambda self, texts: "dog" in texts and (pairs.parent / "2.png").unlink())
    pairs.write_text("image,caption\n0.png,cat\n1.png,cat\n2.png,dog\n0.png,red\n")
    status, out, err = run("score", pairs, "--on-error", on_error, "--format", "json")
    assert (status, [row["row"] for row in json.loads(out)]) == (on_error == "raise", rows)
    assert err.count("\n") == 1
    assert "Line 4 of" in err


@pytest.mark.parametrize("form", PARSERS)
def test_control_characters_are_shown_as_text(run, pairs, meddle, form):
    meddle(lambda self, texts: None)
    caption = "red \x1b[2J\x9b\u202e caf\u00e9"
    pairs.write_text(f"image,caption\n0.png,{caption}\n\x1b[2J.png,cat\n", encoding="utf-8")
    status, out, err = run("score", pairs, "--on-error", "skip", "--format", form)
    assert (status, set(out + err) & set("\x1b\x9b\u202e")) == (0, set())
    assert r"\x1b[2J.png" in err
    shown = "red \\x1b[2J\\x9b\\u202e caf\u00e9" if form == "csv" else caption
    assert [row["caption"] for row in PARSERS[form](out)] == [shown]


def test_a_split_is_asked_for_and_taken(run, pairs, meddle):
    meddle(lambda self, texts: None)
    (pairs.parent / "test.csv").write_text("image,caption\n0.png,red cat\n")
    pairs.rename(pairs.parent / "dev.csv")
    assert "Choose one with --split" in run("score", pairs.parent)[2]
    out = run("score", pairs.parent, "--split", "test")[1]
    assert [row["caption"] for row in PARSERS["csv"](out)] == ["red cat"]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["score", "nowhere.csv"], "nowhere.csv does not exist"),
        (["score", "PAIRS", "--text-column", "title"], "no column 'title'"),
        (["score", "PAIRS", "--images", SCENES], "Line 2 of"),
        (["score", "PAIRS", "--set", "foil_weight=-1"], "foil_weight must be"),
        (["score", "PAIRS", "--scorer", "global", "--set", "overlap=true"], "--set is for"),
        (["evaluate", "PAIRS", "--metrics", "group"], "measures two-by-two"),
        (["evaluate", SCENES, "--subset", "shape"], "--subset must be one of"),
        (["audit", "PAIRS", "--report", "no/where.html"], "cannot be written"),
        (["explain", "gone.jpg", "a cat"], "does not exist"),
    ],
)
def test_a_mistake_is_one_line_and_a_failure(run, pairs, args, cause):
    status, out, err = run(*(pairs if arg == "PAIRS" else arg for arg in args))
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert cause in err


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ("image,caption\n0.png,\n", [], "Fill it in. Or pass --on-error skip."),
        ("image,one,two\n0.png,a cat,a dog\n", [], "Name it with --text-column."),
        ("image,caption,split\n0.png,a cat,val\n", ["--split", "x"], ": --split must be one of"),
        ("image,caption\n0.png,a cat\n", ["--text-column", "text_column"], "column 'text_column'"),
    ],
)
def test_messages_name_the_options_and_quote_the_user_unchanged(
    run, pairs, lines, options, message
):
    pairs.write_text(lines)
    assert message in run("score", pairs, *options)[2]


def test_evaluate_compares_scorers(run, tiny_siglip):
    args = ("evaluate", SCENES, "--metrics", "group_match", "--breakdown")
    tables = json.loads(run(*args, "--format", "json")[1])
    plain, ours = (
        get_scorer("group_match")(scorer(tiny_siglip), *load_sample_scenes())
        for scorer in (GlobalScorer, CropSegmentScorer)
    )
    assert [row["value"] for row in tables["scores"]] == [plain, ours]
    [difference] = tables["differences"]
    assert difference["scorer"] == "default - global"
    assert difference["value"] == pytest.approx(ours - plain)
    assert [row["n"] for row in tables["breakdown"]][:5] == [6, 2, 2, 2, 12]
    assert "p_value" in run(*args)[1]
    assert len(run(*args, "--format", "csv", "--subset", "size")[1].splitlines()) == 1 + 2 + 1 + 4


def test_evaluate_allows_for_the_number_of_scorers(run, monkeypatch):
    class Wins:
        """Gets this many of the twelve instances right."""

        def __init__(self, count):
            self.count = count

        def similarity(self, X, y):
            return [[[i < self.count, 0], [0, 1]] for i in range(len(X))]

    wins = {"global": 0, "default": 6, "published": 12}
    monkeypatch.setattr(_commands, "make_estimator", lambda args, name: Wins(wins[name]))
    args = ("evaluate", SCENES, "--metrics=group", "--format=json", "--scorers")
    # Six wins and no loss have the two-sided probability 2 / 2**6.
    [two] = json.loads(run(*args, "global", "default")[1])["differences"]
    assert (two["p_value"], two["low"] > 0) == (pytest.approx(2 / 2**6), True)
    three = json.loads(run(*args, *wins)[1])["differences"]
    assert [row["p_value"] for row in three] == pytest.approx([6 / 2**6, 6 / 2**12, 6 / 2**6])
    assert [row["low"] > 0 for row in three] == [False, True, False]


def test_explain_prints_the_parts_and_draws_them(run, pairs):
    args = ("explain", pairs.parent / "0.png", "a red cat and a blue dog")
    result = json.loads(run(*args, "--format", "json", "--plot", pairs.parent / "plot.png")[1])
    assert sum(part["share"] for part in result["parts"]) == pytest.approx(result["score"])
    assert f"least supported: {result['weakest']}" in run(*args)[1]
    with Image.open(pairs.parent / "plot.png") as plot:
        assert plot.width > 300


def test_index_and_search(run, pairs, tiny_siglip, capsys, monkeypatch):
    monkeypatch.chdir(pairs.parent)
    assert run("index", ".")[1] == "structscore-index holds 3 images.\n"
    (pairs.parent / "0.png").unlink()
    (pairs.parent / "bad.jpg").write_bytes(b"broken")
    status, out, err = run("index", ".", "--on-error", "skip")
    assert (status, out, err.count("skipped")) == (0, "structscore-index holds 2 images.\n", 1)

    (pairs.parent / "moved").mkdir()
    for name in ("1.png", "2.png"):
        (pairs.parent / name).rename(pairs.parent / "moved" / name)
    assert main(["index", "moved"]) == 0  # With the scorer that the index records.
    assert capsys.readouterr().out == "structscore-index holds 2 images.\n"

    assert main(["search", "a red cat", "--format", "json", "--sheet", "sheet.pdf"]) == 0
    found = {row["image"]: row["similarity"] for row in json.loads(capsys.readouterr().out)}
    expected = CropSegmentScorer(tiny_siglip).similarity(list(found), ["a red cat"])[:, 0]
    assert list(found.values()) == pytest.approx(sorted(expected, reverse=True), abs=0.01)
    assert (pairs.parent / "sheet.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(("args", "status"), [(["score", "--help"], 0), (["scour"], 2)])
def test_help_and_usage_errors_import_nothing_heavy(args, status):
    command = [sys.executable, "-X", "importtime", "-m", "structscore", *args]
    result = subprocess.run(command, capture_output=True, text=True)
    said = [line for line in result.stderr.splitlines() if not line.startswith("import time")]
    assert (result.returncode, len(said)) == (status, bool(status))
    assert "structscore.cli" in result.stderr
    assert "numpy" not in result.stderr


def test_a_command_imports_no_other_commands_code():
    code = "import sys\nfor name in sys.argv[1:]: __import__(name); print(*sys.modules)"
    names = ["cli._search", "cli._checking"]
    command = [sys.executable, "-c", code, *(f"structscore.{name}" for name in names)]
    lines = subprocess.check_output(command, text=True).replace("structscore.", "").splitlines()
    search, verify = (set(line.split()) for line in lines)
    assert not search & {"inspection", "datasets", "cli._inputs"}
    assert not verify & {"cli._commands", "cli._grade", "cli._audit"}
    assert not verify & {"torch", "transformers", "spacy", "nltk", "matplotlib", "faiss"}
