"""
Use your own model
==================

Any object with the methods ``encode_images`` and ``encode_texts`` can be a scorer's encoder.
"""

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

from structscore import CropSegmentScorer, GlobalScorer

COLOURS = ["red", "lime", "blue"]


class ColourModel:
    """Sees the mean colour of an image, and the colour words of a text."""

    cache_key = "colours-v1"  # Optional. With it, vectors are cached from one call to the next.

    def encode_images(self, images):
        return np.array([np.asarray(image).mean(axis=(0, 1)) for image in images])

    def encode_texts(self, texts):
        return np.array([[colour in text for colour in COLOURS] for text in texts])


# %%
# This model cannot tell left from right, so its plain scores for the two captions are equal.
# ``CropSegmentScorer`` runs the same model on crops, and so finds out where each colour is.

image = Image.new("RGB", (200, 200))
image.paste("red", (20, 80, 60, 120))
image.paste("blue", (140, 80, 180, 120))
captions = ["a red box to the left of a blue box", "a blue box to the left of a red box"]

scorer = CropSegmentScorer(ColourModel(), crop_sizes=[56, 112])
plain = GlobalScorer(ColourModel()).similarity([image], captions)[0]
structured = scorer.similarity([image], captions)[0]
for row in zip(plain, structured, captions, strict=True):
    print("plain {:.3f}  structured {:.3f}  {}".format(*row))

plt.imshow(image)
plt.title(captions[structured.argmax()])
plt.axis("off")
plt.show()
