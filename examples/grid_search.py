"""
Grid search over crops and segments
===================================

Search over the settings of the segments and the crops, and compare the best setting with the
default on rows that the search did not see.

By default, the script uses twelve rendered swaps. To use a benchmark or a file of true pairs
instead, name it: ``python examples/grid_search.py choices.jsonl``.
"""

import sys

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline

from structscore import CropSegmentScorer, Segmenter
from structscore.datasets import load_benchmark, load_sample_scenes

X, y = load_benchmark(sys.argv[1]) if sys.argv[1:] else load_sample_scenes()
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)

# %%
# Each image passes through the model only once, however many settings are tried.

default = make_pipeline(Segmenter(), CropSegmentScorer())
grid = {
    "segmenter__granularity": ["coarse", "none"],
    "cropsegmentscorer__crop_sizes": [[32, 56], [112], [224]],
    "cropsegmentscorer__global_weight": [0.75, 0.25],
}
search = GridSearchCV(default, grid, cv=2).fit(X_train, y_train)

print("The best setting:", search.best_params_)
print(f"On held-out rows, the default: {default.score(X_test, y_test):.3f}")
print(f"On held-out rows, the best setting: {search.score(X_test, y_test):.3f}")

# %%
# The default scorer also checks the caption's claims, and that alone solves most rendered swaps.
# To see what the segments and the crops do by themselves, we search again with the claims off.

without_claims = make_pipeline(Segmenter(), CropSegmentScorer(foil_weight=0))
second_search = GridSearchCV(without_claims, grid, cv=2).fit(X_train, y_train)

settings = pd.DataFrame(search.cv_results_["params"]).astype(str)
scores = pd.DataFrame(
    {
        "with claims": search.cv_results_["mean_test_score"],
        "without claims": second_search.cv_results_["mean_test_score"],
    }
)
figure, axes = plt.subplots(1, 3, figsize=(9, 3.5), sharey=True, layout="constrained")
for parameter, ax in zip(grid, axes, strict=True):
    means = scores.groupby(settings[parameter], sort=False).mean()
    print(means.round(3), end="\n\n")
    means.plot.bar(ax=ax, rot=0, legend=False, xlabel=parameter.split("__")[1], ylabel="Mean score")
figure.legend(scores.columns, loc="outside upper center", ncols=2)
plt.show()
