"""No output takes an input's place, and ``--output`` finishes what a stopped run began."""

import csv
import json
import os
import tarfile
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from toys import PIXELS, BagOfWords, scene

from structscore import GlobalScorer, ImageIndex
from structscore.cli import _inputs, _streaming, main

THINGS = [*PIXELS, *PIXELS][:7]
SCORE = ("score", "pairs.csv", "--scorer=global")
VERIFY = ("verify", "pairs.csv", "--fit=true.csv")


class Watched(BagOfWords):
    """Records its texts, and is stopped by the one in ``stop``."""

    seen, stop, twist = None, None, 0

    def encode_texts(self, texts):
        if any(self.stop and self.stop in text for text in texts):
            raise KeyboardInterrupt
        Watched.seen += texts
        return super().encode_texts(texts) + self.twist


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_streaming, "CHUNK_ROWS", 2)
    monkeypatch.setattr(_inputs, "make_encoder", lambda args: Watched())
    Path("photos").mkdir()
    for thing in PIXELS:
        scene(thing).save(f"photos/{thing}.png")
    rows = [f"photos/{thing}.png,a red cat with hat{i},{i}\n" for i, thing in enumerate(THINGS)]
    Path("pairs.csv").write_text("image,caption,id\n" + "".join(rows))
    true = "".join(f"photos/{thing}.png,a {thing}\n" for thing in PIXELS)
    Path("true.csv").write_text("image,caption\n" + true * 2)

    def run(*args, stop=None):
        monkeypatch.setattr(Watched, "seen", [])
        monkeypatch.setattr(Watched, "stop", stop)
        return main(list(map(str, args))), *capsys.readouterr()

    return run


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "args",
    [
        (*VERIFY, "--report", "pairs.csv"),
        (*VERIFY, "--report", "photos/../pairs.csv"),
        (*VERIFY, "--report", "soft.html"),
        (*VERIFY, "--report", "hard.html"),
        (*VERIFY, "--report", "true.csv"),
        (*VERIFY, "--report", "photos/red cat.png"),
        (*VERIFY, "--report", "photo.html"),
        (*VERIFY, "--report", "new.html", "--output", "./new.html"),
        (*VERIFY, "--output", "true.csv"),
        (*SCORE, "--output", "soft.html"),
        ("score", "photos", "--output", "photos/scores.csv"),
        ("audit", "pairs.csv", "--report", "hard.html"),
        ("grade", "true.csv", "pairs.csv", "--report", "pairs.csv"),
        ("grade", "pairs.csv", "--rows", "photos/red cat.png"),
        ("explain", "photos/red cat.png", "a cat", "--plot", "photos/red cat.png"),
        ("explain", "photos/red cat.png", "a cat", "--plot", "photos/red cat"),
        ("search", "--like", "photos/red cat.png", "--sheet", "photos/red cat.png"),
        ("search", "a cat", "--html", "photos/red cat.png"),
    ],
)
def test_no_output_overwrites_an_input(run, args):
    os.symlink("pairs.csv", "soft.html")
    os.link("pairs.csv", "hard.html")
    os.link("photos/red cat.png", "photo.html")
    before = files()
    status, out, err = run(*args)
    assert (status, out, Watched.seen, files()) == (1, "", [], before)
    assert f"error: {args[-2]} " in err


def test_a_sheet_does_not_overwrite_an_indexed_photograph(run, tiny_siglip):
    ImageIndex(GlobalScorer(tiny_siglip)).fit(sorted(Path("photos").iterdir())).save("index")
    before = files()
    status, _, err = run("search", "a cat", "--index=index", "--sheet=photos/blue dog.png")
    assert (status, "one of the inputs" in err, files()) == (1, True, before)


def test_an_earlier_page_is_replaced(run):
    for name in ("page.html", "page", "page.html", "page"):
        assert run(*VERIFY, "--report", name)[0] == 0


