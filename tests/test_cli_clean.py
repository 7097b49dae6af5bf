"""``structscore clean`` writes the cuts, goes on after an interruption, and shows them as text."""

import json
import re
from pathlib import Path

import pytest
from toys import PIXELS, BagOfWords, scene

from structscore import CaptionVerifier
from structscore.cli import _checking, _inputs, _streaming, main

DATA = """image,caption,id
red cat.png,a red cat,a
red cat.png,A blue cat. <script>,b
red cat.png,a dog,c
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_inputs, "make_encoder", lambda args: BagOfWords("cli"))
    for thing in PIXELS:
        scene(thing).save(f"{thing}.png")
    Path("true.csv").write_text("image,text\n" + "".join(f"{t}.png,a {t}\n" for t in PIXELS) * 2)
    Path("new.csv").write_text(DATA)

    def run(*args, command="clean", data="new.csv"):
        return (main([command, data, "--fit=true.csv", *args]), *capsys.readouterr())

    return run


def test_the_rows_and_the_page(run):
    status, _, err = run("--output=out.json", "--report=page.html")
    rows = json.loads(Path("out.json").read_text())
    assert list(rows[0]) == ["row", "image", "original", "text", "removed", "id"]
    assert [(row["text"], row["removed"], row["id"]) for row in rows] == [
        *[("a red cat", [], "a"), ("A cat. <script>", ["blue"], "b"), (None, ["a dog"], "c")]
    ]
    assert (status, "Of 3 captions, 1 were shortened, 1 emptied" in err) == (0, True)
    page = Path("page.html").read_text(encoding="utf-8")
    assert re.findall(r"Line (\d) of", page) == ["3", "4"]
    assert re.search(r"<p>A <del><mark [^>]*>blue</mark></del> cat. &lt;script&gt;</p>", page)
    assert ("<script" in page, "2 of 3 captions" in page, page.count("<i style")) == (0, 1, 2)


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_the_output_is_data_whose_captions_are_the_cleaned_ones(run, name):
    run(f"--output={name}")
    options = "--text-column=text", "--on-error=skip", "--format=json"
    out = run(*options, command="verify", data=name)[1]
    assert [row["caption"] for row in json.loads(out)] == ["a red cat", "A cat. <script>"]


def test_a_stopped_run_goes_on_and_ends_with_the_same_files(run, monkeypatch):
    monkeypatch.setattr(_streaming, "CHUNK_ROWS", 1)
    run("--output=whole.csv", "--report=whole.html")
    check, seen = CaptionVerifier.check, []

    def stopping(self, pairs):
        seen.append(pairs["text"][0].text)
        if len(seen) == 3:
            raise KeyboardInterrupt
        return check(self, pairs)

    monkeypatch.setattr(CaptionVerifier, "check", stopping)
    assert [run("--output=out.csv", "--report=out.html")[0] for _ in range(2)] == [130, 0]
    assert seen[2:] == ["a dog", "a dog"]
    for kind in ("csv", "html"):
        assert Path(f"out.{kind}").read_bytes() == Path(f"whole.{kind}").read_bytes()


def test_the_page_has_only_the_first_cuts_and_a_skipped_row_is_in_neither_file(run, monkeypatch):
    monkeypatch.setattr(_checking, "MOST_REPORTED", 1)
    Path("bad.png").write_text("no picture")
    Path("new.csv").write_text(DATA.replace("red cat.png", "bad.png", 1))
    out = run("--on-error=skip", "--format=json", "--report=page.html")[1]
    assert [row["id"] for row in json.loads(out)] == ["b", "c"]
    page = Path("page.html").read_text(encoding="utf-8")
    assert (re.findall(r"Line (\d) of", page), "2 of 2 captions" in page) == (["3"], True)


@pytest.mark.parametrize("option", ["--output=new.csv", "--report=new.csv", "--threshold=50"])
def test_a_wrong_option_is_named_and_the_input_is_untouched(run, option):
    status, _, err = run(option)
    assert (status, option.split("=")[0] in err, Path("new.csv").read_text()) == (1, True, DATA)
