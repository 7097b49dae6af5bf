"""``structscore verify`` and ``structscore clean``, whose reports cover a run that was resumed."""

import os
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import pandas as pd
from scipy.special import expit

from ..datasets._api import Pair
from ..inspection._api import claims_by_row, describe_verdict, make_cards, write_page
from ..samples._api import check_pairs, final_step
from ..scoring._api import clean_captions
from ._inputs import make_verifier, pair_table
from ._output import say, to_builtin
from ._streaming import write_results

MOST_REPORTED = 200

# A chunk's rows of output, its counts for the report, and its examples by position. The report
# shows the examples of the lowest ``rank``.
Checked = tuple[pd.DataFrame, dict[str, Counter[str]], dict[int, dict[str, Any]]]


def verify(args: Namespace) -> None:
    counts = _run(args, _verify_chunk, "caption")
    say("note", f"{counts['rejected']:,} of {counts.total():,} captions are below the threshold.")


def clean(args: Namespace) -> None:
    # Under the name "caption", the old text could be taken for the cleaned one.
    counts = _run(args, _clean_chunk, "original")
    changes = f"{counts['shortened']:,} were shortened, {counts['emptied']:,} emptied"
    say("note", f"Of {counts.total():,} captions, {changes}.")


def _verify_chunk(verifier: Any, chunk: list[Pair], args: Namespace) -> Checked:
    if args.sentences:
        last_step, pairs = final_step(verifier, pair_table(chunk))
        log_odds, claims, sentences = last_step._check(pairs, "claims", "sentences")
    else:
        log_odds, claims = check_pairs(verifier, pair_table(chunk))
    probabilities, checked = expit(log_odds).tolist(), claims_by_row(claims, len(chunk))
    examples = {
        row: {"rank": p} | describe_verdict(chunk[row].text, p, checked[row], args.threshold)
        for row, p in enumerate(probabilities)
    }
    counts = {
        "captions": Counter("rejected" if p < args.threshold else "passed" for p in probabilities),
        "bands": Counter(str(20 * min(int(5 * p), 4)) for p in probabilities),
        "doubtful": Counter(claims["kind"][claims["probability"] < 0.5]),
        "likely": Counter(claims["kind"][claims["probability"] >= 0.5]),
        "unchecked": Counter(claims["kind"][claims["probability"].isna()]),
    }
    if args.sentences:
        rows = sentences.set_index("row").rename(columns={"text": "sentence"})
    elif args.claims:
        rows = claims.set_index("row").rename(columns={"text": "claim"})
    else:
        rows = pd.DataFrame(map(_details, chunk, checked, examples.values()), dtype=object)
        rows.insert(0, "is_true", [p >= args.threshold for p in probabilities])
    return rows.astype({"probability": float}).round({"probability": 4}), counts, examples


def _details(pair: Pair, claims: list[Any], example: dict[str, Any]) -> dict[str, Any]:
    return {
        "probability": example["probability"],
        "weakest": claims[0]["text"] if claims else None,
        "weakest_kind": claims[0]["kind"] if claims else None,
        "weakest_probability": round(claims[0]["probability"], 4) if claims else None,
        "unchecked": "; ".join(pair.text[start:end] for start, end in example["spans"]),
    }


def _clean_chunk(verifier: Any, chunk: list[Pair], args: Namespace) -> Checked:
    cleaned = clean_captions(verifier, pair_table(chunk), args.threshold)
    rows = pd.DataFrame([{"text": c.text, "removed": c.removed} for c in cleaned], dtype=object)
    states = ("emptied" if c.text is None else "shortened" if c.spans else "kept" for c in cleaned)
    examples = {
        row: {
            "rank": 0,
            "text": c.text,
            "spans": c.spans,
            "claims": to_builtin(pd.DataFrame(c.claims)),
        }
        for row, c in enumerate(cleaned)
        if c.spans
    }
    return rows, {"captions": Counter(states)}, examples


def _run(args: Namespace, check: Callable[..., Checked], caption_column: str) -> Counter[str]:
    """Write the results and then the page of ``--report``, and return the captions' counts."""
    if not 0 <= args.threshold <= 1:
        raise ValueError(f"--threshold must be a probability, from 0 to 1; got {args.threshold}.")
    if not args.fit and (args.labels or args.pos_label is not None):
        raise ValueError("--labels and --pos-label are for the file of --fit. Name one.")
    verifier = make_verifier(args)
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    shown: list[dict[str, Any]] = []

    def results(chunk: list[Pair]) -> tuple[pd.DataFrame, Any]:
        rows, counts, examples = check(verifier, chunk, args)
        # The progress file keeps only the examples that may still be shown.
        limit = shown[-1]["rank"] if len(shown) == MOST_REPORTED else float("inf")
        kept = [(row, example) for row, example in examples.items() if example["rank"] < limit]
        add(chunk, summary := {"counts": counts, "examples": kept})
        return rows, summary

    def add(chunk: list[Pair], summary: dict[str, Any]) -> None:
        for name, counts in summary["counts"].items():
            totals[name].update(counts)
        for row, example in summary["examples"]:
            pair = chunk[row]
            place = f"{pair.where}: {pair.image_name}"
            shown.append(example | {"place": place, "image": pair.image, "caption": pair.text})
        shown[:] = sorted(shown, key=lambda example: example["rank"])[:MOST_REPORTED]

    # A run that is stopped writes its partial page only where there is no page yet.
    may_write = args.report and not os.path.exists(args.report)
    try:
        write_results(args, verifier, results, add, caption_column)
        may_write = args.report
    finally:
        if may_write and totals:
            page = {"cards": list(make_cards(shown)), "counts": totals, "threshold": args.threshold}
            write_page(args.report, f"{args.command}.html", **page)
    return totals["captions"]
