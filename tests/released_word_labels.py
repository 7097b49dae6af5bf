"""The verifier in ``word-labels.pickle``, which commit 31d1990 wrote by running this script."""

import pickle
from pathlib import Path

from released_verifiers import PAIRS, ROWS
from toys import BagOfWords

from structscore import CaptionVerifier

LABELS = ["correct" if shown == said else "incorrect" for shown, said in ROWS]
FILE = Path(__file__).with_name("word-labels.pickle")

if __name__ == "__main__":
    verifier = CaptionVerifier(BagOfWords(), pos_label="correct").fit(PAIRS, LABELS)
    FILE.write_bytes(pickle.dumps(verifier, protocol=4))
