"""Measure the verifier's errors on the tuning half, for `grade` to correct its false rate by.

It fits the log likelihood ratio of SugarCrepe's true to its false captions, as a line in the
verifier's log odds, and sees how far other kinds of caption stray from that line. Run it again
whenever the verifier's weights change.
"""

import json
from pathlib import Path

import numpy as np
from _common import make_encoder, make_parser, write_json
from _halves import SUGARCREPE, Half
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import median_abs_deviation
from sklearn.linear_model import LogisticRegression

from structscore import CaptionVerifier, Judge
from structscore.inspection._grade import rates


def main() -> None:
    parser = make_parser(__doc__, every=True)
    parser.add_argument("--judge", help="measure the verifier with this judge")
    args = parser.parse_args()
    judge = args.judge and Judge(args.judge, cache=args.cache or True)
    verifier = CaptionVerifier(make_encoder(args), judge=judge)
    rows = sorted(Half(args.data, False, args.every).choices, key=lambda row: row["image"])
    pairs = [(row["image"], row[side]) for row in rows for side in ("caption", "negative_caption")]
    log_odds, is_true = verifier.decision_function(pairs), np.tile([True, False], len(rows))
    tags = np.repeat([row["tag"] for row in rows], 2)
    is_natural = np.isin(tags, SUGARCREPE)
    line = LogisticRegression(C=1e6).fit(log_odds[is_natural, None], is_true[is_natural])
    slope, shift = line.coef_.item(), line.intercept_.item()

    # Each kind of caption wants a shift of its own, and nobody knows which kind a system writes.
    shifts = {
        str(tag): brentq(lambda b, z: expit(slope * z + b).mean() - 0.5, -9, 9, (log_odds[own],))
        for tag in np.unique(tags)
        for own in [tags == tag]
    }
    spread = median_abs_deviation(list(shifts.values()), scale="normal")
    found = rates.Calibration(*np.round([slope, shift, spread], 4).tolist())
    path = Path(rates.__file__).with_name("error_rates.json")
    write_json(path, json.loads(path.read_bytes()) | {rates.describe(verifier): found._asdict()})
    print(found, {tag: round(own, 2) for tag, own in shifts.items()}, sep="\n")


if __name__ == "__main__":
    main()
