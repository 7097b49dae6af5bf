"""
Clean captions
==============

Delete from each caption the parts that its photograph does not show, and keep the rest.
"""

import textwrap

import matplotlib.pyplot as plt
from sklearn.datasets import load_sample_images

from structscore import CaptionCleaner

temple, flower = load_sample_images().filenames  # Two photographs that ship with scikit-learn.
pairs = [
    (flower, "A close-up of an orange flower."),
    (temple, "A tower stands by a lake. There are trees and a giraffe. The giraffe is eating."),
    (flower, "A bicycle is parked."),
]

cleaned = CaptionCleaner().fit_transform(pairs)
print(cleaned[["text", "removed"]].to_string())

# %%
# Nothing is left of the last caption, so its text is a missing value.

texts = cleaned["text"].fillna("(nothing is left)")
figure, axes = plt.subplots(3, 2, figsize=(7, 5.5), width_ratios=[2, 3], layout="constrained")
for (image, before), after, (left, right) in zip(pairs, texts, axes, strict=True):
    left.imshow(plt.imread(image))
    right.text(0, 0.55, textwrap.fill(f"Before: {before}", 45), va="bottom", color="dimgray")
    right.text(0, 0.45, textwrap.fill(f"After: {after}", 45), va="top")
    left.set_axis_off()
    right.set_axis_off()
plt.show()
