"""
Filter captions
===============

Drop the captions that are not true of their photographs, and find out which words are wrong.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_sample_images

from structscore import CaptionVerifier, make_pairs

temple, flower = load_sample_images().filenames  # Two photographs that ship with scikit-learn.
pairs = make_pairs(
    [flower, flower, temple, temple],
    [
        "A close-up of an orange flower.",
        "A close-up of a blue flower.",
        "A tower stands among trees by a lake.",
        "A giraffe stands among trees by a lake.",
    ],
)

# %%
# Keep the pairs whose caption is more likely true than false.

verifier = CaptionVerifier()
pairs["probability"] = verifier.predict_proba(pairs)[:, 1]
kept = pairs[pairs["probability"] >= 0.5]
print(f"Kept {len(kept)} of {len(pairs)} captions.")

# %%
# In a false caption, the least likely claim is usually the mistake.

claims = verifier.claims(pairs)
weakest = claims.sort_values("probability", kind="stable").groupby("row")["text"].first()

figure, axes = plt.subplots(2, 2, figsize=(8, 6.5), layout="constrained")
for pair, ax in zip(pairs.itertuples(), axes.flat, strict=True):
    verdict = "kept" if pair.Index in kept.index else f"dropped because of '{weakest[pair.Index]}'"
    ax.imshow(plt.imread(pair.image))
    ax.set_title(f"{pair.text}\n{pair.probability:.0%} likely: {verdict}", fontsize="medium")
    ax.set_axis_off()
plt.show()
