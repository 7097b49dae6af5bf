"""``structscore verify``."""

from __future__ import annotations

import heapq
from argparse import Namespace
from array import array
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ..inspection._api import Verdict, check_pairs, claims_by_row, unchecked_spans, verdict_page
from ._inputs import make_verifier
from ._output import say
from ._streaming import Pair, pair_table, write_results

_MOST_REPORTED = 200
_STATES = ["doubtful", "likely", "unchecked"]


def verify(args: Namespace) -> None:
    if not 0 <= args.threshold <= 1:
        raise ValueError(f"--threshold must be a probability, from 0 to 1; got {args.threshold}.")
    if not args.fit and (args.labels or args.pos_label is not None):
        raise ValueError("--labels and --pos-label are for the file of --fit. Name one.")
    verifier, tally = make_verifier(args), _Tally()

    def results(chunk: list[Pair]) -> tuple[pd.DataFrame, Any]:
        log_odds, claims = check_pairs(verifier, pair_table(chunk))
        chances, checked = expit(log_odds), claims_by_row(claims, len(chunk))
        each = claims["probability"]
        states = np.select([each < 0.5, each >= 0.5], _STATES[:2], _STATES[2])
        kinds = Counter(f"{k} {state}" for k, state in zip(claims["kind"], states, strict=True))
        note = {"probabilities": chances.tolist(), "kinds": kinds}
        tally.add(chunk, note, checked)
        if args.claims:
            rows = claims.set_index("row").rename(columns={"text": "claim"})
        else:
            rows = pd.DataFrame(map(_details, chunk, checked), dtype=object)
            rows.insert(0, "is_true", chances >= args.threshold)
            rows.insert(1, "probability", chances)
        return rows.astype({"probability": float}).round({"probability": 4}), note

    try:
        write_results(args, verifier, results, tally.add)
    finally:
        # An interrupted run keeps its page too.
        if args.report and tally.probabilities:
            Path(args.report).write_text(tally.page(verifier, args.threshold), encoding="utf-8")
    rejected = sum(probability < args.threshold for probability in tally.probabilities)
    say("note", f"{rejected:,} of {len(tally.probabilities):,} captions are below the threshold.")


def _details(pair: Pair, claims: list[Any]) -> dict[str, Any]:
    spans = unchecked_spans(pair.caption, claims)
    return {
        "weakest": claims[0].text if claims else None,
        "weakest_kind": claims[0].kind if claims else None,
        "weakest_probability": round(claims[0].probability, 4) if claims else None,
        "unchecked": "; ".join(pair.caption[start:end] for start, end in spans),
    }


class _Tally:
    """What the report says of all the pairs, with those that an earlier run finished."""

    def __init__(self) -> None:
        self.probabilities = array("d")
        self._kinds: Counter[str] = Counter()
        self._worst: list[tuple[float, int, Pair, list[Any] | None]] = []

    def add(self, chunk: list[Pair], note: Any, claims: list[list[Any]] | None = None) -> None:
        self._kinds.update(note["kinds"])
        for row, (pair, chance) in enumerate(zip(chunk, note["probabilities"], strict=True)):
            self.probabilities.append(chance)
            push: Any = heapq.heappush if len(self._worst) < _MOST_REPORTED else heapq.heappushpop
            push(self._worst, (-chance, -len(self.probabilities), pair, claims and claims[row]))

    def page(self, verifier: Any, threshold: float) -> str:
        worst = []
        for negated, _, pair, claims in sorted(self._worst, reverse=True):
            if claims is None:
                [claims] = claims_by_row(check_pairs(verifier, pair_table([pair]))[1], 1)
            place = f"{pair.where}: {pair.name}"
            worst.append(Verdict(place, pair.image, pair.caption, -negated, claims))
        kinds = pd.Index(sorted({key.split()[0] for key in self._kinds}), name="claims")
        counts = [[self._kinds[f"{kind} {state}"] for state in _STATES] for kind in kinds]
        table = pd.DataFrame(counts, kinds, _STATES)
        return verdict_page(worst, np.array(self.probabilities), table, threshold)
