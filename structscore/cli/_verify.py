"""``structscore verify``."""

from __future__ import annotations

from argparse import Namespace
from array import array
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ..inspection._api import Verdict, claims_by_row, unchecked_spans, verdict_page
from ..samples._api import check_pairs, final_step
from ._checking import MOST_REPORTED, open_verifier, write_with_report
from ._inputs import Pair, pair_table
from ._output import say

_STATES = ["doubtful", "likely", "unchecked"]


def verify(args: Namespace) -> None:
    verifier, tally = open_verifier(args), _Tally()

    def results(chunk: list[Pair]) -> tuple[pd.DataFrame, Any]:
        log_odds, claims = check_pairs(verifier, pair_table(chunk))
        chances, checked = expit(log_odds), claims_by_row(claims, len(chunk))
        each = claims["probability"]
        states = np.select([each < 0.5, each >= 0.5], _STATES[:2], _STATES[2])
        kinds = Counter(f"{k} {state}" for k, state in zip(claims["kind"], states, strict=True))
        note = {"probabilities": chances.tolist(), "kinds": kinds}
        if args.claims == "sentences":
            last, pairs = final_step(verifier, pair_table(chunk))
            rows = last.sentences(pairs).set_index("row").rename(columns={"text": "sentence"})
        elif args.claims:
            rows = claims.set_index("row").rename(columns={"text": "claim"})
        else:
            rows = pd.DataFrame(map(_details, chunk, checked), dtype=object)
            rows.insert(0, "is_true", chances >= args.threshold)
            rows.insert(1, "probability", chances)
        tally.add(chunk, note, checked)
        return rows.astype({"probability": float}).round({"probability": 4}), note

    write_with_report(args, verifier, results, tally)
    rejected = sum(probability < args.threshold for probability in tally.probabilities)
    say("note", f"{rejected:,} of {len(tally):,} captions are below the threshold.")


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
        self._worst: list[tuple[float, Pair, list[Any] | None]] = []

    def __len__(self) -> int:
        return len(self.probabilities)

    def add(self, chunk: list[Pair], note: Any, claims: list[Any] | None = None) -> None:
        self.probabilities.extend(note["probabilities"])
        self._kinds.update(note["kinds"])
        new = zip(note["probabilities"], chunk, claims or [None] * len(chunk), strict=True)
        self._worst = sorted([*self._worst, *new], key=lambda row: row[0])[:MOST_REPORTED]

    def write_page(self, path: str, verifier: Any, threshold: float) -> None:
        # An earlier run kept no claims, so those of its worst pairs are read again.
        earlier, again = [pair for _, pair, claims in self._worst if claims is None], []
        if earlier:
            again = claims_by_row(check_pairs(verifier, pair_table(earlier))[1], len(earlier))
        worst = []
        for chance, pair, claims in self._worst:
            place, claims = f"{pair.where}: {pair.name}", again.pop(0) if claims is None else claims
            worst.append(Verdict(place, pair.image, pair.caption, chance, claims))
        kinds = pd.Index(sorted({key.split()[0] for key in self._kinds}), name="claims")
        counts = [[self._kinds[f"{kind} {state}"] for state in _STATES] for kind in kinds]
        table = pd.DataFrame(counts, kinds, _STATES)
        verdict_page(path, worst, np.array(self.probabilities), table, threshold)
