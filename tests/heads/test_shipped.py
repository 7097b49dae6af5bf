"""The shipped head, with the real model on pictures that may be shipped, and on a simulated GPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image, ImageDraw, ImageFont
from simulated_device import SimulatedDevice
from sklearn.datasets import load_sample_images
from toys import draw, noise

from structscore import CaptionVerifier, CropSegmentScorer, Encoder, GlobalScorer, _once, make_pairs
from structscore.datasets import load_sample_scenes
from structscore.heads._api import find_head, upgrade
from structscore.heads._head import FOLDER
from structscore.heads._network import ClaimNetwork
from structscore.metrics import evaluate

TEMPLE, FLOWER = map(Image.fromarray, load_sample_images().images)


def verdicts(image, *captions):
    return CaptionVerifier().predict([(image, caption) for caption in captions]).tolist()


def test_each_trained_head_is_small_and_has_a_model_card():
    folders = list(FOLDER.glob("model--*"))
    assert folders
    for folder in folders:
        assert (folder / "model.safetensors").stat().st_size < 5e6
        assert "benchmarks/train_head.py" in (folder / "README.md").read_text(encoding="utf-8")


@pytest.mark.real_model
def test_the_figures_of_the_results_page_for_the_bundled_scenes():
    """None of them was trained on. Another precision may move one instance."""
    ours, plain = (
        evaluate(scorer, *load_sample_scenes()).per_sample["group"].sum()
        for scorer in (CropSegmentScorer(), GlobalScorer())
    )
    assert (ours >= 10, plain <= 1) == (True, True)


@pytest.mark.real_model
def test_a_flower_has_only_its_own_colour():
    captions = ["an orange flower", "a blue flower", "a red flower", "a green flower"]
    assert verdicts(FLOWER, *captions) == [True, False, False, False]


@pytest.mark.real_model
def test_printed_words_are_not_the_thing_that_they_name():
    card, caption = Image.new("RGB", (400, 300), "white"), "an orange flower"
    ImageDraw.Draw(card).text(
        (200, 150), "orange flower", "black", ImageFont.load_default(36), "mm"
    )
    assert verdicts(card, caption) == [False]
    assert CropSegmentScorer().similarity([card, FLOWER], [caption]).argmax() == 1


@pytest.mark.real_model
def test_a_phrase_that_names_no_object_is_checked():
    claims = CaptionVerifier().claims([(TEMPLE, "A tower at a soccer match.")]).set_index("kind")
    assert (claims.loc["phrase", "text"], claims.loc["phrase", "probability"] < 0.5) == (
        "soccer match",
        True,
    )


@pytest.mark.real_model
def test_a_corner_is_a_place():
    canvas = Image.new("RGB", (640, 640), "white")
    canvas.paste(FLOWER.resize((300, 200)))
    captions = (f"A flower is in the {corner} corner." for corner in ("top left", "bottom right"))
    assert verdicts(canvas, *captions) == [True, False]


def test_a_head_with_a_network_gives_the_same_on_a_gpu(tiny_siglip, monkeypatch):
    monkeypatch.delitem(_once._objects, "models", raising=False)
    torch.manual_seed(0)
    general, types = find_head("tiny", "patches"), ["colour", "count", "presence"]
    network = ClaimNetwork(32, types)
    weights = general.weights | {f"{name}.network": 1.0 for name in types}
    head = replace(
        general, weights=weights, network={n: t.numpy() for n, t in network.state_dict().items()}
    )
    monkeypatch.setattr("structscore.scoring._crop_segment.find_head", lambda *_: head)
    images = [noise(0), draw(("cat", 50, 50, 20), ("cat", 170, 170, 20))]
    pairs = make_pairs(images, ["a red cat above a blue dog. No hat.", "two cats"])

    def results(device):
        encoder = Encoder(tiny_siglip, device=device, precision="float32", cache=False)
        scorer = CropSegmentScorer(encoder, regions="patches", aggregation="assignment")
        features = CaptionVerifier(scorer=scorer).transform(pairs)
        return np.c_[scorer.similarity(images, pairs["text"]), features]

    expected = results("cpu")
    with SimulatedDevice():
        assert_allclose(results("cuda"), expected, atol=2e-3)


def test_a_stored_head_gets_the_present_names_of_its_weights():
    former = {
        "number.log_count": 1,
        "score.shift.support": 2,
        "swap.bias": 3,
        "verdict.log_doubt": 4,
    }
    shipped = find_head("tiny", "patches")
    weights = upgrade(replace(shipped, weights=former), shipped).weights
    assert list(weights.values()) == [1, 2, 3, 4] and weights.keys() <= shipped.weights.keys()
