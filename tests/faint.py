"""A toy model whose word maps mislead the general head, with pairs to learn from."""

import itertools

import numpy as np
from PIL import Image

from structscore.inspection import explain

THINGS = ("cat", "dog", "horse", "cow", "bird", "fish", "tree", "car", "boat", "chair", "cup")


class Faint:
    """A picture's four quarters each show a thing, which its patch barely matches."""

    def encode_patches(self, images):
        grids = np.array([np.asarray(image.resize((2, 2), 0))[..., 0] // 20 for image in images])
        noise = np.random.default_rng(0).normal(size=(4, 64))
        patches = np.eye(64)[grids.reshape(-1, 4)] + noise * (np.arange(64) >= len(THINGS))
        return self.encode_images(images), patches

    def encode_images(self, images):
        return np.ones((len(images), 64))

    def encode_texts(self, texts):
        def vector(text):
            named = np.eye(64)[: len(THINGS)][[thing in text.split() for thing in THINGS]]
            other = np.random.default_rng(list(text.encode())).normal(size=64) / 8
            return named.sum(axis=0) if len(named) else other * (np.arange(64) >= len(THINGS))

        return np.array(list(map(vector, texts)))


def picture(things):
    quarters = np.repeat(np.uint8(20) * np.array(things, np.uint8).reshape(2, 2, 1), 3, axis=2)
    return Image.fromarray(quarters).resize((32, 32), 0)


SHOWN = np.random.default_rng(0).permutation(list(itertools.combinations(range(len(THINGS)), 4)))
IMAGES = [picture(things) for things in SHOWN[:70]]
CAPTIONS = [" and ".join(f"a {THINGS[thing]}" for thing in things[:3]) for things in SHOWN[:70]]


def chances(estimator, row):
    """Return the probabilities of a thing that a picture shows, and of one that it does not."""
    absent = min(set(range(len(THINGS))) - set(SHOWN[row]))
    caption = f"a {THINGS[SHOWN[row][3]]} and a {THINGS[absent]}"
    return explain(estimator, IMAGES[row], caption).claims["probability"].to_numpy()
