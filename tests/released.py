"""The estimators in ``estimators-0.1.pickle``, and the questions that they were asked.

Release 0.1.0 wrote the file by running this script. No later release writes it again.
"""

import pickle
from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from toys import BagOfWords, scene, swaps

import structscore as ss
from structscore.metrics import get_scorer

TEXTS = ["a red cat and a blue dog", "a blue cat and a red dog", "a red dog"]
IMAGES = [scene("red cat", "blue dog"), scene("blue cat", "red dog"), scene("red dog")]
FILE = Path(__file__).with_name("estimators-0.1.pickle")


def answer(estimator):
    """Return what an estimator says of the three pairs."""
    if isinstance(estimator, ss.Segmenter):
        return [list(segments) for segments in estimator.transform(TEXTS)]
    if isinstance(estimator, ss.ContrastiveEditor):
        return [str(text) for text in estimator.transform(TEXTS)]
    if isinstance(estimator, ss.ImageIndex):
        return np.array(estimator.search(TEXTS, k=2), dtype=float).tolist()
    return ss.similarity(estimator, IMAGES, TEXTS).tolist()


def estimators():
    def plain():
        return ss.GlobalScorer(BagOfWords())

    def regional(**params):
        return ss.CropSegmentScorer(BagOfWords(), crop_sizes=[112], **params)

    # The scores with claims are free to improve. Those without them are references.
    exact = {"regions": "exact", "foil_weight": 0}
    search = GridSearchCV(regional(**exact), {"global_weight": [1, 0]}, scoring=get_scorer("group"))
    return {
        "global": plain(),
        "global, fitted": plain().fit(IMAGES, TEXTS),
        "published": ss.CropSegmentScorer.as_published(BagOfWords(), crop_sizes=[112]),
        "calibrated": regional(calibrate=True, **exact).fit(IMAGES, TEXTS),
        "default, fitted": regional().fit(IMAGES, TEXTS),
        "pipeline": make_pipeline(ss.Segmenter(), regional(**exact)).fit(IMAGES, TEXTS),
        "edited": make_pipeline(ss.ContrastiveEditor("noun", "permute"), plain()).fit(
            IMAGES, TEXTS
        ),
        "search": search.fit(*swaps(5)),
        "segmenter": ss.Segmenter(granularity="fine"),
        **{
            code: ss.ContrastiveEditor.from_code(code, random_state=0).fit(TEXTS)
            for code in ("ADJ-CI", "NOUN-E", "NOUN-P")
        },
        "index": ss.ImageIndex(regional(**exact)).fit(IMAGES),
    }


if __name__ == "__main__":
    made = {name: (each, answer(each)) for name, each in estimators().items()}
    made["encoder"] = (ss.Encoder("a/model", precision="float32"), None)
    FILE.write_bytes(pickle.dumps(made, protocol=4))
