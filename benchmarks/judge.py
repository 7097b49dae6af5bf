"""What a judge adds to the unfitted scorer and verifier, beside what it does alone.

Alone, it is asked about the whole caption, a sentence at a time. It reports the test half.
"""

import numpy as np
import pandas as pd
from _common import make_encoder, make_parser, print_row
from _halves import SUGARCREPE, Half
from scipy.optimize import minimize
from sklearn.metrics import roc_auc_score
from verifier import auc, cell, finds_the_error, pairs_of

from structscore import CaptionVerifier, CropSegmentScorer, Judge
from structscore.evidence._api import open_judge, parse_captions
from structscore.evidence._questions import shows
from structscore.samples._api import identify_images


def main() -> None:
    parser = make_parser(__doc__, every=True)
    parser.add_argument("--judge", default=Judge().name_or_folder)
    parser.add_argument("--only", nargs="+", help="the starts of the rows' names")
    parser.add_argument("--fit", action="store_true", help="fit its weight on the tuning half")
    args = parser.parse_args()
    half, encoder = Half(args.data, not args.fit, args.every), make_encoder(args)
    judge = Judge(args.judge, cache=args.cache or True)
    answers = open_judge(judge)

    def alone(pairs) -> np.ndarray:
        captions = parse_captions(list(pairs["text"]), True, True)
        asked = ([shows(s.affirmed or c.affirmed) for s in c.sentences] for c in captions)
        each = zip(identify_images(list(pairs["image"])), asked, strict=True)
        return np.array([answers.ask(image, questions).min() for image, questions in each])

    if args.fit:
        rows = [row for row in half.choices if row["tag"] in SUGARCREPE]
        pairs = pd.concat([pairs_of(rows), pairs_of(half.entailment, ["caption"])])
        labels = np.array([True, False] * len(rows) + [row["is_true"] for row in half.entailment])
        own, said = CaptionVerifier(encoder).decision_function(pairs), alone(pairs).clip(-10, 10)

        def loss(values) -> float:
            """True captions weigh 1.7, as they do for the head."""
            logits = own + values[0] * (said - values[1])
            return np.average(
                np.logaddexp(0, np.where(labels, -logits, logits)), weights=1 + 0.7 * labels
            )

        print(
            "weight and neutral answer:", minimize(loss, [0.5, 0]).x.round(2), len(labels), "pairs"
        )
        return

    def scores(kind, pairs) -> list[np.ndarray]:
        without, both = (kind(encoder, judge=j).decision_function(pairs) for j in (None, judge))
        return [without, alone(pairs), both]

    def tagged(*tags: str) -> list[dict]:
        return [row for row in half.choices if row["tag"] in tags]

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

    signs = [
        dict(zip(("image", "caption", "negative_caption"), s, strict=True)) for s in half.signs
    ]
    measures = {
        "SugarCrepe, mean of the seven choices": (choices, tagged(*SUGARCREPE)),
        "SugarCrepe, AUC": (one_threshold, tagged(*SUGARCREPE)),
        **{
            f"choice: `{tag}`": (choices, tagged(tag))
            for tag in ("replace_rel", "swap_obj", "count", "left_right", "above_below", "negation")
        },
        "entailment, AUC": (labelled, half.entailment),
        "paragraphs, AUC": (one_threshold, tagged("paragraph")),
        "paragraphs: the weakest claim holds a changed word": (weakest, tagged("paragraph")),
        "rendered signs, AUC": (one_threshold, signs),
    }
    print_row("measure", "n", "no judge", "the judge alone", "with the judge", header=True)
    for name, (measure, rows) in measures.items():
        if name.startswith(tuple(args.only or [""])):
            print_row(name, len(rows), *measure(rows))


if __name__ == "__main__":
    main()
