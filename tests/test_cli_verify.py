"""``structscore verify`` prints what the verifier computes, and its page keeps captions as text."""

import csv
import io
import json
import re

import pytest
from toys import PIXELS, BagOfWords, scene

from structscore import CaptionVerifier
from structscore.cli import _streaming, _verify, main

ROWS = [
    ("red cat", "a red cat"),
    ("red cat", "a blue cat <script>\x1b"),
    ("blue dog", "=mood"),
]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_verify, "make_encoder", lambda args: BagOfWords("cli"))
    for thing in PIXELS:
        scene(thing).save(f"{thing}.png")
    for name, rows in (("true", [(t, f"a {t}") for t in PIXELS] * 2), ("new", ROWS)):
        lines = ["image,caption", *(f"{thing}.png,{caption}" for thing, caption in rows)]
        (tmp_path / f"{name}.csv").write_text("\n".join(lines))
    return lambda *args: (main(["verify", "new.csv", *args]), *capsys.readouterr())


def test_a_verdict_and_the_weakest_claim_for_each_row(run):
    status, out, err = run("--fit", "true.csv")
    rows = list(csv.DictReader(io.StringIO(out)))
    assert [(row["row"], row["is_true"]) for row in rows] == [
        *[("2", "True"), ("3", "False"), ("4", "True")]
    ]
    assert [row["weakest"] for row in rows[1:]] == ["blue cat", ""]
    verifier = CaptionVerifier(BagOfWords()).fit([(f"{t}.png", f"a {t}") for t in PIXELS] * 2)
    expected = verifier.predict_proba([(f"{thing}.png", text) for thing, text in ROWS])[:, 1]
    assert [float(row["probability"]) for row in rows] == pytest.approx(expected, abs=1e-4)
    assert (status, "1 of 3 captions" in err, rows[2]["caption"]) == (0, True, "'=mood")


def test_the_file_to_fit_on_is_read_with_the_same_options(run, tmp_path):
    expected = [row["probability"] for row in json.loads(run("--fit=true.csv", "--format=json")[1])]
    (tmp_path / "far/away").mkdir(parents=True)
    for image in tmp_path.glob("*.png"):
        image.rename(tmp_path / "far/away" / image.name)
    for table in tmp_path.glob("*.csv"):
        lines = table.read_text().replace("caption", "said").splitlines()
        table.write_text("\n".join(f"{line},caption" for line in lines))
    out = run("--fit=true.csv", "--format=json", "--images=far/away", "--text-column=said")[1]
    assert [row["probability"] for row in json.loads(out)] == expected


def test_a_caption_that_claims_nothing_passes_any_threshold(run):
    rows = json.loads(run("--fit", "true.csv", "--threshold", "1", "--format", "json")[1])
    assert [row["is_true"] for row in rows] == [False, False, True]


def test_every_claim_as_json_lines(run):
    out = run("--fit", "true.csv", "--claims", "--format", "jsonl")[1]
    rows = [json.loads(line) for line in out.splitlines()]
    assert [(row["row"], row["claim"], row["start"], row["end"]) for row in rows] == [
        *[(2, "red cat", 2, 5), (2, "cat", 6, 9), (3, "blue cat", 2, 6), (3, "cat", 7, 10)]
    ]


def test_the_page_is_worst_first_with_the_words_marked_and_captions_as_text(run, tmp_path):
    run("--fit", "true.csv", "--report", "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert re.findall(r"Line (\d) of", page) == ["3", "4", "2"]
    assert re.search(r"<p>a <mark [^>]*>blue</mark> cat &lt;script&gt;\\x1b</p>", page)
    assert "<script" not in page
    assert page.count('src="data:image/jpeg') == page.count("src=") == 3


def test_an_interrupted_run_keeps_its_rows_and_its_page(run, tmp_path, monkeypatch):
    claims = CaptionVerifier.claims

    def interrupted(self, pairs):
        if "blue" in pairs["text"].iloc[0].text:
            raise KeyboardInterrupt
        return claims(self, pairs)

    monkeypatch.setattr(_streaming, "CHUNK_ROWS", 1)
    monkeypatch.setattr(CaptionVerifier, "claims", interrupted)
    status, out, _ = run("--fit", "true.csv", "--report", "page.html")
    assert (status, len(out.splitlines())) == (130, 2)
    assert (tmp_path / "page.html").read_text(encoding="utf-8").count("<article>") == 1


@pytest.mark.parametrize(
    ("args", "message"), [((), "--fit"), (("--threshold", "50"), "--threshold must")]
)
def test_errors_name_the_option(run, args, message):
    status, _, err = run(*args)
    assert (status, message in err) == (1, True)
