"""Named detectors, in the forms that transformers has saved them in."""

import json
import shutil

import pytest
import torch
import transformers
from matplotlib.cbook import get_sample_data
from numpy.testing import assert_allclose
from PIL import Image
from safetensors.torch import load_file
from toys import noise, save_tiny_yolos

from structscore.encoders._api import find_checkpoint, open_embeddings
from structscore.regions._detector import detect
from structscore.samples._api import identify_images

DETR = "facebook/detr-resnet-50"


def things(detector, encoder, image):
    [picture] = identify_images([image])
    return detect(detector, open_embeddings(encoder), picture, center_crop=False)


def save_as_transformers_4(folder):
    """Write the published DETR with that version's settings, in half precision in a .bin file."""
    checkpoint = find_checkpoint(DETR)
    settings = {
        "backbone_config": None,
        "backbone_kwargs": {"in_chans": 3, "out_indices": [1, 2, 3, 4]},
        "use_pretrained_backbone": True,
        "use_timm_backbone": True,
        "torch_dtype": "float16",
    }
    (folder / "config.json").write_text(json.dumps(checkpoint.config | settings))
    shutil.copy(checkpoint.file("preprocessor_config.json"), folder)
    weights = load_file(checkpoint.file("model.safetensors"))
    torch.save({name: each.half() for name, each in weights.items()}, folder / "pytorch_model.bin")
    return folder


@pytest.mark.real_model
@pytest.mark.parametrize("is_saved_again", [False, True])
def test_detr_finds_each_of_two_portraits(bag, tmp_path, is_saved_again):
    with Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)) as portrait:
        image = Image.new("RGB", (2 * portrait.width, portrait.height))
        for left in (0, portrait.width):
            image.paste(portrait, (left, 0))
    found = things(save_as_transformers_4(tmp_path) if is_saved_again else DETR, bag, image)
    people = found.boxes[(found.confidence > 0.9) & [label == "person" for label in found.labels]]
    assert sorted(people[:, [0, 2]].mean(axis=1)) == pytest.approx([56, 168], abs=15)


def test_a_checkpoint_without_detection_heads_is_refused(bag, tmp_path):
    transformers.AutoModel.from_pretrained(save_tiny_yolos(tmp_path)).save_pretrained(tmp_path)
    with pytest.raises(OSError, match=r"lacks \d+ weights, such as bbox_predictor"):
        things(tmp_path, bag, noise(0))


def test_half_precision_and_the_callers_settings_change_nothing(bag, tmp_path):
    expected = things(save_tiny_yolos(tmp_path / "full"), bag, noise(0))
    model = transformers.AutoModelForObjectDetection.from_pretrained(tmp_path / "full")
    model.half().save_pretrained(shutil.copytree(tmp_path / "full", tmp_path / "half"))
    with torch.autocast("cpu"):
        found = things(tmp_path / "half", bag, noise(0))
    assert len(expected.boxes)
    assert_allclose(found.boxes, expected.boxes, atol=0.3)
