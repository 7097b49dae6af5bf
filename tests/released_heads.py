"""The scorers in ``learned-heads/``, which commit 31d1990 wrote by running this script."""

import pickle
from pathlib import Path

import numpy as np
from faint import CAPTIONS, IMAGES, Faint, chances
from sklearn.datasets import load_sample_images

from structscore import CropSegmentScorer, ImageIndex
from structscore.datasets import load_sample_scenes

FOLDER = Path(__file__).with_name("learned-heads")


def toy_results(scorer):
    """Return recall@1 on unseen pictures, and the share of right verdicts on their things."""
    verdicts = np.array([chances(scorer, row) for row in range(60, 70)]) > 0.5
    return scorer.score(IMAGES[60:], CAPTIONS[60:]), np.mean(verdicts == [True, False])


if __name__ == "__main__":
    FOLDER.mkdir()
    toy = CropSegmentScorer(Faint(), crop_sizes=[112], learn=True).fit(IMAGES[:60], CAPTIONS[:60])
    (FOLDER / "toy.pickle").write_bytes(pickle.dumps((toy, toy_results(toy)), protocol=4))
    scenes = load_sample_scenes()
    real = CropSegmentScorer(learn=True).fit(*scenes)
    (FOLDER / "siglip.pickle").write_bytes(pickle.dumps((real, real.score(*scenes)), protocol=4))
    index = ImageIndex(real).fit(load_sample_images().images, ids=["temple", "flower"])
    index.save(FOLDER / "index")
    print(toy_results(toy), real.score(*scenes))