@pytest.mark.parametrize("form", ["csv", "json", "jsonl"])
def test_a_stopped_run_goes_on_and_scores_no_row_twice(run, form):
    expected, output = run(*SCORE, "--format", form)[1], Path(f"out.{form}")
    assert run(*SCORE, "--output", output, stop="hat5")[:2] == (130, "")
    assert "hat3" in output.read_text() and "hat4" not in output.read_text()
    assert run(*SCORE, "--output", output)[0] == 0
    assert [text[-1] for text in Watched.seen if "with hat" in text] == ["4", "5", "6"]
    assert output.read_text() == expected
    assert (run(*SCORE, "--output", output)[0], output.read_text()) == (0, expected)


@pytest.mark.parametrize("form", ["csv", "json"])
def test_a_kill_may_come_at_any_byte(run, form):
    output, journal = Path(f"out.{form}"), Path(f".out.{form}.progress")
    run(*SCORE, "--output", output)
    whole, record = output.read_bytes(), journal.read_bytes()
    header = record.index(b"\n") + 1
    for kept, recorded in [(0, 1), (0.02, 0), (0.5, 0.1), (0.4, 1), (0.999, 1), (1, 0.6)]:
        output.write_bytes(whole[: int(kept * len(whole))])
        journal.write_bytes(record[: header + int(recorded * (len(record) - header))])
        assert run(*SCORE, "--output", output)[0] == 0
        assert (output.read_bytes(), journal.read_bytes()) == (whole, record)


def test_the_page_and_the_count_cover_the_rows_of_both_runs(run):
    _, expected, note = run(*VERIFY, "--report=whole.html")
    run(*VERIFY, "--output=out.csv", stop="hat4")
    _, _, err = run(*VERIFY, "--output=out.csv", "--report=page.html")
    assert (Path("out.csv").read_text(), err.endswith(note)) == (expected, True)
    assert Path("page.html").read_text() == Path("whole.html").read_text()


def test_a_run_that_met_a_bad_row_goes_on_with_skip(run):
    Path("bad.png").write_bytes(b"broken")
    Path("pairs.csv").write_text(Path("pairs.csv").read_text().replace("photos/red dog", "bad"))
    assert run(*SCORE, "--output=out.csv")[0] == 1
    run(*SCORE, "--output=out.csv", "--on-error=skip", stop="hat5")
    assert run(*SCORE, "--output=out.csv", "--on-error=skip")[0] == 0
    assert pd.read_csv("out.csv")["id"].tolist() == [0, 1, 3, 4, 5]


def replace(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))


@pytest.mark.parametrize(
    ("command", "change", "options", "cause"),
    [
        (VERIFY, lambda: None, ["--threshold=0.2"], "threshold was 0.5"),
        (VERIFY, lambda: None, ["--claims"], "claims was False"),
        (VERIFY, lambda: replace("true.csv", "a red dog", "a blue dog"), [], "gives other scores"),
        (SCORE, lambda: setattr(Watched, "twist", 0.1), [], "gives other scores"),
        (SCORE, lambda: replace("pairs.csv", "hat1", "cap"), [], "of other rows"),
        (SCORE, lambda: replace("pairs.csv", "hat2,2", "hat2,9"), [], "of other rows"),
        (SCORE, lambda: os.utime("photos/red cat.png", (1, 1)), [], "of other rows"),
        (SCORE, lambda: replace("out.csv", "hat2", "mine"), [], "was changed"),
        (SCORE, lambda: Path("out.csv").write_text("my notes"), [], "was changed"),
        (SCORE, lambda: Path(".out.csv.progress").unlink(), [], "no record"),
    ],
)
def test_other_work_is_neither_mixed_in_nor_destroyed(
    run, monkeypatch, command, change, options, cause
):
    monkeypatch.setattr(Watched, "twist", 0)
    run(*command, "--output=out.csv", stop="hat4")
    change()
    before = Path("out.csv").read_bytes()
    status, _, err = run(*command, "--output=out.csv", *options)
    assert (status, cause in err, Path("out.csv").read_bytes()) == (1, True, before)


