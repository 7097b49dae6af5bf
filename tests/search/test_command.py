"""``structscore search``: many queries, a photograph as the query, and the page of results."""

import csv
import io
import json
import os
import shutil
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure
from toys import noise

from structscore import CropSegmentScorer, ImageIndex
from structscore.cli import main

NAMES = ["a.png", "b.png", "c&amp.png" if os.name == "nt" else '"><b onclick=x>.png']


@pytest.fixture
def search(tiny_siglip, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(NAMES):
        noise(seed, (60, 40)).save(name)
    ImageIndex(CropSegmentScorer(tiny_siglip), path="structscore-index").fit(NAMES)

    def search(*args, lines=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(lines))
        return main(["search", *args]), *capsys.readouterr()

    return search


def test_each_line_is_a_query_and_a_bad_one_does_not_end_the_run(search):
    status, out, err = search("-k", "1", "--format", "csv", lines="a cat\n\na.png\n=a dog\n")
    rows = list(csv.DictReader(io.StringIO(out)))
    assert (status, [row["query"] for row in rows]) == (1, ["a cat", "'=a dog"])
    assert "--like" in err
    [alone] = json.loads(search("a cat", "-k", "1", "--format", "json")[1])
    assert (rows[0]["image"], float(rows[0]["similarity"])) == (alone["image"], alone["similarity"])
    assert search("--min-score", "2", lines="cat")[:2] == (0, "> cat\nNo image scores that high.\n")


def test_like(search, tmp_path):
    status, out, _ = search("--like", "b.png", "--format", "json", "--sheet", "like.pdf")
    assert (status, json.loads(out)[0]["image"]) == (0, "b.png")
    assert json.loads(out)[0]["similarity"] == pytest.approx(1, abs=1e-3)
    assert (tmp_path / "like.pdf").read_bytes().startswith(b"%PDF")


def test_the_page_keeps_text_as_text_and_survives_a_missing_file(search, tmp_path):
    os.remove("a.png")
    queries = ["a red cat and no dog", "<script>alert(1)</script> a cat"]
    status, _, err = search("--html", "found.html", "--sheet", "s.png", lines="\n".join(queries))
    page = BeautifulSoup((tmp_path / "found.html").read_text("utf-8"), "html.parser")
    assert (status, [heading.text for heading in page.select("h2")]) == (0, queries[::-1])
    assert "without its picture" in err
    assert not page.select("script, [onclick]")
    first = page.select("section")[-1]
    assert sorted(image["alt"] for image in first.select("img")) == sorted(NAMES[1:])
    assert {"red cat", "cat", "no dog"} <= {
        claim.text for claim in first.select("ul span:first-child")
    }


def test_distinct_and_a_page_from_another_working_folder(search, tmp_path):
    os.mkdir("more")
    shutil.copy("b.png", "more/copy.png")
    main(["index", "more"])
    os.chdir("more")
    options = ["--index", "../structscore-index", "--distinct", "--html", "found.html"]
    status, out, err = search("--like", "copy.png", *options)
    assert (status, "b.png" in out, "copy.png" in out) == (0, True, False)
    assert "without its picture" not in err


def test_compact(search, tmp_path):
    main(["index", "."])
    os.remove("a.png")
    assert main(["index", ".", "--compact"]) == 0
    assert (tmp_path / "structscore-index/wholes-1.bin").stat().st_size == 2 * 4 * 32


@pytest.mark.parametrize("option", ["--html=found.html", "--sheet=found.png"])
def test_a_full_disk_leaves_the_earlier_page_or_sheet(search, monkeypatch, option):
    def write_half(path):
        Path(path).write_bytes(b"half")
        raise OSError(28, "No space left on device")

    (earlier := Path(option.partition("=")[2])).write_text("earlier")
    before = sorted(os.listdir())
    monkeypatch.setattr(Path, "write_text", lambda path, *_, **__: write_half(path))
    monkeypatch.setattr(Figure, "savefig", lambda _, path, **__: write_half(path))
    status, _, err = search("--like", "b.png", option)
    assert (status, "No space" in err) == (1, True)
    assert (earlier.read_text(), sorted(os.listdir())) == ("earlier", before)
