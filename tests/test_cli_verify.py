"""``structscore verify`` prints what the verifier computes, and its page keeps captions as text."""

import csv
import io
import json
import re
from unittest import mock

import pytest
from toys import PIXELS, BagOfWords, scene

from structscore import CaptionVerifier
from structscore.cli import _inputs, _streaming, main
from structscore.heads._api import HeadModule
from structscore.inspection import _cards

ROWS = [
    ("red cat", "a red cat"),
    ("red cat", "a blue cat <script>\x1b"),
    ("blue dog", "=mood"),
]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_inputs, "make_encoder", lambda args: BagOfWords("cli"))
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
        *[("2", "True"), ("3", "False"), ("4", "False")]
    ]
    assert [row["weakest"] for row in rows[1:]] == ["blue cat", "'=mood"]
    verifier = CaptionVerifier(BagOfWords()).fit([(f"{t}.png", f"a {t}") for t in PIXELS] * 2)
    expected = verifier.predict_proba([(f"{thing}.png", text) for thing, text in ROWS])[:, 1]
    assert [float(row["probability"]) for row in rows] == pytest.approx(expected, abs=1e-4)
    assert (status, "2 of 3 captions" in err, rows[2]["caption"]) == (0, True, "'=mood")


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


def test_the_threshold_applies_to_a_caption_that_claims_nothing(run):
    rows = json.loads(run("--fit", "true.csv", "--threshold", "1", "--format", "json")[1])
    assert [row["is_true"] for row in rows] == [False, False, False]


def test_the_words_that_no_claim_covers_are_named_and_marked(run, tmp_path):
    (tmp_path / "new.csv").write_text("image,caption\nred cat.png,A red cat is a cat since 1999.")
    [row] = json.loads(run("--fit=true.csv", "--format=json", "--report=page.html")[1])
    assert row["unchecked"] == "since 1999"
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "A red cat is a cat <u>since 1999</u>." in page


@pytest.mark.parametrize(
    ("column", "labels", "options"),
    [
        ("is_true", ("1", "0"), []),
        ("label", ("correct", "incorrect"), ["--pos-label=correct"]),
        ("wrong", ("no", "yes"), ["--labels=wrong", "--pos-label=no"]),
    ],
)
def test_labels_to_fit_on_are_used_and_not_read_backwards(run, tmp_path, column, labels, options):
    rows = [f"{shown}.png,a {said},{labels[shown != said]}" for shown in PIXELS for said in PIXELS]
    (tmp_path / "labelled.csv").write_text("\n".join([f"image,caption,{column}", *rows]))
    found = json.loads(run("--fit=labelled.csv", "--format=json", *options)[1])
    pairs = [(f"{shown}.png", f"a {said}") for shown in PIXELS for said in PIXELS]
    verifier = CaptionVerifier(BagOfWords()).fit(pairs, [a == b for a in PIXELS for b in PIXELS])
    expected = verifier.predict_proba([(f"{thing}.png", text) for thing, text in ROWS])[:, 1]
    assert [row["probability"] for row in found] == pytest.approx(expected, abs=1e-4)
    if column == "label":
        status, out, err = run("--fit=labelled.csv")
        assert (status, out, "--pos-label" in err) == (1, "", True)


def test_every_claim_as_json_lines(run):
    out = run("--fit", "true.csv", "--claims", "--format", "jsonl")[1]
    rows = [json.loads(line) for line in out.splitlines()]
    assert [(row["row"], row["claim"], row["start"], row["end"]) for row in rows] == [
        *[(2, "cat", 6, 9), (2, "red cat", 2, 5), (3, "cat", 7, 10), (3, "blue cat", 2, 6)],
        (4, "=mood", 0, 5),
    ]


def test_a_row_for_every_sentence_from_one_pass_of_the_head(run, tmp_path):
    pairs = [("red cat.png", "A red cat. A blue dog."), ("blue dog.png", "a blue dog")]
    (tmp_path / "new.csv").write_text("\n".join(["image,caption", *map(",".join, pairs)]))
    passes = []
    for options in ([], ["--sentences"]):
        with mock.patch.object(
            HeadModule, "read", autospec=True, side_effect=HeadModule.read
        ) as read:
            rows = json.loads(run("--fit=true.csv", "--format=json", *options)[1])
        passes.append(read.call_count)
    assert passes[0] == passes[1] > 0
    assert [(r["row"], r["sentence"], r["start"], r["end"]) for r in rows] == [
        *[(2, "A red cat.", 0, 10), (2, "A blue dog.", 11, 22), (3, "a blue dog", 0, 10)]
    ]
    verifier = CaptionVerifier(BagOfWords()).fit([(f"{t}.png", f"a {t}") for t in PIXELS] * 2)
    expected = verifier.sentences(pairs)["probability"].tolist()
    assert [row["probability"] for row in rows] == pytest.approx(expected, abs=1e-4)
    assert run("--fit=true.csv", "--output=out.csv")[0] == 0
    status, _, err = run("--fit=true.csv", "--output=out.csv", "--sentences")
    assert (status, "other settings" in err) == (1, True)
    with pytest.raises(SystemExit, match="2"):
        run("--sentences", "--claims")