def test_two_runs_do_not_share_a_file(run):
    with FileLock(Path(".out.csv.progress.lock").resolve()):
        assert "Another run" in run(*SCORE, "--output=out.csv")[2]


def test_a_warning_comes_once_for_a_run(run, monkeypatch):
    def encode(self, texts):
        warnings.warn(f"{len(texts)} text(s) were cut, such as {texts[0]!r}.", stacklevel=1)
        return BagOfWords.encode_texts(self, texts)

    monkeypatch.setattr(Watched, "encode_texts", encode)
    _, _, err = run(*SCORE)
    assert (err.count("were cut"), "3 more time(s)" in err) == (1, True)


def test_the_other_columns_come_out_again(run):
    others = {"similarity": 0.3, "id": 2**60 + 1, "=a,b": ["x", "y"], "when": pd.Timestamp(0)}
    row = {"image": "photos/red cat.png", "caption": "red cat"}
    pd.DataFrame([row | others]).to_parquet("pairs.parquet")
    args = ("score", "pairs.parquet", "--scorer=global")
    [found] = json.loads(run(*args, "--format=json")[1])
    assert list(found.items())[3:] == [
        ("similarity", 1.0),
        ("input_similarity", 0.3),
        ("id", 2**60 + 1),
        ("=a,b", ["x", "y"]),
        ("when", "1970-01-01 00:00:00"),
    ]
    [found] = csv.DictReader(run(*args)[1].splitlines())
    assert (found["'=a,b"], found["id"]) == ('["x", "y"]', str(2**60 + 1))
    rows = json.loads(run(*VERIFY, "--claims", "--format=json")[1])
    assert {(row["row"], row["id"]) for row in rows} == {(i + 2, str(i)) for i in range(7)}


def test_numbers_stay_numbers_in_csv_and_formulas_stay_text(run):
    cells = ["-73.98", "+2", "-1e-05", "-.5", "-2+3", "-1+cmd|x", "@A1"]
    pd.read_csv("pairs.csv").assign(id=cells).to_csv("pairs.csv", index=False)
    found = [row["id"] for row in csv.DictReader(run(*SCORE)[1].splitlines())]
    assert found == [*cells[:4], *(f"'{cell}" for cell in cells[4:])]


def pack(kind, things):
    """Write an archive of these pictures under fixed names, and return the command for it."""
    files = {f"{i}.png": Path(f"photos/{thing}.png") for i, thing in enumerate(things)}
    table = pd.DataFrame({"image": list(files), "caption": [f"a cat hat{i}" for i in range(7)]})
    if kind == "parquet":
        table.assign(image=[file.read_bytes() for file in files.values()]).to_parquet("a.parquet")
    elif kind == "zip":
        table.to_csv("a.csv", index=False)
        with zipfile.ZipFile("a.zip", "w") as archive:
            for name, file in files.items():
                archive.write(file, name)
    else:
        with tarfile.open("a.tar", "w") as archive:
            for (name, file), caption in zip(files.items(), table["caption"], strict=True):
                Path("caption").write_text(caption)
                archive.add(file, name)
                archive.add("caption", name.replace("png", "txt"))
    source = ["a.csv", "--images=a.zip"] if kind == "zip" else [f"a.{kind}"]
    return "score", *source, "--scorer=global"


def as_released(journal):
    """Give a journal the form of commit 31d1990, which had no digest of stored images."""
    records = [json.loads(line) for line in journal.read_text().splitlines()]
    lines = [json.dumps({k: v for k, v in each.items() if k != "stored"}) for each in records]
    journal.write_text("\n".join(lines) + "\n")
    return journal


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize("kind", ["tar", "zip", "parquet"])
def test_a_run_goes_on_only_with_the_same_pictures_in_an_archive(run, kind, is_released):
    command = pack(kind, THINGS)
    expected = run(*command)[1]
    for name in ("same.csv", "other.csv"):
        assert run(*command, "--output", name, stop="hat5")[0] == 130
        if is_released:
            as_released(Path(f".{name}.progress"))
    assert run(*command, "--output=same.csv")[0] == 0
    assert Path("same.csv").read_text() == expected
    assert not any("hat3" in text for text in Watched.seen)

    before = Path("other.csv").read_bytes()
    status, _, err = run(*pack(kind, [*THINGS[1:], THINGS[0]]), "--output=other.csv")
    assert (status, "of other rows" in err, Path("other.csv").read_bytes()) == (1, True, before)


