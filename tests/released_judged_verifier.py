"""The verifier in ``judged-verifier.pickle``, which commit 31d1990 wrote by calling ``write``."""

import pickle
from pathlib import Path

from released_verifiers import PAIRS, ROWS
from toys import PIXELS, BagOfWords

from structscore import CaptionVerifier

FILE = Path(__file__).with_name("judged-verifier.pickle")
LABELS = [shown == said for shown, said in ROWS]


def judge(image, questions):
    """Say yes to a question that names the picture's colour and animal, or one of the two."""
    shown = [name.split() for name, pixel in PIXELS.items() if image.getpixel((0, 0)) == pixel]
    named = [{word for name in PIXELS for word in name.split() if word in q} for q in questions]
    return [(6.0 if words <= set(shown[0]) else -6.0) if shown else 0.0 for words in named]


def write():
    verifier = CaptionVerifier(BagOfWords(), judge=judge).fit(PAIRS, LABELS)
    assert verifier.predict(PAIRS).tolist() == LABELS
    FILE.write_bytes(pickle.dumps(verifier, protocol=4))