def test_the_page_is_worst_first_with_the_words_marked_and_captions_as_text(run, tmp_path):
    run("--fit", "true.csv", "--report", "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert re.findall(r"Line (\d) of", page) == ["4", "3", "2"]
    assert re.search(r"<p>a <mark [^>]*>blue</mark> cat &lt;(<u>)?script(</u>)?&gt;\\x1b</p>", page)
    assert "<script" not in page
    assert re.search(r"<h1>.*<b>\d of 3 captions</b>.*\n.*<td>attribute</td><td>1</td><td>1<", page)
    assert page.count('src="data:image/jpeg') == page.count("src=") == 3


def test_the_page_reads_no_pair_again_and_decodes_a_picture_once(run):
    original = CaptionVerifier.check
    with (
        mock.patch.object(_cards, "read_image", wraps=_cards.read_image) as read,
        mock.patch.object(CaptionVerifier, "check", autospec=True, side_effect=original) as check,
    ):
        assert run("--fit=true.csv", "--report=page.html")[0] == 0
    assert [len(call.args[1]) for call in check.call_args_list] == [len(ROWS)]
    assert read.call_count == len({thing for thing, _ in ROWS})


def test_the_boxes_fit_a_jpeg_that_is_decoded_small(run, tmp_path):
    scene("red cat", size=(2400, 1700)).save("large.jpg")
    (tmp_path / "new.csv").write_text("image,caption\nlarge.jpg,=mood")
    run("--fit=true.csv", "--threshold=1", "--report=page.html")
    assert "inset: 0.0% 0.0% 0.0% 0.0%" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_an_interrupted_run_keeps_its_rows_and_its_page(run, tmp_path, monkeypatch):
    check = CaptionVerifier.check

    def interrupted(self, pairs):
        if "blue" in pairs["text"].iloc[0].text:
            raise KeyboardInterrupt
        return check(self, pairs)

    monkeypatch.setattr(_streaming, "CHUNK_ROWS", 1)
    monkeypatch.setattr(CaptionVerifier, "check", interrupted)
    status, out, _ = run("--fit", "true.csv", "--report", "page.html")
    assert (status, len(out.splitlines())) == (130, 2)
    assert (tmp_path / "page.html").read_text(encoding="utf-8").count("<article>") == 1


@pytest.mark.parametrize(
    ("args", "message"), [((), "--fit"), (("--threshold", "50"), "--threshold must")]
)
def test_errors_name_the_option(run, args, message):
    status, _, err = run(*args)
    assert (status, message in err) == (1, True)


def test_the_judge_that_is_named_is_asked(run, monkeypatch):
    made, asked = [], []

    def judge(image, questions):
        asked.extend(questions)
        return [-4.0 if "blue" in question else 4.0 for question in questions]

    def make(*name, **options):
        made.append((name, options.get("base_url")))
        return judge

    monkeypatch.setattr(_inputs, "Judge", make)
    url = "http://localhost:8000/v1"
    assert run("--fit=true.csv", "--judge")[0] == 0
    assert any("cat" in question for question in asked)
    assert run("--fit=true.csv", "--judge=served", f"--judge-url={url}")[0] == 0
    assert made == [((), None), (("served",), url)]
    status, _, err = run("--fit=true.csv", f"--judge-url={url}")
    assert (status, "--judge NAME" in err) == (1, True)


def test_the_other_options_of_a_judge_reach_it(run, monkeypatch):
    make = mock.Mock(return_value=lambda image, questions: [4.0] * len(questions))
    monkeypatch.setattr(_inputs, "Judge", make)
    command = "--fit=true.csv", "--judge=mine", "--output=out.csv", "--judge-trust-remote-code"
    body = '--judge-extra-body={"reasoning": {"enabled": false}}'
    assert run(*command, body, "--judge-max-concurrent=16")[0] == 0
    options = {"extra_body": {"reasoning": {"enabled": False}}, "trust_remote_code": True}
    make.assert_called_once_with("mine", device="auto", cache=True, max_concurrent=16, **options)
    # The number of requests may change when a run is resumed. Their content may not.
    assert run(*command, body, "--judge-max-concurrent=2")[0] == 0
    assert "judge_extra_body was" in run(*command)[2]
    for text in ("{reasoning: no}", "[1]"):
        with pytest.raises(SystemExit, match="2"):
            run(*command, f"--judge-extra-body={text}")
