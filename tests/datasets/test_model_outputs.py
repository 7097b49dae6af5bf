"""What captioners and image generators write."""

import base64
import io
import json

import pytest
from PIL import Image, PngImagePlugin

from structscore.datasets import load_folder, load_pairs


def lines(*rows):
    return "\n".join(map(json.dumps, rows))


@pytest.mark.parametrize("name", ["000000000042.jpg", "COCO_val2014_000000000042.jpg", "42.png"])
@pytest.mark.parametrize("key", [42, "42", 42.0])
def test_cocos_results(write, name, key):
    image, _ = write("", f"pics/{name}"), write("", "pics/000000000142.jpg")
    path = write([{"image_id": key, "caption": "a dog", "id": 142}], "out/results.json")
    assert load_pairs(path, image.parent) == ([image], ["a dog"])


@pytest.mark.parametrize("value", ["a dog", ["a dog"], {"caption": "a dog"}])
@pytest.mark.parametrize("stem", ["a", "image"])
def test_captions_under_their_images_stems(write, stem, value):
    image = write("", f"{stem}.jpg")
    assert load_pairs(write({stem: value}, "out.json")) == ([image], ["a dog"])


def chat(image):
    return [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [image, {"type": "text", "text": "What is it?"}]},
        {"role": "assistant", "content": [{"type": "text", "text": "a dog"}]},
    ]


def test_chats_that_hold_their_image(write):
    image = write("", "a b.jpg")
    for part in (
        {"type": "image", "image": "a b.jpg"},
        {"type": "image", "image": image.as_uri()},
        {"type": "image", "path": "a b.jpg"},
        {"type": "image_url", "image_url": {"url": "a b.jpg"}},
    ):
        for document in (
            [{"messages": chat(part)}],
            {"messages": chat(part)},
            [chat(part)],
            chat(part),
        ):
            assert load_pairs(write(document, "out.json")) == ([image], ["a dog"])
    url = "data:image/png;base64," + base64.b64encode(b"pixels").decode()
    row = {"id": 3, "messages": chat({"type": "image_url", "image_url": {"url": url}})}
    frame = load_pairs(write(row, "out.jsonl")).frame
    assert frame.to_dict("records") == [{"image": b"pixels", "text": "a dog", "id": 3}]


def test_a_batchs_output(write):
    images = [write("", name) for name in ("a.jpg", "b.jpg", "c.jpg")]
    said = {"role": "assistant", "content": [{"type": "output_text", "text": "a hen"}]}
    bodies = {
        "a": {"model": "m", "choices": [{"message": {"role": "assistant", "content": "a dog"}}]},
        "b.jpg": {"model": "m", "output": [{"type": "reasoning"}, said]},
        "c": {"error": {"message": "Too many requests"}},
    }
    rows = [{"custom_id": k, "response": {"body": v}, "error": None} for k, v in bodies.items()]
    with pytest.warns(UserWarning, match="Line 3 .* failed .*Too many requests"):
        data = load_pairs(write(lines(*rows), "out.jsonl"), on_error="skip")
    assert (data, list(data.frame["model"])) == ((images[:2], ["a dog", "a hen"]), ["m", "m"])


def test_caption_files(write, tmp_path):
    image, _ = write("", "a.jpg"), write("a dog\n", "a.caption")
    assert load_pairs(tmp_path) == ([image], ["a dog"])
    write("dog, outdoors", "a.txt")
    with pytest.raises(ValueError, match="Name it with text_column"):
        load_folder(tmp_path)
    assert load_folder(tmp_path, text_column="txt").captions == [["dog, outdoors"]]


def test_genevals_folders(write, tmp_path):
    prompts = {"counting": "a photo of two cats", "single_object": "a photo of a dog"}
    images = []
    for i, (tag, prompt) in enumerate(prompts.items()):
        write(
            {"tag": tag, "include": [{"class": "cat"}], "prompt": prompt}, f"{i:05}/metadata.jsonl"
        )
        write("", f"{i:05}/grid.png")
        images += [write("", f"{i:05}/samples/{n:04}.png") for n in range(2)]
    frame = load_pairs(tmp_path).frame
    assert list(frame["image"]) == images
    assert list(zip(frame["tag"], frame["text"], strict=True)) == sorted([*prompts.items()] * 2)
    assert list(frame["prompt_id"]) == ["00000", "00000", "00001", "00001"]
    assert load_pairs(tmp_path / "00001").images == images[2:]


