"""The verifiers in ``verifiers.pickle``, which commit 5c5e6a2 wrote by running this script."""

import itertools
import pickle
from pathlib import Path

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from toys import PIXELS, BagOfWords, scene

from structscore import CaptionVerifier, make_pairs

ROWS = list(itertools.product(PIXELS, PIXELS))
PAIRS = make_pairs([scene(shown) for shown, _ in ROWS], [f"a {said}" for _, said in ROWS])
FILE = Path(__file__).with_name("verifiers.pickle")

if __name__ == "__main__":
    labels = [shown == said for shown, said in ROWS]
    steps = (CaptionVerifier(BagOfWords()), StandardScaler(), LogisticRegression())
    made = [
        each.fit(PAIRS, labels) for each in (CaptionVerifier(BagOfWords()), make_pipeline(*steps))
    ]
    FILE.write_bytes(pickle.dumps([(e, e.predict(PAIRS).tolist()) for e in made], protocol=4))
