"""``structscore clean``."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from typing import Any

import pandas as pd

from ..inspection._api import cut_page
from ..scoring._api import Cleaned, clean_captions
from ._checking import MOST_REPORTED, open_verifier, write_with_report
from ._inputs import Pair, pair_table
from ._output import records, say


def clean(args: Namespace) -> None:
    verifier, tally = open_verifier(args), _Tally()

    def results(chunk: list[Pair]) -> tuple[pd.DataFrame, Any]:
        cleaned = clean_captions(verifier, pair_table(chunk), args.threshold)
        tally.add(chunk, note := tally.note_of(cleaned))
        rows = [(each.text, each.removed) for each in cleaned]
        return pd.DataFrame(rows, columns=["text", "removed"], dtype=object), note

    # Under the name "caption", the old text could be taken for the cleaned one.
    write_with_report(args, verifier, results, tally, caption_column="original")
    shortened, emptied = tally.counts["shortened"], tally.counts["emptied"]
    say("note", f"Of {len(tally):,} captions, {shortened:,} were shortened, {emptied:,} emptied.")


class _Tally:
    """The counts of all the pairs, and the first cuts, with those of an earlier run."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._cuts: list[dict[str, Any]] = []

    def __len__(self) -> int:
        return self.counts.total()

    def note_of(self, cleaned: list[Cleaned]) -> dict[str, Any]:
        """Return what the report needs of a chunk, so that a later run need not check it again."""
        states = [
            "emptied" if each.text is None else "shortened" if each.spans else "unchanged"
            for each in cleaned
        ]
        changed = [(position, each) for position, each in enumerate(cleaned) if each.spans]
        cuts = [
            (position, each.text, each.spans, records(pd.DataFrame(each.claims)))
            for position, each in changed[: MOST_REPORTED - len(self._cuts)]
        ]
        return {"counts": Counter(states), "cuts": cuts}

    def add(self, chunk: list[Pair], note: Any) -> None:
        self.counts.update(note["counts"])
        for position, text, spans, claims in note["cuts"]:
            pair = chunk[position]
            source = {"place": f"{pair.where}: {pair.name}", "image": pair.image}
            cut = {"original": pair.caption, "text": text, "spans": spans, "claims": claims}
            self._cuts.append(source | cut)

    def write_page(self, path: str, verifier: Any, threshold: float) -> None:
        cut_page(path, self._cuts, self.counts, threshold)
