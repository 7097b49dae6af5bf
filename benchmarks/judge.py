"""What a judge adds to the unfitted scorer and verifier, beside what it does alone.

Alone, it is asked about what each sentence affirms. It reports the test half, unless --tuning is
given. The rows of stand-ins need no judge's model: they are functions that know the labels.
"""

import re
import zlib
from collections import Counter, defaultdict
from functools import partial

import numpy as np
from _common import make_encoder, make_parser, print_row
from _halves import SUGARCREPE, Half
from sklearn.datasets import load_sample_image
from sklearn.metrics import roc_auc_score
from verifier import auc, cell, finds_the_error, pairs_of

from structscore import CaptionVerifier, CropSegmentScorer, Judge
from structscore.evidence._api import open_judge, parse_captions
from structscore.evidence._judge import Quoted
from structscore.evidence._judge.trust import PROBES
from structscore.samples._api import identify_images

# Each answers ``signal * truth + noise * z + leaning``, for a truth of 1 or -1 and a normal z.
STAND_INS = {
    "perfect": (8, 0, 0),
    "perfect, from 0 to 1": (0.5, 0, 0.5),
    "noisy": (3, 2, 0),
    "noisy, and leaning to yes": (3, 2, 4),
    "random": (0, 4, 0),
    "always yes": (0, 0, 8),
}


def alone(judge, pairs) -> np.ndarray:
    answers, captions = open_judge(judge), parse_captions(list(pairs["text"]), True, True)
    asked = ([Quoted(s.affirmed or c.affirmed) for s in c.sentences] for c in captions)
    each = zip(identify_images(list(pairs["image"])), asked, strict=True)
    return np.array([answers.ask(image, questions).min() for image, questions in each])


def stand_in(rows: list[dict], signal: float, noise: float, leaning: float):
    """Return a judge that knows these rows and the probes.

    A question that is none of their captions is false if it has a word that only false ones have.
    """
    known = [(row["image"], row["caption"], row["negative_caption"]) for row in rows]
    for name, pairs in PROBES.items():
        known += [(load_sample_image(name), *pair) for pair in pairs]
    truths = defaultdict(dict)
    for picture, (_, *captions) in zip(identify_images([k[0] for k in known]), known, strict=True):
        for text, truth in zip(captions, (1, -1), strict=True):
            own = truths[zlib.crc32(picture.read().tobytes())]
            own |= dict.fromkeys(Quoted(text).readings(), truth)

    def judge(image, questions: list[str]) -> list[float]:
        own, words = truths[key := zlib.crc32(image.tobytes())], {1: set(), -1: set()}
        for question, truth in own.items():
            words[truth].update(re.findall(r"\w+", question.lower()))

        def answer(question: str) -> float:
            is_false = set(re.findall(r"\w+", question.lower())) & (words[-1] - words[1])
            z = np.random.default_rng([key, *question.encode()]).normal()
            return signal * own.get(question, -1 if is_false else 1) + noise * z + leaning

        return list(map(answer, questions))

    return judge


def main() -> None:
    parser = make_parser(__doc__, every=True)
    parser.add_argument("--judge", default=Judge().name_or_folder)
    parser.add_argument("--only", nargs="+", help="the starts of the rows' names")
    parser.add_argument("--tuning", action="store_true", help="report the tuning half")
    parser.add_argument(
        "--least-rows", type=int, default=0, help="skip photographs with fewer rows of SugarCrepe"
    )
    args = parser.parse_args()
    half, encoder = Half(args.data, not args.tuning, args.every), make_encoder(args)
    judge = Judge(args.judge, cache=args.cache or True)
    n_rows = Counter(row["image"] for row in half.choices if row["tag"] in SUGARCREPE)

    def tagged(*tags: str) -> list[dict]:
        rows = (row for row in half.choices if row["tag"] in tags)
        return [row for row in rows if n_rows[row["image"]] >= args.least_rows]

    def scores(kind, pairs, judge=judge) -> list[np.ndarray]:
        without, both = (kind(encoder, judge=j).decision_function(pairs) for j in (None, judge))
        return [without, alone(judge, pairs), both]

    def choices(rows: list[dict]) -> list[str]:
        tags = np.unique([row["tag"] for row in rows], return_inverse=True)[1]

        def mean(wins: np.ndarray, tags: np.ndarray) -> float:
            return np.mean([wins[tags == tag].mean() for tag in np.unique(tags)])

        return [
            cell(mean, s[::2] > s[1::2], tags) for s in scores(CropSegmentScorer, pairs_of(rows))
        ]

    def one_threshold(rows: list[dict]) -> list[str]:
        return [cell(auc, s[::2], s[1::2]) for s in scores(CaptionVerifier, pairs_of(rows))]

    def labelled(rows: list[dict]) -> list[str]:
        labels, pairs = np.array([row["is_true"] for row in rows]), pairs_of(rows, ["caption"])
        return [cell(roc_auc_score, labels, s) for s in scores(CaptionVerifier, pairs)]

    def weakest(rows: list[dict]) -> list[str]:
        hits = (finds_the_error(CaptionVerifier(encoder, judge=j), rows) for j in (None, judge))
        without, both = (cell(np.mean, own) for own in hits)
        return [without, "", both]

    def verdicts(habits: tuple[float, float, float], rows: list[dict]) -> list[str]:
        """Alone, a stand-in is given its best threshold, which is its leaning."""
        without, said, both = scores(CaptionVerifier, pairs_of(rows), stand_in(rows, *habits))
        labels = np.tile([True, False], len(rows))
        return [cell(np.mean, (s > 0) == labels) for s in (without, said - habits[2], both)]

    sugarcrepe = tagged(*SUGARCREPE)
    signs = [
        dict(zip(("image", "caption", "negative_caption"), s, strict=True)) for s in half.signs
    ]
    measures = {
        "SugarCrepe, mean of the seven choices": (choices, sugarcrepe),
        "SugarCrepe, AUC": (one_threshold, sugarcrepe),
        **{
            f"choice: `{tag}`": (choices, tagged(tag))
            for tag in ("replace_rel", "swap_obj", "count", "left_right", "above_below", "negation")
        },
        "entailment, AUC": (labelled, half.entailment),
        "paragraphs, AUC": (one_threshold, tagged("paragraph")),
        "paragraphs: the weakest claim holds a changed word": (weakest, tagged("paragraph")),
        "rendered signs, AUC": (one_threshold, signs),
        **{
            f"stand-in, {name}: verdicts right": (partial(verdicts, habits), sugarcrepe)
            for name, habits in STAND_INS.items()
        },
    }
    print_row("measure", "n", "no judge", "the judge alone", "with the judge", header=True)
    for name, (measure, rows) in measures.items():
        if name.startswith(tuple(args.only or [""])):
            print_row(name, len(rows), *measure(rows))


if __name__ == "__main__":
    main()
