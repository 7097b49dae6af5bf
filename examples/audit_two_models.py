"""
Audit two models
================

Find out which words two scorers depend on. Any scorer, Pipeline or function can take their place.
"""

import matplotlib.pyplot as plt
import pandas as pd

from structscore import CropSegmentScorer, GlobalScorer
from structscore.datasets import load_sample_scenes
from structscore.inspection import audit, audit_report, plot_ace_heatmap

# The first six swaps exchange two colours. Their twelve images are the collection to search.
scenes = load_sample_scenes()
images = [image for pair in scenes.images[:6] for image in pair]
captions = [caption for pair in scenes.captions[:6] for caption in pair]

# %%
# The edits shuffle the adjectives, replace the colours, and delete the adjectives.

edits = ["ADJ-P", "ADJ-CI", "ADJ-B"]
models = {"plain": GlobalScorer(), "structured": CropSegmentScorer()}
tables = {
    name: audit(model, images, captions, edits, scoring="t2i_mrr") for name, model in models.items()
}
print(pd.concat(tables)[["before", "after", "normalized_ace"]].round(2))

# %%
# Shuffling the adjectives has no effect on the plain model, because it does not notice which
# colour belongs to which shape.

audit_report(tables, "audit.html")
plot_ace_heatmap(tables)
plt.show()
