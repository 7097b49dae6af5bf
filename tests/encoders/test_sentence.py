"""Text models give sentence-transformers' own vectors."""

import json
import pickle
import shutil
import string
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from simulated_device import SimulatedDevice
from sklearn.base import clone
from toys import Plain, noise

from structscore import Encoder, GlobalScorer
from structscore.encoders._encoder import keep_embeddings, open_embeddings

SentenceTransformer = pytest.importorskip("sentence_transformers").SentenceTransformer

DOCUMENTS = ["a black cat", "Two dogs run on wet sand", "cat"]
QUERIES = ["cat", "a dog on a beach", "x"]


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("bert")
    letters = [start + letter for letter in string.ascii_lowercase for start in ("", "##")]
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
    (folder / "vocab.txt").write_text("\n".join(words))
    config = BertConfig(
        vocab_size=len(words),
        hidden_size=16,
        intermediate_size=24,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=48,
        initializer_range=0.5,
    )
    torch.manual_seed(0)
    BertModel(config).save_pretrained(folder)
    BertTokenizer.from_pretrained(folder).save_pretrained(folder)
    return folder


@pytest.fixture
def model(bert):
    return SentenceTransformer(str(bert), prompts={"query": "find ", "document": "text "})


def save(model, folder):
    model.save(str(folder), create_model_card=False)
    return folder


def cosines(model, document_prompt="text ", query_prompt="find "):
    documents = model.encode(DOCUMENTS, prompt=document_prompt, normalize_embeddings=True)
    return documents @ model.encode(QUERIES, prompt=query_prompt, normalize_embeddings=True).T


@pytest.mark.parametrize("include_prompt", [True, False])
def test_a_folder_and_an_object_use_both_prompts(model, tmp_path, include_prompt):
    model.set_pooling_include_prompt(include_prompt)
    expected = cosines(model)
    assert np.abs(expected - cosines(model, "find ", "text ")).max() > 1e-3
    folder = save(model, tmp_path)
    for encoder in (model, folder, Encoder(folder, batch_size=2, cache=False)):
        found = GlobalScorer(encoder).similarity(DOCUMENTS, QUERIES)
        np.testing.assert_allclose(found, expected, atol=1e-5)
    assert len(pickle.dumps(GlobalScorer(folder))) < 1000


def test_many_texts_of_many_lengths_keep_their_order(model, tmp_path):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(list("abc"), size=n)) for n in rng.integers(1, 40, size=200)]
    expected = model.encode(texts, prompt="find ", normalize_embeddings=True)
    found = Encoder(save(model, tmp_path)).encode_texts(texts)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_an_object_is_shared_by_clones_and_never_stale(model):
    scorer = GlobalScorer(model)
    assert clone(scorer).encoder is model
    before = scorer.similarity(DOCUMENTS, QUERIES)
    with torch.no_grad():
        next(model.parameters()).mul_(-1)
    assert np.abs(cosines(model) - before).max() > 1e-3
    np.testing.assert_allclose(scorer.similarity(DOCUMENTS, QUERIES), cosines(model), atol=1e-5)


def test_a_change_in_a_subfolder_is_seen(model, tmp_path):
    scorer = GlobalScorer(save(model, tmp_path))
    scorer.similarity(DOCUMENTS, QUERIES)
    model.set_pooling_include_prompt(False)
    model[1].save(str(tmp_path / "1_Pooling"))
    np.testing.assert_allclose(scorer.similarity(DOCUMENTS, QUERIES), cosines(model), atol=1e-5)


def test_a_text_is_too_long_with_its_prompt(model):
    scorer = GlobalScorer(model)
    scorer.similarity(DOCUMENTS, ["a" * 42])
    with pytest.warns(UserWarning, match="1 text.*token limit.*'aaa"):
        scorer.similarity(DOCUMENTS, ["a" * 43])


def test_a_model_for_dot_products_is_not_silently_normalised(model):
    model.similarity_fn_name = "dot"
    with pytest.warns(UserWarning, match="made for dot similarity"):
        GlobalScorer(model).similarity(DOCUMENTS, QUERIES)


def test_images_are_refused(model):
    with pytest.raises(TypeError, match=r"X holds images.*is a text model"):
        GlobalScorer(model).similarity([noise(0)], QUERIES)


