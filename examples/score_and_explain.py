"""
Explain a score
===============

Score one image against its caption and against the swapped caption, and see why the first wins.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_sample_images
from sklearn.pipeline import make_pipeline

from structscore import CropSegmentScorer, Segmenter
from structscore.datasets import load_sample_scenes
from structscore.inspection import explain

images, captions = load_sample_scenes()
scene, (true_caption, swapped_caption) = images[0][0], captions[0]
pipe = make_pipeline(Segmenter(), CropSegmentScorer())

# %%
# With the true caption, each object is found in the colour that the caption gives it.

true = explain(pipe, scene, true_caption)
true.plot()

# %%
# With the swapped caption, the objects are still found, but their colours are unlikely. That
# lowers the score.

swapped = explain(pipe, scene, swapped_caption)
swapped.plot()
print(swapped.claims[["kind", "text", "probability"]].round(2))

# %%
# A heat map shows the regions in which the model finds each word. These are not always on the
# object itself. Here, the model finds the tower mostly in the sky beside it.

temple = load_sample_images().filenames[0]
explain(pipe, temple, "a tower above trees").plot(kind="heat")
plt.show()
