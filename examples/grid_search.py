"""Search over crops and segments, and compare the best setting with the default on other rows.

Name a benchmark or a file of true pairs, as in `python examples/grid_search.py choices.jsonl`.
Without one it takes twelve rendered scenes. Each image passes through the model once.
"""

import sys

import pandas as pd
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline

from structscore import CropSegmentScorer, Segmenter
from structscore.datasets import load_benchmark, load_sample_scenes

X, y = load_benchmark(sys.argv[1]) if sys.argv[1:] else load_sample_scenes()
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)

default = make_pipeline(Segmenter(), CropSegmentScorer())
grid = {
    "segmenter__granularity": ["coarse", "none"],
    "cropsegmentscorer__crop_sizes": [[32, 56], [112], [224]],
    "cropsegmentscorer__global_weight": [0.75, 0.25],
}
search = GridSearchCV(default, grid, cv=2).fit(X_train, y_train)

results = pd.DataFrame(search.cv_results_["params"]).astype(str)
results["score"] = search.cv_results_["mean_test_score"]
for parameter in grid:
    means = results.groupby(parameter)["score"].mean()
    print(f"{parameter}: " + ", ".join(f"{value} scores {s:.3f}" for value, s in means.items()))
print("The best setting:", search.best_params_)
print(f"On held-out rows, the default: {default.score(X_test, y_test):.3f}")
print(f"On held-out rows, the best setting: {search.score(X_test, y_test):.3f}")