def test_clip_in_the_layout_of_sentence_transformers_reads_images(tiny_clip, tmp_path, hub):
    shutil.copytree(tiny_clip, tmp_path / "0_CLIPModel")
    module = {"idx": 0, "name": "0", "type": "sentence_transformers.models.CLIPModel"}
    (tmp_path / "modules.json").write_text(json.dumps([module | {"path": "0_CLIPModel"}]))
    (tmp_path / "config_sentence_transformers.json").write_text('{"__version__": {}}')
    images, plain = [noise(0), noise(1)], Plain(tiny_clip)
    expected = plain.images(images) @ plain.texts(QUERIES).T
    for encoder in (tmp_path, hub(tmp_path, "test/clip"), SentenceTransformer(str(tmp_path))):
        found = GlobalScorer(encoder).similarity(images, QUERIES)
        np.testing.assert_allclose(found, expected, atol=1e-4)
    crop = open_embeddings(tmp_path).model.encode_crops([(images[0], (0, 0, 300, 100))])
    whole_crop = images[0].crop((0, 0, 300, 100)).resize((300, 300))
    np.testing.assert_allclose(Plain.unit(crop.cpu()), plain.images([whole_crop]), atol=1e-4)


def test_a_text_model_runs_on_a_gpu_or_says_that_it_does_not_fit(model, tmp_path):
    scorer, expected = GlobalScorer(save(model, tmp_path)), cosines(model)
    scorer.set_params(encoder=Encoder(tmp_path, device="cuda", cache=False))
    with SimulatedDevice(memory=5000), pytest.raises(MemoryError, match="do not fit"):
        scorer.similarity(DOCUMENTS, QUERIES)
    with SimulatedDevice() as gpu:
        np.testing.assert_allclose(scorer.similarity(DOCUMENTS, QUERIES), expected, atol=1e-5)
        assert gpu.used_bytes > 0


def test_other_kinds_of_text_model_are_refused_by_name(bert, model, tmp_path):
    with pytest.raises(ValueError, match="architecture bert, which is not supported"):
        Encoder(bert).encode_texts(QUERIES)
    settings = save(model, tmp_path) / "config_sentence_transformers.json"
    settings.write_text(json.dumps({"model_type": "CrossEncoder"}))
    with pytest.raises(ValueError, match="architecture CrossEncoder, which is not supported"):
        Encoder(tmp_path).encode_texts(QUERIES)


def test_a_folder_without_its_tokenizer_is_refused(model, tmp_path):
    lost = shutil.ignore_patterns("tok*", "vocab*")
    folder = shutil.copytree(save(model, tmp_path / "whole"), tmp_path / "part", ignore=lost)
    with pytest.raises(OSError, match="cannot be loaded"):
        Encoder(folder).encode_texts(QUERIES)


def test_the_missing_extra_is_named(model, tmp_path, monkeypatch):
    folder = save(model, tmp_path)
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ImportError, match=r"structscore\[text\]"):
        Encoder(folder).encode_texts(QUERIES)


def test_a_block_keeps_each_keyless_encoders_vectors_apart(bag, model):
    with keep_embeddings():
        for _ in range(2):
            with keep_embeddings():
                GlobalScorer(bag).similarity(["red cat"], ["cat"])
        found = GlobalScorer(model).similarity(DOCUMENTS, QUERIES)
    np.testing.assert_allclose(found, cosines(model), atol=1e-5)
    assert sorted(bag.texts) == ["cat", "red cat"]
    GlobalScorer(bag).similarity(["red cat"], ["cat"])
    assert len(bag.texts) == 4


@pytest.mark.real_model
def test_minilm_by_name():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    found = GlobalScorer(name).similarity(DOCUMENTS, QUERIES)
    np.testing.assert_allclose(found, cosines(SentenceTransformer(name), "", ""), atol=1e-5)


def test_a_cached_model_is_not_asked_for_settings_that_it_lacks(model, tmp_path, hub):
    (save(model, tmp_path) / "config_sentence_transformers.json").unlink()
    found = GlobalScorer(hub(tmp_path, "test/plain-bert")).similarity(DOCUMENTS, QUERIES)
    np.testing.assert_allclose(found, cosines(model, "", ""), atol=1e-5)


def test_a_cached_model_with_only_a_bin_file_asks_no_server(model, tmp_path, monkeypatch):
    home = tmp_path / "models--test--old-bert"
    model.save(str(snapshot := home / "snapshots" / ("a" * 40)))
    torch.save(load_file(snapshot / "model.safetensors"), snapshot / "pytorch_model.bin")
    (snapshot / "model.safetensors").unlink()
    (home / "refs").mkdir()
    (home / "refs" / "main").write_text(snapshot.name)
    asked = []
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    for name in ("has_file", "auto_conversion"):
        target = f"transformers.modeling_utils.{name}"
        monkeypatch.setattr(target, lambda *args, **options: asked.append(args))
    expected = Encoder(snapshot).encode_texts(QUERIES)
    np.testing.assert_allclose(Encoder("test/old-bert").encode_texts(QUERIES), expected, atol=1e-5)
    assert asked == []
