"""A loader reads what the file says, or stops and names the doubt."""

import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from structscore import HardNegative
from structscore.datasets import load_benchmark, load_coco, load_pairs, load_sugarcrepe


@pytest.mark.parametrize("on_error", ["raise", "skip"])
@pytest.mark.parametrize("name", ["val.csv", "val/metadata.csv"])
def test_the_fuller_folder_does_not_win(write, tmp_path, monkeypatch, name, on_error):
    for i in range(10):
        write("", f"train/{i}.png"), write("", f"val/{i}.png")
    (tmp_path / "val/7.png").unlink()
    monkeypatch.chdir(tmp_path / "train")
    path = write("".join(f"{i}.png,a cat\n" for i in range(10)), name)
    with pytest.raises(ValueError, match=r"in both .*val lacks '7.png'"):
        load_pairs(path, on_error=on_error)


@pytest.mark.parametrize("meant", ["Images", "val"])
def test_a_folder_that_is_named_for_the_table_stands_against_a_few_copies(write, meant):
    images = [write("", f"{meant}/{i}.png") for i in range(2)]
    write("", "examples/0.png")
    assert load_pairs(write("0.png,a cat\n1.png,a dog", "captions_val.csv")).images == images


def test_another_split_does_not_stand_in_for_an_empty_folder(write, tmp_path):
    image, path = write("", "train/7.png"), write("7.png,a cat", "val.csv")
    assert load_pairs(path).images == [image]
    (tmp_path / "val").mkdir()
    with pytest.raises(ValueError, match=r"val lacks '7.png'"):
        load_pairs(path)


def test_two_folders_of_one_archive_are_a_question(write, tmp_path):
    with zipfile.ZipFile(tmp_path / "images.zip", "w") as archive:
        for name in ("train/0.png", "train/7.png", "val/0.png"):
            archive.writestr(name, b"")
    with pytest.raises(ValueError, match=r"both .*train and .*val. .*val lacks '7.png'"):
        load_pairs(write("0.png,a cat\n7.png,a dog"), on_error="skip")


def test_images_that_begin_late_in_a_long_table_are_found(write):
    image = write("", "pics/2400.png")
    with pytest.warns(UserWarning, match="Skipped 2,499 of 2,500"):
        data = load_pairs(write("".join(f"{i}.png,cat\n" for i in range(2500))), on_error="skip")
    assert (data.images, data.ids) == ([image], [2401])


ASKED, SAID = {"from": "human", "value": "<image>\nWhat?"}, {"from": "gpt", "value": "a red bus"}
MESSAGES = [
    {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "What?"}]},
    {"role": "assistant", "content": [{"type": "text", "text": "a red bus"}]},
]


@pytest.mark.parametrize(
    "row",
    [
        {"id": "x1", "image": "x1.jpg", "conversations": [ASKED, SAID], "origin": "the web"},
        {"images": ["x1.jpg"], "messages": MESSAGES},
    ],
)
def test_the_caption_of_a_conversation_is_its_answer(write, tmp_path, row):
    pd.DataFrame([row]).to_parquet(parquet := tmp_path / "rows.parquet")
    for path in (write([row], "rows.json"), write(row, "rows.jsonl"), parquet):
        assert load_pairs(path) == ([tmp_path / "x1.jpg"], ["a red bus"])


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("id", "first"),
        ("User Name", "Ann Other"),
        ("photographer", "Ann Other"),
        ("from", "https://example.invalid/a"),
        ("code", "x1"),
    ],
)
def test_an_id_a_name_or_a_url_is_no_caption(write, column, cell):
    path = write(f"image,{column}\na.jpg,{cell}")
    with pytest.raises(ValueError, match="Name it with text_column"):
        load_pairs(path)
    assert load_pairs(path, text_column=column).captions == [cell]
    assert load_pairs(write(f"image,{column},en\na.jpg,{cell},cat")).captions == ["cat"]


LISTED = ['a dog\'s "toy", \u00e9', "a\nhound \U0001f436"]


