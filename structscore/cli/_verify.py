"""``structscore verify``."""

from __future__ import annotations

import heapq
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.exceptions import NotFittedError

from ..datasets import load_pairs
from ..inspection._api import Verdict, verdict_page
from ..samples import make_pairs
from ..scoring import CaptionVerifier
from ._inputs import check_writable, make_encoder, make_segmenter
from ._output import say
from ._streaming import print_results

_MOST_REPORTED = 200
_READING = ("images", "image_column", "text_column", "encoding", "on_error")
_WEAKEST = {"text": "weakest", "kind": "weakest_kind", "probability": "weakest_probability"}


def verify(args: Namespace) -> None:
    check_writable(args.report)
    if not 0 <= args.threshold <= 1:
        raise ValueError(f"--threshold must be a probability, from 0 to 1; got {args.threshold}.")
    segmenter = make_segmenter(args)
    verifier = CaptionVerifier(make_encoder(args), regions=args.regions, detector=args.detector)
    if args.fit:
        true_pairs = load_pairs(args.fit, **{name: getattr(args, name) for name in _READING})
        verifier.fit(segmenter.transform(make_pairs(*true_pairs)))
    worst: list[tuple[float, int, Verdict]] = []
    counts = {"total": 0, "rejected": 0}

    def judge(pairs: pd.DataFrame) -> pd.DataFrame:
        parsed = segmenter.transform(pairs)
        chances, claims = verifier.predict_proba(parsed)[:, 1], verifier.claims(parsed)
        claims = claims.set_index("row")
        # A caption that claims nothing passes any threshold.
        is_true = (chances >= args.threshold) | ~pairs.index.isin(claims.index)
        for row, (place, image, text) in enumerate(pairs[["place", "image", "text"]].to_numpy()):
            counts["total"] += 1
            counts["rejected"] += int(not is_true[row])
            if args.report:
                verdict = Verdict(place, image, text, chances[row], claims[claims.index == row])
                push: Any = heapq.heappush if len(worst) < _MOST_REPORTED else heapq.heappushpop
                push(worst, (-chances[row], -counts["total"], verdict))
        claims = claims.round({"probability": 4})
        if args.claims:
            return claims.rename(columns={"text": "claim"})
        weakest = claims.sort_values("probability", kind="stable").groupby(level=0).head(1)
        verdicts = {"is_true": is_true, "probability": chances.round(4)}
        return pd.DataFrame(verdicts).join(weakest[list(_WEAKEST)].rename(columns=_WEAKEST))

    try:
        print_results(args, judge)
    except NotFittedError:
        raise ValueError(
            "There are no weights for this model and these regions. Name a caption file of a few "
            "hundred true pairs with --fit."
        ) from None
    finally:
        # An interrupted run keeps its page too.
        if worst:
            shown = [verdict for *_, verdict in sorted(worst, reverse=True)]
            page = verdict_page(shown, counts["total"], counts["rejected"], args.threshold)
            Path(args.report).write_text(page, encoding="utf-8")
    say("note", "{rejected:,} of {total:,} captions are below the threshold.".format(**counts))
