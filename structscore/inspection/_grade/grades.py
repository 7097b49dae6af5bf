"""What ``grade`` returns."""

from __future__ import annotations

import os
from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import pairwise
from math import comb
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..._wording import worded
from ...metrics._api import difference_interval, mean_intervals
from ...samples._api import printable
from .._cards import claims_by_row, describe_verdict, make_cards
from .._display import new_axes, write_page
from .page import breakdown_section, draw_scores, ranking_table
from .rates import upgrade
from .scores import distinct_claims, with_scores

_MOST_GROUPS = 12
_LOW_COVERAGE = 0.8


class Grades:
    """The result of `grade`. All intervals are 95% confidence intervals.

    Attributes
    ----------
    summary : DataFrame
        A row for each system, the highest score first, with the columns:

        - ``n``: the number of rows.
        - ``score``, ``low``, ``high``: how much a text says truly, from 0 to 1, and its interval.
          A claim raises the score if its probability is above 2/3, and otherwise lowers it. For
          image generators, and for a single system, the score equals ``precision``.
        - ``precision``: the mean probability of a text's distinct claims. A text without a checked
          claim counts as one claim.
        - ``coverage``: ``true_claims`` as a share of the highest among the systems.
        - ``claims``, ``true_claims``: the mean number of distinct claims in a text, and the mean
          sum of their probabilities.
        - ``probability``: the mean probability that a whole text is true.
        - ``best_of_n``: the mean of the highest such probability for each image or prompt.
        - ``false_rate``, ``false_low``, ``false_high``: the share of the labelled rows that are
          false, and its interval. They are NaN for a system without labels.
        - ``n_labelled``: the number of labelled rows.
    skills : DataFrame
        By system and kind of claim: the number ``n`` of distinct claims, their mean probability
        as ``score``, and its interval from ``low`` to ``high``.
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
        table: pd.DataFrame,
        rows: pd.DataFrame,
        claims: pd.DataFrame,
        checked: pd.DataFrame,
        by: Hashable,
        pair_by: Hashable,
        labels: Hashable,
        resampling: tuple[int, Any],
    ) -> None:
        # ``checked`` has the rows that could be read, by position, with fixed column names.
        self._table, self.rows, self.claims, self._resampling = table, rows, claims, resampling
        self._by, self.pair_by, self._labels = by, pair_by, labels
        self._checked = checked = with_scores(checked, self.pair_by == "text")
        systems = checked.groupby("system", sort=False)
        best = checked.loc[checked.groupby(["system", "unit"], sort=False)["probability"].idxmax()]
        means = systems[["precision", "claims", "true_claims", "probability"]].mean()
        means.insert(1, "coverage", means["true_claims"] / means["true_claims"].max())
        labelled = checked.assign(score=1 - checked["is_true"]).dropna(subset="score")
        rates = self._scores(labelled, ["system"]).reindex(means.index)
        summary = self._scores(checked, ["system"]).assign(
            **means,
            best_of_n=best.groupby("system", sort=False)["probability"].mean(),
            false_rate=rates["score"],
            false_low=rates["low"],
            false_high=rates["high"],
            n_labelled=systems["is_true"].count(),
        )
        self.summary = summary.sort_values("score", ascending=False, kind="stable")
        self.summary.index.name = self._by
        self.best = rows.iloc[best.index.sort_values()]

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(Grades(*upgrade(state))) if "_calibration" in state else state)

    @cached_property
    def skills(self) -> pd.DataFrame:
        """The mean probability of each system's claims of each kind, with its interval."""
        claims = distinct_claims(self.claims).sort_index().rename(columns={"probability": "score"})
        claims = claims.join(self._checked[["system", "unit"]], on="row", how="inner")
        counts = claims.groupby("kind")["kind"].transform("size").to_numpy()
        return self._by_system(claims.iloc[np.argsort(-counts, kind="stable")], "kind")

    def breakdown(self, column: Hashable) -> pd.DataFrame:
        """Give each system's score for each value of a column.

        Parameters
        ----------
        column : str
            It is looked up in the table that was graded, and then in ``rows``.

        Returns
        -------
        DataFrame
            Indexed by system and value, with the columns ``n``, ``score``, ``low`` and ``high``.
        """
        source = self._table if column in self._table else self.rows
        if column not in source:
            raise ValueError(f"There is no column {column!r}. Choose from {list(self.rows)}.")
        cells = source[column].iloc[self._checked.index].astype(object)
        groups = [
            cell if isinstance(cell, Hashable) else str(cell)
            for cell in cells.where(cells.notna(), "")
        ]
        table = self._by_system(self._checked.assign(group=groups), "group")
        return table.rename_axis([self._by, column])

    def compare(self, first: Hashable, second: Hashable) -> pd.Series:
        """Compare two systems on the images or prompts that both have, each counting once.

        The result allows for the number of pairs among all the graded systems, by Bonferroni's
        correction. So the chance that any two equal systems are called different is at most 5%.

        Parameters
        ----------
        first, second : str
            The names of two systems, as in the index of ``summary``.

        Returns
        -------
        Series
            ``difference`` is the first's score minus the second's, ``low`` and ``high`` are its
            interval, and ``n`` counts the images or prompts. ``clear`` is true if the interval
            excludes 0, which is when ``p_value`` is under 0.05. ``verdict`` is a sentence.
        """
        comparison = self._compare(first, second)
        if not comparison["n"]:
            raise ValueError(
                f"{first!r} and {second!r} have no {self._unit} in common. Give them the same "
                f"ones, or name the column that pairs their rows with {worded('pair_by')}."
            )
        return pd.Series(comparison, name=f"{first} - {second}")

    def findings(self) -> list[str]:
        """Say in sentences which systems differ, and which are precise because they say little.

        Returns
        -------
        list of str
            Each system is compared with the next in the ranking, and with the best.
        """
        table, systems = self.summary, list(self.summary.index)
        pairs = [*pairwise(systems), *((systems[0], other) for other in systems[2:])]
        found = [self._compare(*pair)["verdict"] for pair in pairs]
        fullest = table.loc[table["true_claims"].idxmax()]
        is_terse = (table["coverage"] < _LOW_COVERAGE) & (self._unit != "prompt")
        found += [
            f"{own.Index} says little, which helps its precision: {own.claims:.1f} claims a "
            f"caption, where {fullest.name} makes {fullest['claims']:.1f}. Its coverage is "
            f"{own.coverage:.0%}."
            for own in table[is_terse & (table["precision"] >= fullest["precision"])].itertuples()
        ]
        if n_unread := len(self.rows) - len(self._checked):
            found.append(f"{n_unread:,} row(s) could not be read, and are in no figure.")
        return found

    def plot(self, column: Hashable = None, ax: Any = None) -> Any:
        """Draw each system's score, and its precision for each kind of claim, with intervals.

        Parameters
        ----------
        column : str, optional
            A column whose values take the place of the kinds.
        ax : matplotlib Axes, optional
            By default, a new figure.

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.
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
            Where to write the page, in UTF-8.
        breakdown : list of str, optional
            The columns to give scores for. By default, those with 2 to 12 values that the systems
            share.
        n_examples : int, default=6
            How many of each system's worst rows are shown.

        Returns
        -------
        str
            The page.
        """
        columns = [breakdown] if isinstance(breakdown, str) else breakdown
        columns = list(filter(self._is_grouping, self._table)) if columns is None else columns
        lowest = self._checked.sort_values("probability", kind="stable")
        lowest = lowest.groupby("system", sort=False).head(n_examples)
        claims = claims_by_row(self.claims[self.claims["row"].isin(lowest.index)], len(self.rows))
        worst: dict[Hashable, list[Any]] = {name: [] for name in self.summary.index}
        for row, name, probability in lowest[["system", "probability"]].itertuples(name=None):
            image, text = self.rows["image"].iloc[row], str(self.rows["text"].iloc[row])
            file = f": {Path(image).name}" if isinstance(image, (str, os.PathLike)) else ""
            pair = {"place": f"Row {self.rows.index[row]}{file}", "image": image, "caption": text}
            worst[name].append(pair | describe_verdict(text, probability, claims[row]))
        tables = {"kind of claim": self.skills} | {str(c): self.breakdown(c) for c in columns}
        return write_page(
            path,
            "grade.html",
            ranking=ranking_table(self.summary),
            findings=self.findings(),
            unit=self._unit,
            breakdowns=[breakdown_section(title, self.summary, t) for title, t in tables.items()],
            worst={name: make_cards(examples) for name, examples in worst.items()},
        )

    def __repr__(self) -> str:
        ranking = ranking_table(self.summary).rename(printable).rename_axis(printable(self._by))
        return ranking.reset_index(allow_duplicates=True).to_string(index=False)

    @property
    def _unit(self) -> str:
        return "prompt" if self.pair_by == "text" else str(self.pair_by)

    @cached_property
    def _unit_scores(self) -> dict[Hashable, tuple[np.ndarray, np.ndarray]]:
        """Each system's units, with its mean score for each."""
        means = self._checked.groupby(["system", "unit"], sort=False)["score"].mean().reset_index()
        units, scores = means["unit"].to_numpy(), means["score"].to_numpy()
        positions = means.groupby("system", sort=False).indices
        return {name: (units[own], scores[own]) for name, own in positions.items()}

    def _compare(self, first: Hashable, second: Hashable) -> dict[str, Any]:
        for name in (first, second):
            if name not in self._unit_scores:
                raise ValueError(
                    f"There is no system {name!r}. Choose from {list(self.summary.index)}."
                )
        (units, ours), (others, theirs) = self._unit_scores[first], self._unit_scores[second]
        _, own, other = np.intersect1d(units, others, return_indices=True)
        if not (n := len(own)):
            verdict = f"{first} and {second} have no {self._unit} in common to compare."
            return {"n": 0, "verdict": verdict}
        differences, n_pairs = ours[own] - theirs[other], max(1, comb(len(self.summary), 2))
        low, high, p_value = difference_interval(differences, 1 - 0.05 / n_pairs, limit=1)
        difference, is_clear = float(differences.mean()), low > 0 or high < 0
        verdict = f"The data cannot tell {first} from {second}"
        if is_clear:
            verdict = f"{first} scores {'higher' if difference > 0 else 'lower'} than {second}"
        return {
            "difference": difference,
            "low": low,
            "high": high,
            "p_value": min(1.0, p_value * n_pairs),
            "n": n,
            "clear": is_clear,
            "verdict": f"{verdict}: the difference is {difference:+.3f} ({low:+.3f} to "
            f"{high:+.3f}), over {n:,} {self._unit}{'s' * (n > 1)}.",
        }

    def _is_grouping(self, column: Hashable) -> bool:
        if column in ("image", "text", self._by, self._labels):
            return False
        cells = self._table[column].iloc[self._checked.index].map(str)
        counts = cells.groupby(self._checked["system"].to_numpy(), sort=False).nunique()
        return counts.min() > 1 and cells.nunique() <= min(
            _MOST_GROUPS, len(cells) / len(counts) / 2
        )

    def _by_system(self, table: pd.DataFrame, column: str) -> pd.DataFrame:
        scores = self._scores(table, ["system", column]).rename_axis([self._by, column])
        ranks = self.summary.index.get_indexer(scores.index.get_level_values(0))
        groups = pd.factorize(scores.index.get_level_values(1))[0]
        return scores.iloc[np.lexsort((groups, ranks))]

    def _scores(self, table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
        """Return each group's mean ``score``, with an interval from resampling whole units."""
        groups = table.groupby(keys, sort=False)
        cells = table["score"], groups.ngroup().to_numpy(), table["unit"]
        low, high = mean_intervals(*cells, 0.95, *self._resampling) if len(table) else (0.0, 1.0)
        return groups["score"].agg(n="size", score="mean").assign(low=low, high=high)
