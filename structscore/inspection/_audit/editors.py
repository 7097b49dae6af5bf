"""Reading ``edits`` into named editors, applying one to the captions, and describing it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from ...edits import CODES, ContrastiveEditor
from ...samples import make_pairs
from ...samples._api import Edited, TextStep
from .table import shortened

# The characters on each side of an example's arrow.
_EXAMPLE_LENGTH = 28


def read_edits(edits: Any) -> dict[str, Any]:
    """Return each edit's editor or function, under the name that its row will have."""
    if edits is None:
        edits = CODES
    elif isinstance(edits, str) or not isinstance(edits, Iterable):
        edits = [edits]
    if isinstance(edits, Mapping):
        named = [(str(name), _as_editor(edit)) for name, edit in edits.items()]
    else:
        named = [(_name(editor), editor) for editor in map(_as_editor, edits)]
    if not named:
        raise ValueError("edits is empty. Name at least one edit, or pass None for all 37.")
    [(name, count)] = Counter(name for name, _ in named).most_common(1)
    if count > 1:
        raise ValueError(
            f"edits has two entries called {name!r}. Pass a dict to give each its own name."
        )
    return dict(named)


def apply_edit(name: str, editor: Any, captions: list[str]) -> tuple[list[str], NDArray]:
    """Return the edited captions, and how many words changed in each."""
    if hasattr(editor, "transform"):
        # In a pair table, a text step finds the captions whatever its apply_to says.
        is_step = isinstance(editor, TextStep)
        X = make_pairs([None] * len(captions), captions) if is_step else captions
        if hasattr(editor, "fit") and not _is_fitted(editor):
            editor = clone(editor, safe=False)
            editor.fit(X)
        results = list(editor.transform(X)["text"] if is_step else editor.transform(X))
    else:
        results = [editor(caption) for caption in captions]
    _check_results(name, captions, results)

    changed = [i for i, result in enumerate(results) if result != captions[i]]
    counts = np.zeros(len(captions), dtype=np.int64)
    if changed and hasattr(editor, "count_changes"):
        counts[changed] = editor.count_changes([captions[i] for i in changed])
    else:
        counts[changed] = [count_differences(captions[i], results[i]) for i in changed]
    return [Edited(new, old) for new, old in zip(results, captions, strict=True)], counts


def count_differences(before: str, after: str) -> int:
    """Count the words that were replaced, removed or added.

    Examples
    --------
    >>> count_differences("a black cat on a mat", "a white cat on mat")
    2
    """
    spans = SequenceMatcher(None, before.split(), after.split(), autojunk=False).get_opcodes()
    return sum(max(i1 - i0, j1 - j0) for tag, i0, i1, j0, j1 in spans if tag != "equal")


def typical_change(pairs: Iterable[tuple[str, str]]) -> str:
    """Return the commonest short change from a caption to its edit, with a word on each side.

    Examples
    --------
    >>> typical_change([("I see a black cat on a mat", "I see a white cat on a mat")])
    'a black cat → a white cat'
    """
    changes: Counter[tuple[str, str]] = Counter()
    for caption, edited in pairs:
        old, new = caption.split(), edited.split()
        start = _common_prefix(old, new)
        shared_end = _common_prefix(old[start:][::-1], new[start:][::-1])
        span = slice(max(0, start - 1), 1 - shared_end if shared_end > 1 else None)
        changes[" ".join(old[span]), " ".join(new[span])] += 1
    if not changes:
        return ""

    def rank(change: tuple[str, str]) -> tuple[int, bool, int]:
        length = max(_EXAMPLE_LENGTH, *map(len, change))
        return length, change[0].endswith(" ."), -changes[change]

    best = min(changes, key=rank)
    return " → ".join(shortened(side, 2 * _EXAMPLE_LENGTH) or "(nothing)" for side in best)


def _common_prefix(old: list[str], new: list[str]) -> int:
    """Count the words with which both begin."""
    differing = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _as_editor(edit: Any) -> Any:
    editor = ContrastiveEditor.from_code(edit) if isinstance(edit, str) else edit
    if isinstance(editor, type) or not (hasattr(editor, "transform") or callable(editor)):
        raise TypeError(
            "Each of edits must be a code such as 'ADJ-A', an editor, or a function from one "
            f"caption to its edited text; got {edit!r}."
        )
    if isinstance(editor, TextStep):
        editor._check_params()
    return editor


def _name(editor: Any) -> str:
    return str(getattr(editor, "code", None) or getattr(editor, "__name__", type(editor).__name__))


def _is_fitted(editor: Any) -> bool:
    if not isinstance(editor, TextStep) and hasattr(editor, "__sklearn_is_fitted__"):
        return editor.__sklearn_is_fitted__()
    return any(name.endswith("_") and not name.startswith("__") for name in vars(editor))


def _check_results(name: str, captions: list[str], results: list[Any]) -> None:
    if len(results) != len(captions):
        raise ValueError(
            f"The edit {name!r} returned {len(results)} texts for {len(captions)} captions. "
            "It must return one for each."
        )
    for caption, result in zip(captions, results, strict=True):
        if not isinstance(result, str):
            raise TypeError(
                f"The edit {name!r} returned {type(result).__name__} for {caption!r}. It must "
                "return the edited caption as a str, or the caption itself to leave it alone."
            )
