"""The unfitted CaptionVerifier on real photographs, beside the plain model and a caption's length.

It reports the test half, on which nothing was tuned, unless --tuning is given.
"""

import numpy as np
from _common import describe_machine, make_encoder, make_parser, print_row
from _halves import SUGARCREPE, Half, changed_words, overlaps
from scipy.stats import bootstrap
from sklearn.metrics import roc_auc_score

from structscore import CaptionVerifier, CropSegmentScorer, GlobalScorer, make_pairs


def pairs_of(rows: list[dict], sides=("caption", "negative_caption")):
    return make_pairs(
        [r["image"] for r in rows for _ in sides], [r[s] for r in rows for s in sides]
    )


def auc(true: np.ndarray, false: np.ndarray) -> float:
    return roc_auc_score(np.arange(2 * len(true)) < len(true), np.r_[true, false])


def preferred(true: np.ndarray, false: np.ndarray) -> float:
    return np.mean(true > false)


def calibration_error(true: np.ndarray, false: np.ndarray) -> float:
    """Over ten bins of equal width, with two true captions for each false one."""
    chances, labels = np.r_[true, true, false], np.arange(3 * len(true)) < 2 * len(true)
    gaps = np.bincount((chances * 10).astype(int).clip(max=9), chances - labels)
    return np.abs(gaps).sum() / len(chances)


def cell(statistic, *samples, digits: int = 1) -> str:
    options = {"paired": True, "vectorized": False, "n_resamples": 500, "method": "percentile"}
    low, high = bootstrap(samples, statistic, rng=0, **options).confidence_interval
    value, low, high = (f"{100 * v:.{digits}f}" for v in (statistic(*samples), low, high))
    return f"{value} ({low} to {high})"


def finds_the_error(verifier, rows: list[dict]) -> np.ndarray:
    """Tell, for each false caption, whether its least likely claim holds a changed word."""
    claims = verifier.claims(pairs_of(rows, ["negative_caption"])).dropna()
    is_hit = np.zeros(len(rows), dtype=bool)
    for claim in claims.loc[claims.groupby("row")["probability"].idxmin()].itertuples():
        changed = changed_words(rows[claim.row]["negative_caption"], rows[claim.row]["caption"])
        is_hit[claim.row] = overlaps((claim.start, claim.end), changed)
    return is_hit


def main() -> None:
    parser = make_parser(__doc__, every=True)
    parser.add_argument("--tuning", action="store_true", help="report the tuning half")
    parser.add_argument("--brief", action="store_true", help="only SugarCrepe and presence")
    args = parser.parse_args()
    half, encoder = Half(args.data, not args.tuning, args.every), make_encoder(args)
    verifier = CaptionVerifier(encoder)

    def shuffled(pairs):
        images = np.random.default_rng(0).permutation(pairs["image"].unique())
        others = pairs["image"].map(dict(zip(images, np.roll(images, 1), strict=True)))
        return verifier.decision_function(pairs.assign(image=others))

    judges = {
        "Shorter caption": lambda pairs: -pairs["text"].str.split().str.len().to_numpy(),
        "Images shuffled": shuffled,
        "`GlobalScorer`": GlobalScorer(encoder).decision_function,
        "`CropSegmentScorer`": CropSegmentScorer(encoder).decision_function,
        "`CaptionVerifier`": lambda pairs: verifier.predict_proba(pairs)[:, 1],
    }

    def tagged(*tags: str) -> list[dict]:
        return [row for row in half.choices if row["tag"] in tags]

    print(describe_machine(encoder), end="\n\n")
    print_row("AUC", "n", *judges, header=True)
    sets = {"SugarCrepe": tagged(*SUGARCREPE), "paragraphs": tagged("paragraph")}
    sets["position and negation"] = tagged("left_right", "above_below", "negation")
    sets['"There is a X"'] = half.presence
    if args.brief:
        sets = {name: sets[name] for name in ("SugarCrepe", '"There is a X"')}
    found = {}
    for name, rows in sets.items():
        scores = [judge(pairs_of(rows)).reshape(-1, 2).T for judge in judges.values()]
        found[name] = scores[-1]
        print_row(name, len(rows), *(cell(auc, *s) for s in scores))
    if args.brief:
        return
    labels = np.array([row["is_true"] for row in half.entailment])
    scores = [judge(pairs_of(half.entailment, ["caption"])) for judge in judges.values()]
    print_row("entailment", len(labels), *(cell(roc_auc_score, labels, s) for s in scores))

    print()
    print_row("`CaptionVerifier`", "n", "Percent", header=True)
    crepe = found["SugarCrepe"]
    print_row("SugarCrepe: calibration error", crepe.shape[1], cell(calibration_error, *crepe))
    shares = {
        "SugarCrepe: false captions rejected": crepe[1] < 0.5,
        "SugarCrepe: true captions rejected": crepe[0] < 0.5,
        "true paragraphs rejected": found["paragraphs"][0] < 0.5,
        '"There is a X": true ones rejected': found['"There is a X"'][0] < 0.5,
        '"There is a X": false ones rejected': found['"There is a X"'][1] < 0.5,
        "COCO: true captions rejected": ~verifier.predict(pairs_of(half.captions, ["caption"])),
    }
    rows = tagged("add_obj", "replace_obj", "replace_att")
    shares["the weakest claim holds a changed word"] = finds_the_error(verifier, rows)
    captions = [caption for [caption] in half.flickr_captions(1)]
    true, other = (
        judges["`CaptionVerifier`"](make_pairs(half.flickr, t)) for t in (captions, captions[::-1])
    )
    is_long = np.array([len(caption.split()) > 12 for caption in captions])
    shares["Flickr8k: true captions rejected"] = true < 0.5
    shares["Flickr8k: another photograph's captions rejected"] = other < 0.5
    shares["Flickr8k: true captions of over 12 words rejected"] = true[is_long] < 0.5
    for name, values in shares.items():
        print_row(name, len(values), cell(np.mean, values))

    # True pairs of the tuning half.
    fitted = CaptionVerifier(encoder).fit(
        pairs_of(Half(args.data, False, 2).captions[::5][:300], ["caption"])
    )
    own = fitted.decision_function(pairs_of(sets["SugarCrepe"])).reshape(-1, 2).T
    lost = cell(lambda a, b, c, d: auc(a, b) - auc(c, d), *crepe, *own)
    print_row("SugarCrepe: AUC lost by `fit(pairs)` on 300 true pairs", crepe.shape[1], lost)


if __name__ == "__main__":
    main()