def test_a_run_goes_on_only_with_the_same_pictures_in_a_saved_dataset(run):
    import datasets

    def save(things):
        rows = {"image": list(map(scene, things)), "caption": [f"a cat hat{i}" for i in range(7)]}
        datasets.Dataset.from_dict(rows).save_to_disk("saved")

    command = ("score", "saved", "--scorer=global", "--output=out.csv")
    save(THINGS)
    assert [run(*command, stop=stop)[0] for stop in ("hat3", "hat5")] == [130, 130]
    save([*THINGS[1:], THINGS[0]])
    status, _, err = run(*command)
    assert (status, "of other rows" in err) == (1, True)


def test_a_refused_run_keeps_the_finished_page(run):
    command = (*VERIFY, "--output=out.csv", "--report=page.html")
    assert run(*command)[0] == 0
    replace("pairs.csv", "hat5", "cap")
    before = files()
    assert (run(*command)[0], files()) == (1, before)


@pytest.mark.parametrize("command", ["verify", "grade"])
def test_a_full_disk_replaces_nothing_and_leaves_no_half_file(run, monkeypatch, command):
    def write_half(path, text, **options):
        path.write_bytes(text[:20].encode())
        if command == "verify" or "<html" not in text:
            raise OSError(28, "No space left on device")

    Path("page.html").write_text("an earlier page")
    before, rows = files(), ["--rows=rows.csv"] * (command == "grade")
    monkeypatch.setattr(Path, "write_text", write_half)
    status, _, err = run(command, *VERIFY[1:], "--report=page.html", *rows)
    assert (status, "No space" in err, files()) == (1, True, before)


@pytest.mark.parametrize("form", ["csv", "json", "jsonl"])
@pytest.mark.parametrize("lines", [3, 5])
def test_a_run_goes_on_after_a_full_disk_though_a_servers_answers_vary(
    run, monkeypatch, form, lines
):
    random = np.random.default_rng(0)

    def judge(image, questions):
        # It answers 0 to the probes, since a judge that gave them noise would be ignored.
        return random.normal(1, 0.05, len(questions)) * (image.size != (640, 427))

    monkeypatch.setattr(_inputs, "Judge", lambda *name, **options: judge)
    monkeypatch.setattr(_streaming, "_JUDGED_ROWS", 2)
    output, journal = Path(f"out.{form}"), Path(f".out.{form}.progress")
    command = (*SCORE[:2], "--judge=mock", "--judge-url=http://judge.invalid", "--output", output)
    assert run(*command)[0] == 0
    whole = output.read_bytes()
    output.write_bytes(whole[: whole.index(b"hat5")])
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:lines]))
    assert run(*command)[0] == 0
    assert output.read_bytes() != whole
    assert output.read_bytes().startswith(whole[: whole.index(b"hat3")])
    rows = pd.read_csv(output) if form == "csv" else pd.read_json(output, lines=form == "jsonl")
    assert rows["id"].tolist() == list(range(7))


def test_notes_after_the_rows_of_a_stopped_run_are_kept(run):
    run(*SCORE, "--output=out.csv", stop="hat4")
    Path("out.csv").write_text(before := Path("out.csv").read_text() + "my notes\n")
    assert (run(*SCORE, "--output=out.csv")[0], Path("out.csv").read_text()) == (1, before)


def test_a_run_of_verify_from_the_release_before_sentences_is_refused(run):
    run(*VERIFY, "--output=out.csv", stop="hat4")
    replace(".out.csv.progress", '"sentences": false, ', "")
    assert "an earlier release" in run(*VERIFY, "--output=out.csv")[2]
