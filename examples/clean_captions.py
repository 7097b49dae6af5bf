"""Cut from each description what its photograph does not show, and keep the rest."""

from sklearn.datasets import load_sample_images

from structscore import CaptionCleaner

temple, flower = load_sample_images().filenames  # Two photographs that ship with scikit-learn.
pairs = [
    (flower, "A close-up of an orange flower."),
    (temple, "A tower stands by a lake. There are trees and a giraffe. The giraffe is eating."),
    (flower, "A bicycle is parked."),
]

cleaned = CaptionCleaner().fit_transform(pairs)
for (_, caption), row in zip(pairs, cleaned.itertuples(), strict=True):
    print(f"Before:  {caption}\nAfter:   {row.text}\nRemoved: {row.removed}\n")
print(f"{cleaned['text'].count()} of {len(cleaned)} captions have something left.")
