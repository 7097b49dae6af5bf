"""
Search a folder
===============

Index a folder of images, and search it with a text.
"""

from pathlib import Path

import matplotlib.pyplot as plt

from structscore import ImageIndex
from structscore.datasets import load_sample_scenes

# %%
# The folder holds 24 rendered scenes. This index lasts until the script ends. To keep it, pass
# ``path="scenes-index"``, and later runs will encode only the images that have changed.

folder = Path(load_sample_scenes().images[0][0]).parent
index = ImageIndex().fit(folder)

query = "a brown cube and a yellow sphere"
ids, scores = index.search(query, k=3)

figure, axes = plt.subplots(1, 3, figsize=(8, 3.3), layout="constrained")
figure.suptitle(query)
for path, score, ax in zip(ids, scores, axes, strict=True):
    ax.imshow(plt.imread(path))
    ax.set_title(f"score {score:.3f}", fontsize="medium")
    ax.set_axis_off()
plt.show()
