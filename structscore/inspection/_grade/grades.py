"""What ``grade`` returns."""

from __future__ import annotations

import os
from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..._wording import worded
from ...metrics import paired_test
from ...metrics._api import mean_intervals
from ...samples._api import printable
from .._checking import claims_by_row
from .._display import new_axes, write_page
from .._verdicts import STYLE, Verdict
from .page import draw_scores, page_parts, ranking_table
from .rates import ENOUGH_LABELS, UNMEASURED, Calibration, false_rate

_MOST_GROUPS = 12
_LOW_COVERAGE = 0.8
# Resampling fewer images than this gives intervals that are far too narrow.
_FEWEST_UNITS = 5


class Grades:
    """The result of `grade`. A score is a mean probability of being true, and intervals are 95%.

    Attributes
    ----------
    summary : DataFrame
        A row for each system, the highest score first. It has ``n``, ``score``, ``low`` and
        ``high``; ``false_rate``, the estimated share of false captions, with ``false_low`` and
        ``false_high``; the ``claims`` and the likely ``true_claims`` of a caption, on average;
        ``coverage``, which is ``true_claims`` as a share of the highest; ``best_of_n``, the mean of
        the best probability for each image or prompt; and ``n_labelled``.
    skills : DataFrame
        ``n``, ``score``, ``low`` and ``high`` of the claims, by system and kind.
    rows : DataFrame
        The table, with each row's ``probability``, ``claims``, ``true_claims`` and ``weakest``
        claim. A row that could not be read has no probability, and is in no figure.
    best : DataFrame
        Of ``rows``, each system's best for each image or prompt.
    claims : DataFrame
        As from `CaptionVerifier.claims`. Its ``row`` is a position in ``rows``.
    pair_by : str
        The column that the comparisons are paired by.
    """

    def __init__(
        self,
        rows: pd.DataFrame,
        claims: pd.DataFrame,
        facts: pd.DataFrame,
        names: tuple[Hashable, Hashable, Hashable],
        calibration: Calibration,
        resampling: tuple[int, Any],
    ) -> None:
        # ``facts`` has the rows that were checked, by position, under names of our own.
        self.rows, self.claims, self._facts = rows, claims, facts
        self._by, self.pair_by, self._labels = names
        self._calibration, self._resampling = calibration, resampling
        systems = facts.groupby("system", sort=False)
        best = facts.loc[facts.groupby(["system", "unit"], sort=False)["probability"].idxmax()]
        rates = {name: false_rate(own, calibration, *resampling) for name, own in systems}
        summary = self._scores(facts, ["system"])
        summary[["false_rate", "false_low", "false_high"]] = [rates[s] for s in summary.index]
        summary = summary.join(systems[["claims", "true_claims"]].mean()).assign(
            coverage=lambda table: table["true_claims"] / table["true_claims"].max(),
            best_of_n=best.groupby("system", sort=False)["probability"].mean(),
            n_labelled=systems["is_true"].count(),
        )
        self.summary = summary.sort_values("score", ascending=False, kind="stable")
        self.summary.index.name = self._by
        self.best = rows.iloc[best.index.sort_values()]

    @cached_property
    def skills(self) -> pd.DataFrame:
        checked = self.claims.dropna(subset="probability")
        claims = checked.join(self._facts[["system", "unit"]], on="row", how="inner")
        counts = claims.groupby("kind")["kind"].transform("size").to_numpy()
        return self._by_system(claims.iloc[np.argsort(-counts, kind="stable")], "kind")

    def breakdown(self, column: Hashable) -> pd.DataFrame:
        """Return ``n``, ``score``, ``low`` and ``high`` for each system and value of a column."""
        if column not in self.rows:
            raise ValueError(f"There is no column {column!r}. Choose from {list(self.rows)}.")
        cells = self.rows[column].iloc[self._facts.index].astype(object)
        groups = [
            cell if isinstance(cell, Hashable) else str(cell)
            for cell in cells.where(cells.notna(), "")
        ]
        table = self._by_system(self._facts.assign(group=groups), "group")
        return table.rename_axis([self._by, column])

    def compare(self, first: Hashable, second: Hashable) -> pd.Series:
        """Compare two systems on the images or prompts that both have, each counting once.

        Returns
        -------
        Series
            ``difference`` is the first's score less the second's, ``low`` and ``high`` are its
            interval, and ``n`` counts the images or prompts. ``clear`` is true if the interval
            excludes 0 and a sign-flip test's ``p_value`` is under 0.05. ``verdict`` is a sentence.
        """
        shared = self._shared(first, second)
        if not len(shared):
            raise ValueError(
                f"{first!r} and {second!r} have no {self._unit} in common. Give them the same "
                f"ones, or name the column that pairs their rows with {worded('pair_by')}."
            )
        test = paired_test(*shared.T, random_state=self._resampling[1])
        is_clear = bool(test.p_value < 0.05 and (test.low > 0 or test.high < 0))
        figures = (
            f"the difference is {test.difference:+.3f} ({test.low:+.3f} to {test.high:+.3f}), "
            f"over {len(shared):,} {self._unit}{'s' * (len(shared) > 1)}."
        )
        direction = "higher" if test.difference > 0 else "lower"
        if is_clear:
            verdict = f"{first} scores {direction} than {second}: {figures}"
        else:
            verdict = f"The data cannot tell {first} from {second}: {figures}"
        more = {"n": len(shared), "clear": is_clear, "verdict": verdict}
        return pd.Series(dict(test) | more, name=f"{first} - {second}")

    def findings(self) -> list[str]:
        """Say in sentences which systems differ, and what the ranking hides."""
        table, found = self.summary, []
        fullest = table["true_claims"].idxmax()
        # Image generators are all given the same claims.
        for name in table.index[(table["coverage"] < _LOW_COVERAGE) & (self._unit != "prompt")]:
            own, other = table.loc[name], table.loc[fullest]
            if own["score"] >= other["score"]:
                found.append(
                    f"{name} says little, which helps its score: {own['claims']:.1f} claims a "
                    f"caption, where {fullest} makes {other['claims']:.1f}. Its coverage is "
                    f"{own['coverage']:.0%}."
                )
        systems = list(table.index)
        for pair in [*pairwise(systems), *((systems[0], other) for other in systems[2:])]:
            if len(self._shared(*pair)):
                found.append(self.compare(*pair)["verdict"])
            else:
                found.append(f"{pair[0]} and {pair[1]} have no {self._unit} in common to compare.")
        if n_unread := len(self.rows) - len(self._facts):
            found.append(f"{n_unread:,} row(s) could not be read, and are in no figure.")
        if (table["n_labelled"] < ENOUGH_LABELS).any():
            basis = "rests on the verifier's errors on short captions of photographs"
            if self._calibration is UNMEASURED:
                basis = "is rough, since this verifier's errors have not been measured"
            found.append(
                f"The share of false captions {basis}. To measure it on your own data, label "
                "50 rows of each system, drawn at random."
            )
        return found

    def plot(self, column: Hashable = None, ax: Any = None) -> Any:
        """Draw each system's score with its interval, overall and for each kind of claim.

        Parameters
        ----------
        column : str, optional
            A column whose values take the place of the kinds.
        ax : matplotlib Axes, optional

        Returns
        -------
        matplotlib Axes
        """
        parts = self.skills if column is None else self.breakdown(column)
        return draw_scores(new_axes() if ax is None else ax, self.summary, parts)

    def to_html(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        breakdown: Sequence[Hashable] | None = None,
        n_examples: int = 6,
    ) -> str:
        """Return one self-contained page, and write it to ``path`` if that is given.

        Parameters
        ----------
        path : path, optional
        breakdown : list of str, optional
            The columns to give scores for. By default, those with 2 to 12 values that the systems
            share.
        n_examples : int, default=6
            How many of each system's worst rows are shown.
        """
        columns = [breakdown] if isinstance(breakdown, str) else breakdown
        columns = list(filter(self._is_grouping, self.rows)) if columns is None else columns
        lowest = self._facts.sort_values("probability", kind="stable")
        lowest = lowest.groupby("system", sort=False).head(n_examples)
        claims = claims_by_row(self.claims[self.claims["row"].isin(lowest.index)], len(self.rows))
        worst: dict[Hashable, list[Verdict]] = {name: [] for name in self.summary.index}
        for row, name, chance in lowest[["system", "probability"]].itertuples(name=None):
            image, text = self.rows["image"].iloc[row], str(self.rows["text"].iloc[row])
            file = f": {Path(image).name}" if isinstance(image, (str, os.PathLike)) else ""
            place = f"Row {self.rows.index[row]}{file}"
            worst[name].append(Verdict(place, image, text, chance, claims[row]))
        tables = {"kind of claim": self.skills} | {str(c): self.breakdown(c) for c in columns}
        parts = page_parts(self.summary, self.findings(), tables, worst, self._unit)
        return write_page(path, "Grades", STYLE, parts)

    def __repr__(self) -> str:
        ranking = ranking_table(self.summary).rename(printable).rename_axis(printable(self._by))
        return ranking.reset_index(allow_duplicates=True).to_string(index=False)

    @property
    def _unit(self) -> str:
        return "prompt" if self.pair_by == "text" else str(self.pair_by)

    def _shared(self, first: Hashable, second: Hashable) -> np.ndarray:
        """Return the two systems' mean probabilities for each unit that both have, as columns."""
        means = []
        for name in (first, second):
            if name not in self.summary.index:
                raise ValueError(
                    f"There is no system {name!r}. Choose from {list(self.summary.index)}."
                )
            own = self._facts[self._facts["system"] == name]
            means.append(own.groupby("unit")["probability"].mean())
        return pd.concat(means, axis=1, join="inner").to_numpy()

    def _is_grouping(self, column: Hashable) -> bool:
        if column in ("image", "text", *self._facts, "weakest", self._by, self._labels):
            return False
        cells = self.rows[column].iloc[self._facts.index].map(str)
        counts = cells.groupby(self._facts["system"].to_numpy(), sort=False).nunique()
        return counts.min() > 1 and cells.nunique() <= min(
            _MOST_GROUPS, len(cells) / len(counts) / 2
        )

    def _by_system(self, table: pd.DataFrame, column: str) -> pd.DataFrame:
        scores = self._scores(table, ["system", column]).rename_axis([self._by, column])
        ranks = self.summary.index.get_indexer(scores.index.get_level_values(0))
        groups = pd.factorize(scores.index.get_level_values(1))[0]
        return scores.iloc[np.lexsort((groups, ranks))]

    def _scores(self, table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
        """Return each group's mean probability, with an interval from resampling whole units."""
        groups = table.groupby(keys, sort=False)
        scores = groups["probability"].agg(n="size", score="mean")
        cells = table["probability"], groups.ngroup().to_numpy(), table["unit"]
        low, high = mean_intervals(*cells, 0.95, *self._resampling) if len(table) else (0.0, 1.0)
        is_few = groups["unit"].nunique() < _FEWEST_UNITS
        return scores.assign(low=np.where(is_few, 0.0, low), high=np.where(is_few, 1.0, high))