@pytest.mark.parametrize(
    ("cell", "captions"),
    [
        *((form(LISTED), LISTED) for form in (str, json.dumps, lambda x: str(np.array(x)))),
        *((text, [text]) for text in ("[flowers]", "[1, true]", "['Up'] is a film", "[a] and [b]")),
    ],
)
def test_a_list_in_a_cell(tmp_path, cell, captions):
    pd.DataFrame({"filename": ["a.jpg"], "raw": [cell]}).to_csv(path := tmp_path / "rows.csv")
    assert load_pairs(path).captions == captions


@pytest.mark.parametrize("caption", ["a dog, running", "red,white and blue flag", "1,000 birds"])
def test_a_comma_does_not_slip_into_a_column_that_rows_omit(write, caption):
    rows = "image,caption,notes\na.jpg,a cat\nb.jpg,{}\n"
    with pytest.raises(ValueError, match=r"Line 3 .* line 2 .* in quotes"):
        load_pairs(write(rows.format(caption)))
    assert load_pairs(write(rows.format(f'"{caption}",checked'))).captions == ["a cat", caption]
    with pytest.raises(ValueError, match=r"Line 303 .* line 302"):
        load_pairs(write(rows.replace("\n", "\n" + "c.jpg,a hen,\n" * 300, 1).format(caption)))


def test_an_empty_last_cell_is_no_doubt(write):
    path = write("id,image,caption,notes\n1,a.jpg,a cat\n2,b.jpg,a dog,\n")
    assert load_pairs(path).captions == ["a cat", "a dog"]


@pytest.mark.parametrize(
    "rows",
    [
        'image,caption\n1,"a cat\n2,a 7"\n',
        'image,caption\n1,"a cat\n2,a dog, running\n3,a 7"\n',
        'image,caption\ncat,"a cat\ndog,a 7"\n',
        'caption,image\n"a cat,1\na 7",2\n',
        'id,image,caption,notes\n1,x1,"a cat\n2,x2,a 7",\n',
    ],
)
def test_a_stray_quote_does_not_join_two_rows(write, rows):
    with pytest.raises(ValueError, match=r"Line 2 .* not closed"):
        load_pairs(write(rows))


@pytest.mark.parametrize("name", ["a.jpg", "17"])
def test_a_description_may_have_lines_and_commas(write, name):
    text = "A dog, running.\n\nHowever, it limps.\n- brown, wet"
    assert load_pairs(write(f'image,caption\n{name},"{text}"\n')).captions == [text]


def test_one_stray_quote_does_not_change_the_other_rows(write):
    rows = ['"a ""Stop"" sign"', '"Go" sign', '"a hen', 'a 7"']
    path = write("".join(f"{i}.jpg\t{row}\n" for i, row in enumerate(rows)))
    assert load_pairs(path).captions == ['a "Stop" sign', *rows[1:]]


def test_a_first_row_without_a_suffix_is_no_header(write):
    assert load_pairs(write("img_01,cat\nb.jpg,dog\nc.jpg,hen")).captions == ["cat", "dog", "hen"]


@pytest.mark.parametrize("answer", ["response", "model_output", "Answer", "generated_text"])
def test_the_answer_is_the_caption_and_the_prompt_is_not(write, answer):
    row = {"image": "a.jpg", "prompt": "Describe this image.", answer: "A red bus."}
    frame = load_pairs(write(row, "a.jsonl")).frame
    assert frame[["text", "prompt"]].to_numpy().tolist() == [["A red bus.", row["prompt"]]]
    with pytest.raises(ValueError, match="has no caption"):
        load_pairs(write(row | {answer: None}, "a.jsonl"))
    with pytest.raises(ValueError, match="has a dict where a caption belongs"):
        load_pairs(write(row | {answer: {"text": "A red bus."}}, "a.jsonl"))
    for other in ({"text": "Describe it."}, {answer: "7", "llava": "A bus."}):
        with pytest.raises(ValueError, match=r"any of .* text_column"):
            load_pairs(write(row | other, "a.jsonl"))


def test_a_generators_prompt_is_its_caption(write):
    row = {"image": "a.jpg", "prompt": "a bus", "negative_prompt": "out of focus", "system": "SD 3"}
    assert load_pairs(write(row | {"tag": "colors"}, "a.jsonl")).captions == ["a bus"]