def test_prompts_in_names(write, tmp_path):
    images = [write("", f"samples/{name}.png") for name in ("a red car_000012", "a train_000013")]
    assert load_pairs(tmp_path) == (images, ["a red car", "a train"])
    write("", "samples/IMG_000014.png")
    with pytest.raises(ValueError, match=r"IMG_000014.png .* has no .txt file"):
        load_pairs(tmp_path)


@pytest.mark.parametrize("negative", ["", "Negative prompt: blurry,\ndark\n"])
def test_prompts_in_png_files(write, tmp_path, negative):
    text = f"a red car,\nat dusk\n{negative}Steps: 20, Sampler: Euler a, Seed: 7, Model: xl base"
    (info := PngImagePlugin.PngInfo()).add_text("parameters", text)
    Image.new("RGB", (2, 2)).save(file := io.BytesIO(), "PNG", pnginfo=info)
    image = write(file.getvalue(), "00001-7.png")
    expected = [{"image": image, "text": "a red car,\nat dusk", "seed": "7", "model": "xl base"}]
    assert load_pairs(tmp_path).frame.to_dict("records") == expected
    write(text, "00001-7.txt")
    assert load_pairs(tmp_path).frame.to_dict("records") == expected


def test_parameters_may_hold_the_prompt_alone_but_no_json(tmp_path):
    for name, text in (("a", "a red car\nNegative prompt: dark"), ("b", '{"seed": 7}')):
        (info := PngImagePlugin.PngInfo()).add_text("parameters", text)
        Image.new("RGB", (2, 2)).save(tmp_path / f"{name}.png", pnginfo=info)
    with pytest.warns(UserWarning, match="b.png"):
        assert load_pairs(tmp_path, on_error="skip").captions == ["a red car"]


def test_t2i_compbenchs_contact_sheets_are_passed_over(write, tmp_path):
    image, _ = write("", "samples/a red car_000000.png"), write("", "a red car-grid-00000.png")
    assert load_pairs(tmp_path) == ([image], ["a red car"])


def test_a_folder_of_prompts_with_the_images_elsewhere(write, tmp_path):
    images = [write("", f"out/{name}") for name in ("a.1.png", "b.jpg", "more/c.webp")]
    for name, text in (("a.1", "a cat"), ("b.jpg", "a dog\n"), ("more/c", "a hen")):
        write(text, f"prompts/{name}.txt")
    found = load_pairs(tmp_path / "prompts", images=tmp_path / "out")
    assert found == (images, ["a cat", "a dog", "a hen"])


def save_graph(path, nodes):
    graph = {key: {"class_type": "Node", "inputs": inputs} for key, inputs in nodes.items()}
    (info := PngImagePlugin.PngInfo()).add_text("prompt", json.dumps(graph))
    Image.new("RGB", (2, 2)).save(path, pnginfo=info)


GRAPH = {
    "2": {"text": "blurry, dark", "clip": ["4", 1]},
    "3": {"seed": 7, "model": ["4", 0], "negative": ["2", 0], "positive": ["6", 0]},
    "4": {"ckpt_name": "model.safetensors"},
    "6": {"text": "a red car", "clip": ["4", 1]},
}
CAR = GRAPH["6"]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"6": {"text_g": "a red car", "text_l": "photo", "width": 1024}},
        {"6": {"positive": ["7", 0], "negative": ["2", 0], "strength": 1.0}, "7": CAR},
        {"6": {"text": ["7", 0], "clip": ["4", 1]}, "7": {"value": "a red car"}},
        {"3": {"model": ["4", 0], "conditioning": ["7", 0]}, "7": {"conditioning": ["6", 0]}},
        {"8": GRAPH["3"] | {"positive": ["9", 0]}, "9": CAR},
    ],
)
def test_the_positive_prompt_in_a_comfyui_graph(tmp_path, changes):
    save_graph(image := tmp_path / "ComfyUI_00001_.png", GRAPH | changes)
    assert load_pairs(tmp_path) == ([image], ["a red car"])


@pytest.mark.parametrize(
    "changes",
    [
        {"6": {"conditioning_1": ["7", 0], "conditioning_2": ["2", 0]}, "7": CAR},
        {"6": {"text": ["7", 0]}, "7": {"text": "a __colour__ car", "seed": 3}},
        {"6": {"conditioning": ["6", 0]}},
        {"6": {"conditioning": ["missing", 0]}},
    ],
)
def test_a_comfyui_graph_without_one_prompt_is_refused(tmp_path, changes):
    save_graph(tmp_path / "a.png", GRAPH | changes)
    with pytest.raises(ValueError, match=r"a.png .* ComfyUI graph .* .txt file"):
        load_pairs(tmp_path)
