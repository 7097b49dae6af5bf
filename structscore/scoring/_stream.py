"""A call's pairs in chunks, which are read only shortly before they are scored."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, NamedTuple

from .._parallel import ahead, count_workers, run, share_out
from .._progress import progress
from .._wording import worded
from ..samples._api import (
    HELD_IMAGES,
    ImageError,
    Samples,
    identify_images,
    is_present,
    label_of,
    locatable,
)
from ..text import Segmenter

Failures = list[tuple[int, ImageError]]
"""The row and the error of each image that cannot be read."""


def stream(
    scorer: Any,
    comparison: Any,
    samples: Samples,
    texts: Sequence[Sequence[Any]],
    function: Callable[..., Any],
) -> Iterator[tuple[int, Any]]:
    """Yield the position of each readable item, with its result.

    ``function(comparison, items, texts)`` is called on one chunk at a time, here or in a worker.
    It gets a row of texts for each item, and returns a result for each.
    """
    scorer._begin(comparison, samples)
    if samples.has_images and scorer.on_error == "raise":
        absent = [i for i, item in enumerate(samples.items) if not is_present(item)]
        errors = identify_images([samples.items[i] for i in absent])
        check_items(samples.item_rows[absent], errors, "raise")
    chunks, failures = _make_chunks(comparison, samples, texts, scorer.n_jobs), Failures()
    tasks = ((chunk, scorer.on_error, function) for chunk in chunks)
    with closing(chunks), progress(len(samples.items), "Scoring", "image") as bar:
        for results, failed in run_tasks(scorer, comparison, _score_chunk, tasks):
            yield from results
            failures += failed
            bar.update(len(results) + len(failed))
    warn_of(failures)
    comparison.embeddings.warn_of_long_texts()


def run_tasks(
    scorer: Any, comparison: Any, function: Callable[..., Any], tasks: Iterable[Any]
) -> Iterator[Any]:
    """Yield ``function(comparison, *task)`` for each task, here or from the scorer's workers."""
    if count_workers(scorer.n_jobs) == 1:
        yield from (function(comparison, *task) for task in tasks)
        return
    outcomes: Any = run(_work, ((scorer, function, task) for task in tasks), scorer.n_jobs)
    for result, too_long in outcomes:
        if isinstance(result, ImageError):
            outcomes.throw(result)  # This stops the workers, and raises the error here.
        comparison.embeddings.too_long |= too_long
        yield result


def _work(scorer: Any, function: Callable[..., Any], task: Any) -> tuple[Any, dict[str, str]]:
    """Do one task in a worker, and return the texts that were too long with the result.

    An unreadable image's error is returned too. joblib would raise the first to arrive, which need
    not be that of the first row.
    """
    comparison = scorer._open_fitted()
    try:
        return function(comparison, *task), comparison.embeddings.too_long
    except ImageError as error:
        return error, {}


class _Chunk(NamedTuple):
    """Some items of a call.

    Attributes
    ----------
    positions, rows, items, texts : list
        Each item's position in the call, its row of ``X``, the item, and its captions.
    is_last_use : bool
        Whether none of the items occurs in a later chunk.
    by_pixels : bool or None
        How ``identify_images`` is to name the items. None for texts, and once they are read.
    """

    positions: list[int]
    rows: Iterable[int]
    items: list[Any]
    texts: list[Any]
    is_last_use: bool
    by_pixels: bool | None

    def read(self) -> _Chunk:
        """Return the chunk with a ``Picture`` or an error in the place of each image."""
        if self.by_pixels is None:
            return self
        return self._replace(items=[*identify_images(self.items, self.by_pixels)], by_pixels=None)


def _make_chunks(
    comparison: Any, samples: Samples, texts: Sequence[Sequence[Any]], n_jobs: int | None
) -> Generator[_Chunk, None, None]:
    """Cut the items and their captions into chunks.

    While the caller scores one chunk, a thread decodes and parses the next. Chunks for several
    workers are left unread, since each worker reads its own.
    """
    embeddings, items = comparison.embeddings, vars(samples).get("pictures", samples.items)
    shares = share_out(samples.scored, n_jobs, max(HELD_IMAGES, embeddings.model.image_batch))
    last_use, by_pixels = {label_of(items[i]): i for i in samples.scored}, None
    if samples.has_images and items is samples.items:
        # Pixels are hashed only for a cache that outlasts the call, or for an instance's tie.
        by_pixels = not embeddings.is_for_one_call or samples.layout == "two_by_two"

    def cut(positions: list[int]) -> _Chunk:
        # A worker has its own working folder.
        sources = [locatable(items[i]) if samples.has_images else items[i] for i in positions]
        is_last_use = max(last_use[label_of(items[i])] for i in positions) == positions[-1]
        rows, captions = samples.item_rows[positions], [texts[i] for i in positions]
        return _Chunk(positions, rows, sources, captions, is_last_use, by_pixels)

    def read(positions: list[int]) -> _Chunk:
        # The parser remembers its results. The model should not wait for the first chunk's.
        if comparison.regions and positions is not shares[0]:
            plain: Any = [text for i in positions for text in texts[i] if isinstance(text, str)]
            Segmenter()._transform_texts(plain)
        return cut(positions).read()

    is_shared = count_workers(n_jobs) > 1
    yield from map(cut, shares) if is_shared else ahead(ThreadPoolExecutor(1), read, shares, 1)


def _score_chunk(
    comparison: Any, chunk: _Chunk, on_error: str, function: Callable[..., Any]
) -> tuple[list[tuple[int, Any]], Failures]:
    """Return the position and the result of each readable item, and the errors of the others."""
    positions, rows, items, texts, comparison.embeddings.is_last_use, _ = chunk.read()
    failures = check_items(rows, items, on_error)
    kept = [k for k, item in enumerate(items) if not isinstance(item, ImageError)]
    positions, items, texts = ([column[k] for k in kept] for column in (positions, items, texts))
    results = function(comparison, items, texts) if kept else []
    return list(zip(positions, results, strict=True)), failures


def check_items(rows: Iterable[int], items: Iterable[Any], on_error: str) -> Failures:
    """Raise for the items that could not be read or, with ``on_error="nan"``, return them."""
    failures = [(row, e) for row, e in zip(rows, items, strict=True) if isinstance(e, ImageError)]
    if failures and on_error == "raise":
        advice = worded("With on_error='nan', such pairs score NaN instead")
        raise type(failures[0][1])(f"{_describe(failures, 1)} {advice}.")
    return failures


def warn_of(failures: Failures) -> None:
    """Give one warning for all the images of a call that could not be read."""
    if failures:
        notice = f"{len(failures)} image(s) cannot be read and score NaN."
        warnings.warn(f"{notice} {_describe(failures, 10)}", stacklevel=5)


def _describe(failures: Failures, most: int) -> str:
    lines = [f"Row {row} of X: {error}" for row, error in failures[:most]]
    if others := [str(row) for row, _ in failures[most:]]:
        rows = ", ".join(others[:20]) + (", ..." if len(others) > 20 else "")
        lines.append(f"{len(others)} more cannot be read, in row(s) {rows}.")
    return " ".join(lines)