def test_the_named_image_is_paired(write, tmp_path):
    named, _ = write("", "a.jpg"), write("", "1.jpg")
    assert load_pairs(write("image_file_name,caption,id\na,a cat,1.jpg")).images == [named]
    images = [write("", f"set/{folder}/a.jpg") for folder in ("x", "y", "")]
    for folder in "xy":
        write("image_file_name,caption,id\na.jpg,a cat,1", f"set/{folder}/metadata.csv")
    assert load_pairs(tmp_path / "set").images == images[:2]


def test_what_is_given_twice_is_an_error(write):
    images = [{"id": 1, "file_name": "a.jpg"}, {"id": 1, "file_name": "b.jpg"}]
    coco = {"images": images, "annotations": [{"image_id": 1, "caption": "a cat"}]}
    with pytest.raises(ValueError, match=r"id 1 has two values, 'a.jpg' and 'b.jpg'"):
        load_coco(write(coco, "coco.json"))
    with pytest.raises(ValueError, match=r"'a.jpg' has two values"):
        load_pairs(write('{"a.jpg": "a cat", "a.jpg": "a dog"}', "names.json"))
    frame = pd.DataFrame([["a.jpg", "a cat", "a dog"]], columns=["image", "caption", "caption"])
    for given in (None, "caption"):
        with pytest.raises(ValueError, match=r"any of|2 columns 'caption'"):
            load_pairs(frame, text_column=given)


def test_a_coco_annotation_without_a_caption_is_one_bad_row(write):
    write("", "a.jpg")
    notes = [{"image_id": 1}, {"image_id": 1, "caption": "a cat"}]
    path = write({"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": notes}, "coco.json")
    with pytest.warns(UserWarning, match="Entry 0 .* has no caption"):
        assert load_coco(path, on_error="skip").captions == [["a cat"]]


def test_other_captions_are_used_or_named(write, caplog):
    row = {
        "filename": "a.jpg",
        "caption": "a cat",
        "caption2": "cat",
        "negative_caption": "a dog",
    }
    assert load_sugarcrepe(write([row], "plus.json")).captions == [HardNegative("a cat", "a dog")]
    assert "['caption2']" in caplog.text
    path = write("image,caption,foil,label\na.jpg,a cat,a dog,0\nb.jpg,a hen,a fox,1")
    assert load_benchmark(path).captions[0] == HardNegative("a cat", "a dog")
    with pytest.raises(ValueError, match=r"'label' .* mark some captions as false"):
        load_benchmark(write("image,caption,label\na.jpg,a cat,0\nb.jpg,a hen,1", "labelled.csv"))
    assert load_pairs(path).captions == ["a cat", "a hen"]
    assert "['foil', 'label']" in caplog.text


@pytest.mark.parametrize("value", ["a dog", ["a dog"], {"caption": "a dog"}])
def test_captions_under_their_images_names(write, tmp_path, value):
    assert load_pairs(write({"a.jpg": value}, "names.json")) == ([tmp_path / "a.jpg"], ["a dog"])


def test_a_workbook(tmp_path):
    frame = pd.DataFrame({"image": ["a.jpg", "b.jpg"], "caption": ["NA", "a dog,\nrunning"]})
    with pd.ExcelWriter(path := tmp_path / "pairs.xlsx") as book:
        pd.DataFrame({"about": ["notes"]}).to_excel(book, sheet_name="notes")
        frame.to_excel(book, sheet_name="May", startrow=2, index=False)
    data = load_pairs(path)
    assert (data.captions, data.ids) == (list(frame["caption"]), [4, 5])
    with pd.ExcelWriter(path, mode="a") as book:
        frame.to_excel(book, sheet_name="June")
    with pytest.raises(ValueError, match=r"one sheet .* \['May', 'June'\]"):
        load_pairs(path)


def test_a_stray_cell_in_the_far_corner_of_a_sheet(tmp_path, write):
    sheet = (book := openpyxl.Workbook()).active
    sheet.append(["image", "caption"]), sheet.append([write("", "a.jpg").name, "a cat"])
    sheet["XFD1048576"] = "x"
    book.save(path := tmp_path / "pairs.xlsx")
    with pytest.warns(UserWarning, match="Row 1048576 .* 16,384 cells"):
        assert load_pairs(path, on_error="skip").captions == ["a cat"]


