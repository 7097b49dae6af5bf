"""Caption files as people save them."""

import csv
import io
import json
import pickle
import zipfile

import pandas as pd
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet
from toys import scene

from structscore import GlobalScorer
from structscore.datasets import load_coco, load_flickr, load_folder, load_karpathy, load_pairs
from structscore.datasets._files import stored
from structscore.samples._images import read_image
from structscore.samples._pixels import ImageError

NAMES = ["pics/a.png", "pics/b.png", "pics/\u00e9.png"]
THINGS = ["red cat", "blue dog", "red dog"]
CAPTIONS = ['a red cat, "Tom"; asleep', "NA", "caf\u00e9 \u2013 red dog"]
ROWS = [("image", "caption"), *zip(NAMES, CAPTIONS, strict=True)]
QUICK = settings(max_examples=100, deadline=None, derandomize=True, database=None)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pics").mkdir()
    for name, thing in zip(NAMES, THINGS, strict=True):
        scene(thing).save(tmp_path / name)
    return tmp_path


def table(rows=ROWS, **options):
    csv.writer(text := io.StringIO(), **options).writerows(rows)
    return text.getvalue()


def write(folder, content, name="pairs.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


RECORDS = [{"file_name": name, "text": text} for name, text in ROWS[1:]]
FORMS = {
    "clean": table(),
    **{f"delimiter {d!r}": table(delimiter=d) for d in ";\t|"},
    **{codec: table().encode(codec) for codec in ("utf-8-sig", "utf-16", "utf-32")},
    "old mac": table(lineterminator="\r"),
    "title": "Photo, captions of May\n\n" + table(),
    "excel's hint": "sep=;\n" + table(delimiter=";"),
    "empty rows": table([ROWS[0], (), ROWS[1], ("", ""), *ROWS[2:], ()]),
    "header twice": table([*ROWS[:2], ROWS[0], *ROWS[2:]]),
    "no header": table(ROWS[1:]),
    "other names": table([("Bild", "Beschreibung"), *ROWS[1:]]),
    "case and space": table([(" Image Path ", "CAPTION "), *ROWS[1:]]),
    "more columns": table(
        [(i or "", b, a, 0.5 if i else "score") for i, (a, b) in enumerate(ROWS)]
    ),
    "windows paths": table([(a.replace("/", "\\").upper(), b) for a, b in ROWS]),
    "decomposed paths": table([(a.replace("\u00e9", "e\u0301"), b) for a, b in ROWS]),
    "bare stems": table([(a.removeprefix("pics/").removesuffix(".png"), b) for a, b in ROWS]),
    "json lines": "\n\n".join(map(json.dumps, RECORDS)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(folder, form):
    X, y = load_pairs(write(folder, FORMS[form]))
    assert [read_image(image) for image in X] == [scene(thing) for thing in THINGS]
    assert y == CAPTIONS


def test_json_parquet_and_a_data_frame(folder, monkeypatch):
    monkeypatch.chdir(folder)
    (frame := pd.DataFrame(RECORDS)).to_parquet("pairs.parquet")
    arrays = [write(folder, json.dumps(RECORDS, indent=1), name) for name in ("p.json", "p.jsonl")]
    for source in (*arrays, "pairs.parquet", frame):
        X, y = load_pairs(source)
        assert ([image.resolve() for image in X], y) == ([folder / n for n in NAMES], CAPTIONS)


def test_parquet_cells_with_only_a_path_are_sought_in_images(folder, tmp_path_factory):
    kind = pyarrow.struct([("bytes", pyarrow.binary()), ("path", pyarrow.string())])
    cells = pyarrow.array([{"bytes": None, "path": name} for name in NAMES], kind)
    file = tmp_path_factory.mktemp("elsewhere") / "pairs.parquet"
    parquet.write_table(pyarrow.table({"image": cells, "caption": CAPTIONS}), file, 2)
    assert load_pairs(file, images=folder).images == [folder / name for name in NAMES]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("image,en,de\na.png,cat,Katze", r"any of \['en', 'de'\]. Name it with text_column"),
        ("old,new,caption\na.png,b.png,cat", "Name it with image_column"),
        ("image,caption,caption\na.png,cat,dog", "Name it with text_column"),
        ("image,caption\na.png,cat\nb.png,a dog, running", "Line 3 .* 3 cells.* in quotes"),
        ("image,caption\na.png,cat\nb.png,", "Line 3 .* has no caption"),
        ("image,caption\na.png,cat\n,dog", "Line 3 .* has no image"),
        ('image,caption\na.png,"cat\nb.png,dog"', "Line 2 .* not closed"),
        ('{"image": "a.png", "text": "cat"}\n{"image": ', "Line 2 .* not valid JSON"),
        ("image,caption,n\nb.png,a dog,\na.png,a cat, asleep,", "Line 3 .* 4 cells"),
        ("image,caption\n", "no rows"),
        ("just some prose", "no table"),
        ("", "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0", "is not text"),
    ],
)
def test_a_doubt_is_an_error_that_names_its_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        load_pairs(write(tmp_path, content))


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "workbook"), ("a.parquet", "Parquet")])
def test_a_damaged_file_is_named(tmp_path, name, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        load_pairs(write(tmp_path, b"PK\x03\x04 cut short", name))


def test_a_first_row_with_a_comma_in_its_name_is_no_header(tmp_path):
    assert load_pairs(write(tmp_path, '"May, 1.jpg",a hen\na.jpg,a cat')).captions == [
        "a hen",
        "a cat",
    ]


def test_skipping_goes_on_past_a_row_that_cannot_be_parsed(folder):
    rows = ['pics/a.png,"Stop" sign', "pics/a.png," + "x" * 200_000, "pics/b.png,dog"]
    with pytest.warns(UserWarning, match="Skipped 2 of 3 rows. Line 2 .* Line 3 .* Shorten"):
        data = load_pairs(write(folder, "\n".join(["image,caption", *rows])), on_error="skip")
    assert data.ids == [4]


def test_a_namesake_in_the_working_folder_does_not_win(folder, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    scene("blue cat").save("a.png")
    X, _ = load_pairs(write(folder, "image,caption\na.png,cat\nb.png,dog"))
    assert [folder / name for name in NAMES[:2]] == X


def test_columns_and_encodings_can_be_named(tmp_path):
    path = write(tmp_path, "image,en,ru\na.png,cat,\u043a\u043e\u0442".encode("cp1251"))
    assert load_pairs(path, text_column="RU", encoding="cp1251").captions == ["\u043a\u043e\u0442"]


def test_skipping_reports_the_rows_and_keeps_their_lines(folder):
    path = write(folder, "image,caption\npics/a.png,\nnone.png,dog\npics/b.png,dog\n")
    message = "Skipped 2 of 3 rows. Line 2 .* has no caption. Line 3 .*none.png"
    with pytest.warns(UserWarning, match=message):
        data = load_pairs(path, on_error="skip")
    assert (data.captions, pickle.loads(pickle.dumps(data)).ids) == (["dog"], [4])


@pytest.mark.parametrize(
    "content",
    [
        'a.jpg#0\t" Stop " sign\na.jpg#1\ttwo, three\nb.jpg#0\tA dog .\n',
        'image,caption\na.jpg,""" Stop "" sign"\na.jpg,"two, three"\nb.jpg,A dog .\n',
        'image_name| comment_number| comment\na.jpg| 0| " Stop " sign\na.jpg| 1| two, three\n'
        "b.jpg| 4   A dog .\n",
    ],
)
def test_flickrs_three_layouts(tmp_path, content):
    path = write(tmp_path, content, "captions.txt")
    X, y = load_flickr(path)
    assert [tmp_path / "a.jpg", tmp_path / "b.jpg"] == X
    assert y == [['" Stop " sign', "two, three"], ["A dog ."]]
    assert load_flickr(path, split_file=write(tmp_path, "b.jpg\n", "dev.txt")).ids == ["b.jpg"]


def test_coco_finds_its_images_beside_the_annotations(folder, bag):
    images = [{"id": 7, "file_name": "a.png"}, {"id": 3, "file_name": "b.png"}]
    notes = [(3, "blue dog"), (7, "red cat \n"), (3, "dog")]
    document = {"images": images, "annotations": [{"image_id": i, "caption": c} for i, c in notes]}
    (folder / "annotations").mkdir()
    X, y = load_coco(write(folder, json.dumps(document), "annotations/captions.json"))
    assert (X, y) == ([folder / NAMES[1], folder / NAMES[0]], [["blue dog", "dog"], ["red cat"]])
    assert GlobalScorer(bag).score(X, y) == 1


def test_karpathys_splits(folder):
    images = [
        {"filepath": "pics", "filename": name, "split": split, "sentences": [{"raw": split}] * 2}
        for name, split in (("a.png", "train"), ("b.png", "test"))
    ]
    path = write(folder, json.dumps({"images": images, "dataset": "x"}), "dataset.json")
    assert load_karpathy(path, split="test") == ([folder / NAMES[1]], [["test", "test"]])
    with pytest.raises(ValueError, match=r"split must be one of \['test', 'train'\]"):
        load_karpathy(path, split="dev")


def test_text_files_beside_images(folder):
    write(folder, "a cat\r\n\r\nred\r\n", "pics/a.txt")
    write(folder, "a dog".encode("utf-16"), "pics/b.png.txt")
    with pytest.raises(ValueError, match=r"\u00e9.png .* has no .txt file"):
        load_folder(folder)
    with pytest.warns(UserWarning, match="Skipped 1"):
        assert load_folder(folder, on_error="skip").captions == [["a cat\n\nred"], ["a dog"]]
    (folder / NAMES[2]).unlink()
    assert load_folder(folder, caption_per_line=True).captions == [["a cat", "red"], ["a dog"]]
    assert load_pairs(folder, caption_per_line=True).captions == ["a cat", "red", "a dog"]


def test_two_folders_with_the_same_names_are_a_question(folder):
    (folder / "small").mkdir()
    scene("blue cat").save(folder / "small/a.png")
    path = write(folder, "image,caption\na.png,cat")
    with pytest.raises(ValueError, match=r"in both .* Name the right folder"):
        load_pairs(path)
    assert load_pairs(path, folder / "small").images == [folder / "small/a.png"]


def test_an_archive_is_read_in_memory_and_within_its_limit(folder, monkeypatch):
    (inner := folder / "inner").mkdir()
    with zipfile.ZipFile(inner / "images.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("../escaped.png", b"")
        archive.writestr("out.png", (folder / NAMES[0]).read_bytes())
        archive.writestr("big.png", bytes(10_000))
        archive.writestr("thumbs/big.png", b"")
    path = write(inner, "image,caption\nout.png,cat\nbig.png,dog\ngone.png,hen")
    before = sorted(folder.rglob("*"))
    monkeypatch.setattr(stored, "MAX_UNPACKED_BYTES", 9_999)
    good, big, gone = load_pairs(path).images
    assert read_image(good) == scene("red cat")
    with pytest.raises(ImageError, match="unpacks to 10,000 bytes, and the limit is 9,999"):
        read_image(big)
    with pytest.raises(FileNotFoundError, match=r"gone\.png' does not exist"):
        read_image(gone)
    assert sorted(folder.rglob("*")) == before


CELLS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\r"), min_size=1)


@QUICK
@given(
    st.lists(CELLS.map(str.strip).filter(bool), min_size=1, max_size=4), st.sampled_from(",;\t|")
)
def test_any_caption_survives_a_csv(tmp_path_factory, captions, delimiter):
    rows = [ROWS[0], *(("a.png", caption) for caption in captions)]
    path = write(tmp_path_factory.getbasetemp(), table(rows, delimiter=delimiter))
    assert load_pairs(path, path.parent).captions == captions


PIECES = st.sampled_from(["image", "caption", "a.png", *',;\t|"\n{}[]:', '{"image":', '"a.png"'])


@QUICK
@given(
    st.binary() | st.lists(PIECES | st.text(max_size=3)).map("".join),
    st.sampled_from(["any.csv", "any.json", "any.jsonl"]),
)
def test_any_file_loads_or_is_refused_by_name(tmp_path_factory, content, name):
    path = write(tmp_path_factory.getbasetemp(), content, name)
    try:
        X, y = load_pairs(path, path.parent)
    except ValueError as error:
        assert name in str(error)
    else:
        assert len(X) == len(y) > 0


def test_the_other_columns_are_kept(tmp_path):
    rows = [
        {"id": 7, "file": "a.png", "caption": ["cat", "hen"], "text": "x", "system": "A"},
        {"id": 8, "file": "b.png", "caption": "dog", "text": "y", "system": "B"},
    ]
    assert load_pairs(write(tmp_path, json.dumps(rows), "p.json")).frame.to_dict("list") == {
        "image": [tmp_path / name for name in ("a.png", "a.png", "b.png")],
        "text": ["cat", "hen", "dog"],
        "id": [7, 7, 8],
        "source_text": ["x", "x", "y"],
        "system": ["A", "A", "B"],
    }
