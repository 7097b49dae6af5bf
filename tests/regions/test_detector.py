"""The published DETR, whose weights are renamed on their way into transformers' own ResNet."""

import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image

from structscore.encoders._api import open_embeddings
from structscore.regions._detector import detect
from structscore.samples._api import identify_images


@pytest.mark.real_model
def test_detr_finds_each_of_two_portraits(bag):
    with Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)) as portrait:
        image = Image.new("RGB", (2 * portrait.width, portrait.height))
        for left in (0, portrait.width):
            image.paste(portrait, (left, 0))
    [picture] = identify_images([image])
    found = detect("facebook/detr-resnet-50", open_embeddings(bag), picture, center_crop=False)
    people = found.boxes[(found.confidence > 0.9) & [label == "person" for label in found.labels]]
    assert sorted(people[:, [0, 2]].mean(axis=1)) == pytest.approx([56, 168], abs=15)