@pytest.mark.parametrize(
    ("codec", "caption"),
    [("cp1251", "\u043a\u043e\u0442"), ("cp1252", "caf\u00e9"), ("shift_jis", "\u732b")],
)
def test_no_encoding_is_guessed(write, codec, caption):
    path = write(f"image,caption\na.jpg,a cat\nb.jpg,{caption}".encode(codec))
    with pytest.raises(ValueError, match=r"Line 3 of .*pairs.csv .* encoding="):
        load_pairs(path)
    assert load_benchmark(path, encoding=codec).captions == ["a cat", caption]


def test_one_bad_byte_does_not_garble_the_rest(write):
    path = write("a.jpg,caf\u00e9\n".encode() * 300 + b"b.jpg,it\x92s\n")
    with pytest.raises(ValueError, match=r"Line 301 .* encoding="):
        load_pairs(path)


@pytest.mark.parametrize("reference", ["caption", "text", "answer"])
@pytest.mark.parametrize("name", ["pred", "hypothesis", "blip2_caption", "Ausgabe"])
@pytest.mark.parametrize("output", ["a dog", "two dogs on grass", "草地上的两只狗"])
def test_two_columns_of_sentences_are_a_question(write, reference, name, output):
    row = {"image": "a.jpg", reference: "A brown dog runs.", name: output}
    path = write([row, row | {name: output + " x y"}], "a.json")
    with pytest.raises(ValueError, match=rf"any of .'{reference}', '{name}'.. .* text_column"):
        load_pairs(path)
    assert load_pairs(path, text_column=name).captions[0] == output


@pytest.mark.parametrize(
    "other",
    [
        {"category": "traffic light", "taken": "5 May 2020 10:00", "tokens": ["a", "red", "bus"]},
        {"exif": '{"Image Make": "A camera maker"}', "license": "Creative Commons by attribution"},
        {"question": "What is in this picture?", "system_prompt": "You are a captioner."},
        {"foil": "A blue bus stops.", "copy": "A red bus stops."},
    ],
)
def test_labels_and_requests_are_no_rivals_of_a_caption(write, other):
    row = {"image": "a.jpg", "caption": "A red bus stops."}
    assert load_pairs(write(row | other, "a.jsonl")).captions == [row["caption"]]


def test_one_instruction_for_all_the_answers_is_no_caption(write):
    rows = [{"image": "a.jpg", "task": "Describe this image.", "output": x} for x in LISTED]
    assert load_pairs(write(rows, "a.json")).captions == LISTED


@pytest.mark.parametrize(
    ("prompts", "responses"),
    [
        (["a pizza"], ["success"]),
        (["pizza, top view", "two cats"], ["ok", "failed"]),
        (["pizza, top view", "two cats"], ["The image was generated."] * 2),
        (["a pizza"], ["200 OK"]),
    ],
)
def test_a_generators_status_is_not_taken_for_the_caption(prompts, responses):
    table = pd.DataFrame({"image": "a.jpg", "prompt": prompts, "response": responses})
    with pytest.raises(ValueError, match=r"any of .'response', 'prompt'.. .* text_column"):
        load_pairs(table)
    assert load_pairs(table, text_column="prompt").captions == prompts


@pytest.mark.parametrize("form", [list, str])
@pytest.mark.parametrize(
    "words",
    [
        ["a", "man", "riding", "a", "horse", "."],
        ["a", "bus", "in", "New York"],
        ["一", "只", "狗"],
        ["A", "dog"],
    ],
)
def test_tokens_are_not_taken_for_captions(write, words, form):
    path = write({"image": "a.jpg", "caption": form(words)}, "a.jsonl")
    with pytest.raises(ValueError, match=r"Line 1 .* single words.* caption_per_line=True"):
        load_pairs(path)
    assert load_pairs(path, caption_per_line=True).captions == words


def test_a_list_of_sentences_without_spaces_gives_several_captions(write):
    captions = ["草地上的两只狗", "犬が芝生を走っている"]
    assert (
        load_pairs(write({"image": "a.jpg", "caption": captions}, "a.jsonl")).captions == captions
    )
