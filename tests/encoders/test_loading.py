"""Which models load, how often, and what is said about those that do not."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from toys import Plain, noise, save_tiny_chinese_clip, save_tiny_siglip

from structscore import CropSegmentScorer, Encoder, GlobalScorer
from structscore.encoders._api import find_checkpoint, open_embeddings
from structscore.encoders.families import _siglip


@pytest.mark.parametrize(("model_type", "named"), [("vit", "vit"), ("novel", "novel")])
def test_other_architectures_are_refused_by_name(tmp_path, model_type, named):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
    with pytest.raises(ValueError, match=f"{named}.*not supported.*encode_images"):
        Encoder(tmp_path).encode_texts(["a cat"])


@pytest.mark.parametrize("kind", ["Blip", "Flava"])
def test_two_methods_that_give_no_usable_vectors_are_refused(tiny_siglip, kind):
    tower = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    towers = ("text", "vision") if kind == "Blip" else ("text", "image", "multimodal")
    config = getattr(transformers, f"{kind}Config")(**{f"{t}_config": dict(tower) for t in towers})
    model = transformers.AutoModel.from_config(config)
    with pytest.raises(ValueError, match=f"{kind.lower()}, which is not supported.*encode_images"):
        Encoder.from_model(model, Plain(tiny_siglip).processor).encode_texts(["a cat"])


def test_an_adapter_beside_the_weights_is_not_ignored(tiny_siglip, tmp_path):
    folder = shutil.copytree(tiny_siglip, tmp_path / "copy")
    (folder / "adapter_config.json").write_text('{"peft_type": "LORA"}')
    with pytest.raises(ValueError, match=r"adapter.*merge_and_unload"):
        Encoder(folder).encode_texts(["a cat"])


def test_a_model_that_cannot_be_had_names_the_next_step(tmp_path, monkeypatch):
    def unreachable(*args, **kwargs):
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    with pytest.raises(OSError, match=r"no route.*hf download some/model"):
        Encoder("some/model").encode_texts(["a cat"])
    with pytest.raises(FileNotFoundError, match="not a folder"):
        Encoder(tmp_path / "absent").encode_texts(["a cat"])
    with pytest.raises(FileNotFoundError, match=r"no config\.json"):
        Encoder(tmp_path).encode_texts(["a cat"])


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("open_clip_config.json", {"model_cfg": {"embed_dim": 512}}),
        ("config.json", {"architecture": "resnet18", "pretrained_cfg": {"tag": "a1_in1k"}}),
    ],
)
def test_a_model_of_open_clip_or_timm_names_the_way_to_use_it(
    tmp_path, hub, monkeypatch, file, settings
):
    def download(*args, **options):
        (answer := OSError("404")).response = SimpleNamespace(status_code=404)
        raise answer

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    (tmp_path / file).write_text(json.dumps(settings))
    for source in (tmp_path, hub(tmp_path, f"test/{file.removesuffix('.json')}")):
        with pytest.raises(
            ValueError, match=r"not in the format.*open_clip or timm.*encode_images"
        ):
            Encoder(source).encode_texts(["a cat"])
    with pytest.raises(
        FileNotFoundError, match=r"no config\.json under that name\. Check the name\."
    ):
        Encoder("test/without-settings").encode_texts(["a cat"])


@pytest.mark.parametrize(
    "lost", [("model.*",), ("pre*",), ("tok*", "vocab*", "merges*", "spiece*")]
)
@pytest.mark.parametrize("model", ["tiny_siglip", "tiny_clip"])
def test_an_incomplete_folder_is_refused(model, tmp_path, lost, request):
    whole = request.getfixturevalue(model)
    folder = shutil.copytree(whole, tmp_path / "copy", ignore=shutil.ignore_patterns(*lost))
    with pytest.raises(OSError, match="save_pretrained"):
        GlobalScorer(folder).similarity([noise(0)], ["a cat"])


def test_missing_weights_are_not_filled_with_noise(tiny_clip, tmp_path):
    folder = shutil.copytree(tiny_clip, tmp_path / "copy")
    weights = load_file(tiny_clip / "model.safetensors")
    del weights["text_projection.weight"]
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    with pytest.raises(OSError, match=r"lacks 1 weights, such as text_projection\.weight"):
        Encoder(folder).encode_texts(["a cat"])


@pytest.mark.parametrize("lost", ["text_model", "vision_model"])
def test_a_call_reads_only_the_tower_that_it_needs(tiny_siglip, tmp_path, lost):
    folder = shutil.copytree(tiny_siglip, tmp_path / "copy")
    weights = load_file(tiny_siglip / "model.safetensors")
    kept = {name: tensor for name, tensor in weights.items() if not name.startswith(lost)}
    save_file(kept, folder / "model.safetensors")
    calls = [lambda e: e.encode_images([noise(0)]), lambda e: e.encode_texts(["a cat"])]
    works, fails = calls if lost == "text_model" else calls[::-1]
    np.testing.assert_allclose(works(Encoder(folder)), works(Encoder(tiny_siglip)), atol=1e-6)
    with pytest.raises(OSError, match=f"lacks the weight {lost}"):
        fails(Encoder(folder))


@pytest.mark.parametrize(
    "form", ["shards", "pickle", "old pickle", "left", "half", "whole processor", "other layers"]
)
def test_every_way_to_save_a_model_is_read(tiny_siglip, tmp_path, form):
    plain = Plain(tiny_siglip)
    folder = shutil.copytree(tiny_siglip, tmp_path / "copy", ignore=shutil.ignore_patterns("mod*"))
    if form == "left":
        settings = json.loads((file := folder / "tokenizer_config.json").read_text())
        file.write_text(json.dumps(settings | {"padding_side": "left"}))
    if form.endswith("pickle"):
        options = {"_use_new_zipfile_serialization": form == "pickle"}
        torch.save(plain.model.state_dict(), folder / "pytorch_model.bin", **options)
    else:
        if form == "other layers":
            for config in (plain.model.config.text_config, plain.model.config.vision_config):
                config.hidden_act, config.layer_norm_eps = "relu", 0.1
        model = plain.model.half() if form == "half" else plain.model
        model.save_pretrained(folder, max_shard_size="20KB" if form == "shards" else "1GB")
    if form == "whole processor":
        (folder / "preprocessor_config.json").unlink()
        plain.processor.image_processor.image_mean = [0.1, 0.2, 0.3]
        plain.processor.save_pretrained(folder)
    encoder, plain, images = Encoder(folder, precision="float32"), Plain(folder), [noise(0)]
    np.testing.assert_allclose(encoder.encode_images(images), plain.images(images), atol=1e-4)
    np.testing.assert_allclose(encoder.encode_texts(["a cat"]), plain.texts(["a cat"]), atol=1e-4)


def test_quantised_weights_are_refused(tiny_siglip, tmp_path):
    file = shutil.copytree(tiny_siglip, tmp_path / "copy") / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"quantization_config": {"bits": 8}}))
    with pytest.raises(ValueError, match=r"quantised.*original model"):
        Encoder(file.parent).encode_texts(["a cat"])


def test_a_cached_hub_model_loads_offline_and_keeps_its_revision(
    tiny_siglip, tmp_path, monkeypatch
):
    home = tmp_path / "models--test--moving"
    first = shutil.copytree(tiny_siglip, home / "snapshots" / ("a" * 40))
    (first / "preprocessor_config.json").unlink()
    Plain(tiny_siglip).processor.save_pretrained(first)
    weights = load_file(first / "model.safetensors")
    second = shutil.copytree(first, home / "snapshots" / ("b" * 40))
    save_file({name: -tensor for name, tensor in weights.items()}, second / "model.safetensors")
    (home / "refs").mkdir()
    (home / "refs" / "main").write_text(first.name)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("transformers.utils.hub.TRANSFORMERS_CACHE", str(tmp_path), raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)

    encoder = Encoder("test/moving", precision="float32")
    encoder.encode_texts(["a cat"])
    (home / "refs" / "main").write_text(second.name)
    expected = Plain(tiny_siglip).images([noise(0)])
    np.testing.assert_allclose(encoder.encode_images([noise(0)]), expected, atol=1e-4)


def test_a_cached_model_is_not_asked_for_files_that_it_may_lack(tiny_siglip, tmp_path, hub):
    folder = save_tiny_chinese_clip(tmp_path, tiny_siglip)
    (folder / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\ncat")
    for name in ("tokenizer_config.json", "tokenizer.json"):
        (folder / name).unlink(missing_ok=True)
    encoders = Encoder(hub(folder, "test/general")), Encoder(folder)
    np.testing.assert_array_equal(*(each.encode_texts(["a cat"]) for each in encoders))
    np.testing.assert_array_equal(*(each.encode_images([noise(0)]) for each in encoders))


@pytest.mark.parametrize("server", ["hub", "mirror"])
def test_a_file_that_the_server_lacks_is_no_failed_download(tiny_clip, hub, monkeypatch, server):
    def download(*args, **options):
        (answer := OSError("404")).response = SimpleNamespace(status_code=404)
        if server == "hub":
            raise answer
        raise FileNotFoundError("not in the local cache") from answer

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert find_checkpoint(hub(tiny_clip, f"test/{server}")).optional_file("modules.json") is None


def test_a_cached_clip_with_only_a_bin_file_asks_no_server(tiny_clip, tmp_path, monkeypatch):
    home = tmp_path / "models--test--old-clip"
    snapshot = shutil.copytree(tiny_clip, home / "snapshots" / ("a" * 40))
    torch.save(Plain(tiny_clip).model.state_dict(), snapshot / "pytorch_model.bin")
    (snapshot / "model.safetensors").unlink()
    (home / "refs").mkdir()
    (home / "refs" / "main").write_text(snapshot.name)
    asked = []
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    for name in ("has_file", "auto_conversion"):
        target = f"transformers.modeling_utils.{name}"
        monkeypatch.setattr(target, lambda *args, **options: asked.append(args))
    vectors = Encoder("test/old-clip", precision="float32").encode_images([noise(0)])
    np.testing.assert_allclose(vectors, Plain(tiny_clip).images([noise(0)]), atol=1e-4)
    assert asked == []


@pytest.mark.parametrize("setting", ["autocast", "device", "dtype"])
def test_the_callers_torch_settings_change_nothing(tiny_siglip, tmp_path, setting):
    def score(folder):
        scorer = CropSegmentScorer(Encoder(folder, device="cpu", precision="float32"))
        return scorer.similarity([noise(0)], ["a red cat"])

    expected, folder = score(tiny_siglip), shutil.copytree(tiny_siglip, tmp_path / "copy")
    with ExitStack() as stack:
        if setting == "dtype":
            stack.callback(torch.set_default_dtype, torch.float32)
            torch.set_default_dtype(torch.bfloat16)
        else:
            stack.enter_context(
                torch.device("meta") if setting == "device" else torch.autocast("cpu")
            )
        np.testing.assert_allclose(score(folder), expected, atol=1e-5)


def test_weights_that_were_cut_short_are_named(tiny_siglip, tmp_path):
    file = shutil.copytree(tiny_siglip, tmp_path / "copy") / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(OSError, match=r"model\.safetensors cannot be read.*again"):
        Encoder(file.parent).encode_texts(["a cat"])


@pytest.mark.parametrize(
    "params",
    [
        {"device": "tpu"},
        {"device": "cuda:99"},
        {"precision": "int3"},
        {"runtime": "onnx"},
        {"batch_size": 0},
        {"cache": 3},
        {"name_or_folder": None},
    ],
)
def test_bad_parameters_are_named(tiny_siglip, params):
    with pytest.raises((TypeError, ValueError), match=next(iter(params))):
        Encoder(tiny_siglip).set_params(**params).encode_texts(["a cat"])


def test_threads_load_the_weights_once_and_quietly(tmp_path, monkeypatch, capfd):
    encoder, loads, load = Encoder(save_tiny_siglip(tmp_path)), [], _siglip.TextTower
    monkeypatch.setattr(_siglip, "TextTower", lambda *parts: loads.append(1) or load(*parts))
    capfd.readouterr()
    with ThreadPoolExecutor(4) as pool:
        vectors = np.concatenate(list(pool.map(encoder.encode_texts, [[c] for c in "abcd"])))
    assert len(loads) == 1
    assert len(np.unique(vectors, axis=0)) == 4
    assert capfd.readouterr() == ("", "")
    assert len(pickle.dumps(encoder)) < 1000


def test_a_folder_saved_again_is_loaded_again(tmp_path):
    encoder = Encoder(save_tiny_siglip(tmp_path))
    before = encoder.encode_images([noise(0)])
    save_tiny_siglip(tmp_path, image_size=48)
    assert not np.allclose(before, encoder.encode_images([noise(0)]), atol=1e-2)


def test_weights_that_are_replaced_during_a_call_leave_no_vectors(tmp_path):
    (folder := tmp_path / "model").mkdir()
    encoder = Encoder(save_tiny_siglip(folder), precision="float32", cache=tmp_path / "cache")
    first = (file := folder / "model.safetensors").read_bytes()
    embeddings = open_embeddings(encoder)
    save_file({name: -tensor for name, tensor in load_file(file).items()}, file)
    with pytest.raises(OSError, match="changed during the call"):
        embeddings.texts(["a cat"])
    file.write_bytes(first)
    expected = Plain(folder).texts(["a cat"])
    np.testing.assert_allclose(encoder.encode_texts(["a cat"]), expected, atol=1e-4)


@pytest.mark.real_model
@pytest.mark.skipif(sys.platform != "linux" or torch.version.cuda, reason="needs Linux, no CUDA")
def test_the_default_model_runs_in_8_gb_of_address_space():
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (8 * 10**9,) * 2);"
        "import PIL.Image, structscore;"
        "reds = [PIL.Image.new('RGB', (64, 64), 'red')];"
        "print(structscore.GlobalScorer().similarity(reds, ['blue', 'red']).argmax())"
    )
    env = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    assert subprocess.check_output([sys.executable, "-c", code], text=True, env=env) == "1\n"


@pytest.mark.parametrize(
    ("output", "message"),
    [(np.ones((5, 4)), r"shape \(5, 4\) for 1"), ([[np.nan] * 4], "NaN"), ({}, "got dict")],
)
def test_a_black_boxs_bad_output_is_named(bag, output, message):
    bag.encode_texts = lambda texts: output
    with pytest.raises((TypeError, ValueError), match=f"BagOfWords.*{message}"):
        GlobalScorer(bag).similarity([noise(0)], ["a cat"])
