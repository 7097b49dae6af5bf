"""The Pipeline step that edits captions."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._validation import check_number, check_option
from ..samples._api import (
    Caption,
    Edited,
    TextStep,
    as_pair_table,
    as_rows,
    captions_in,
    flatten_captions,
    is_pair_table,
    normalise,
)
from ._grammar import inflect, with_agreement
from ._lists import OwnEdit
from ._meaning import is_count, with_names_joined, without_reorderings
from ._rewrite import in_case_of, rewrite
from ._rules import Change, Rule, Substitute
from ._table import BUILT_IN, GRAMMAR_SUFFIX, POS, Edit, edits_for, make_code, scopes_for
from ._words import TaggedWord, words_of

_TRACE_COLUMNS = {
    "row": "int64",
    "caption": "int64",
    "start": "int64",
    "end": "int64",
    "word": object,
    "replacement": object,
    "reason": object,
    "agreement": bool,
}


class ContrastiveEditor(TextStep):
    """Change the words of one part of speech in each caption, and nothing else.

    Parameters
    ----------
    pos : {"adj", "noun", "verb", "adp", "num"}, default="adj"
        The part of speech to edit.
    edit : str, dict or callable, default="antonym"
        What to do to those words:

        - "external": replace by a distant word of the vocabulary; for adpositions, a random one.
        - "external_by_tag": the same, among nouns of one number or verbs of one form.
        - "color_all", "color_in": replace a colour by a distant one, out of all named colours
          or out of the vocabulary's.
        - "antonym", "hypernym", "hyponym": replace by that relative in WordNet.
        - "size", "count", "spatial": change a size ("adj"), a count ("num"), or a word of
          position ("adp").
        - "permute": shuffle within the caption; nouns go to places of their own number.
        - "random_permute": shuffle nouns whatever their number.
        - "singular_plural_swap": exchange the places of singular and plural nouns.
        - "blank": delete.
        - Your own: a dict from word to replacement, or a function that takes a word in lower
          case and returns its replacement. None leaves the word, and "" deletes it.
    scope : {"all", "single", "singular"}, default="all"
        Edit every word that can be edited, only the first of them, or only singular nouns.
        Edits that move words take "all".
    random_state : int, RandomState or None, default=0
        Seeds the random edits, together with each caption.
    keep_grammar : bool, default=False
        Whether to inflect each replacement like the word that it replaces, and to make the words
        around it agree. The built-in edits then also take "hot dog" as one noun, pass over
        numbers that count nothing, and make no change that only reorders a list. The paper does
        none of this.
    apply_to : {"auto", "X", "y"}, default="auto"
        Which side to edit when both hold text.

    Attributes
    ----------
    substitutions_ : dict
        What each editable word seen in `fit` becomes, in lower case and before inflection.
        For "external_by_tag" a key is ``(word, Penn tag)``. It is empty where the outcome
        depends on the caption: see `trace` for those edits.
    seed_ : int
        The seed taken from ``random_state``.

    Examples
    --------
    >>> texts = ["A wet dog and a young man"]
    >>> editor = ContrastiveEditor("adj", "antonym").fit(texts)
    >>> editor.transform(texts)
    ['A dry dog and a old man']
    >>> editor.substitutions_
    {'wet': 'dry', 'young': 'old'}
    >>> editor.set_params(keep_grammar=True).fit_transform(texts)
    ['A dry dog and an old man']
    """

    substitutions_: dict[Any, str]
    seed_: int

    def __init__(
        self,
        pos: str = "adj",
        edit: str | Mapping[str, str | None] | Callable[[str], str | None] = "antonym",
        *,
        scope: str = "all",
        random_state: int | np.random.RandomState | None = 0,
        keep_grammar: bool = False,
        apply_to: str = "auto",
    ) -> None:
        self.pos = pos
        self.edit = edit
        self.scope = scope
        self.random_state = random_state
        self.keep_grammar = keep_grammar
        self.apply_to = apply_to

    @classmethod
    def from_code(cls, code: str, **params: Any) -> ContrastiveEditor:
        """Make the editor that a code names.

        Parameters
        ----------
        code : str
            One of ``structscore.edits.CODES``, or the `code` of any other built-in editor,
            such as "NUM-COUNT", "ADP-SPATIAL" or "NOUN-HE+grammar".
        **params
            ``random_state``, ``keep_grammar`` and ``apply_to``.

        Returns
        -------
        ContrastiveEditor
            An unfitted editor.

        Examples
        --------
        >>> ContrastiveEditor.from_code("NOUN-SG-E")
        ContrastiveEditor(edit='external', pos='noun', scope='single')
        """
        plain = str(code).removesuffix(GRAMMAR_SUFFIX)
        if plain not in BUILT_IN:
            close = difflib.get_close_matches(plain.upper(), BUILT_IN, n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise ValueError(
                f"code must name an edit, as those in structscore.edits.CODES do; got {code!r}."
                + hint
            )
        if fixed := sorted(params.keys() & {"pos", "edit", "scope"}):
            raise TypeError(
                f"The code already sets {fixed[0]}. Leave it out, or call "
                "ContrastiveEditor(pos, edit, scope=...)."
            )
        pos, row, scope = BUILT_IN[plain]
        return cls(pos, row.name, scope=scope, **{"keep_grammar": plain != code, **params})

    @property
    def code(self) -> str:
        """The edit's short name, such as "NOUN-SG-E". Your own function gives its name to it."""
        self._check_params()
        row = self._table_row()
        name = row.code if row else getattr(self.edit, "__name__", "custom").strip("<>")
        return make_code(self.pos, name, self.scope) + (GRAMMAR_SUFFIX if self.keep_grammar else "")

    def transform(self, X: Any) -> Any:
        """Edit the captions.

        Parameters
        ----------
        X : texts, pair table or images
            The captions to edit, or the images whose captions are in ``y``.

        Returns
        -------
        list, DataFrame or carrier
            For texts, the edited texts: strings that keep their source as ``.original``. For a
            table, a copy with its text column edited. For images, a private object from which
            a scorer takes the images and this step, to apply it to ``y``.
        """
        self._check_fitted()
        return super().transform(X)

    def trace(self, texts: Any) -> pd.DataFrame:
        """List which word becomes which, and why.

        Parameters
        ----------
        texts : sequence of captions, or pair table
            A row may hold several captions.

        Returns
        -------
        pandas.DataFrame
            One row for each changed word. ``row`` is the position in ``texts``, and ``caption``
            the position within that row. ``word`` is ``text[start:end]``, ``replacement`` is
            what `transform` writes there, and ``reason`` says why. ``agreement`` marks a word
            that ``keep_grammar`` changed only to fit an edited one.
        """
        places, captions = self._read(texts)
        records = [
            (*place, word.start, word.end, caption[word.start : word.end], *rest)
            for place, caption, changes in zip(places, captions, self._plan(captions), strict=True)
            for word, *rest in changes
        ]
        table = pd.DataFrame(records, columns=list(_TRACE_COLUMNS), dtype=object)
        return table.astype(_TRACE_COLUMNS)

    def count_changes(self, texts: Any) -> np.ndarray:
        """Count the words that the edit really changes.

        Parameters
        ----------
        texts : sequence of captions, or pair table
            A row may hold several captions, whose counts are added.

        Returns
        -------
        ndarray of int, shape (n_rows,)
            Words changed only for agreement, such as "a" to "an", are not counted.
        """
        places, captions = self._read(texts)
        counts = [sum(not c.agreement for c in changes) for changes in self._plan(captions)]
        return np.bincount([row for row, _ in places], weights=counts).astype(np.int64)

    def _check_params(self) -> None:
        check_option("pos", self.pos, POS)
        if not (isinstance(self.edit, Mapping) or callable(self.edit)):
            check_option(f"For pos={self.pos!r}, edit", self.edit, edits_for(self.pos))
        row = self._table_row()
        name = f"For pos={self.pos!r}" + (f" and edit={self.edit!r}" if row else "")
        check_option(f"{name}, scope", self.scope, scopes_for(self.pos, row))
        check_option("keep_grammar", self.keep_grammar, (False, True))
        if not (self.random_state is None or isinstance(self.random_state, np.random.RandomState)):
            check_number("random_state", self.random_state, 0, integer=True)

    def _table_row(self) -> Edit | None:
        return edits_for(self.pos)[self.edit] if isinstance(self.edit, str) else None

    def _check_fitted(self) -> None:
        check_is_fitted(
            self, msg="This %(name)s has not learnt its vocabulary. Call fit on the captions first."
        )

    def _fit_texts(self, texts: list[Any]) -> None:
        if row := self._table_row():
            rule = ((self.keep_grammar and row.grammatical_rule) or row.rule)(self.pos)
        else:
            rule = Substitute(self.pos, OwnEdit(cast(Any, self.edit)))
        selected = (word for words in self._words(texts) for word in self._select(rule, words))
        self.substitutions_ = rule.fit({(word.text, word.tag) for word in selected})
        if isinstance(self.random_state, Integral):
            self.seed_ = int(self.random_state)
        else:
            self.seed_ = int(check_random_state(self.random_state).randint(2**31 - 1))
        self._rule = rule

    def _transform_texts(self, texts: list[Any]) -> list[Edited]:
        plan = zip(texts, self._plan(texts), strict=True)
        return [Edited(rewrite(text, changes), text) for text, changes in plan]

    def _read(self, texts: Any) -> tuple[list[tuple[int, int]], list[Any]]:
        """Return each caption's row and place in the row, and the captions."""
        self._check_fitted()
        texts = as_pair_table(texts)
        rows = as_rows(texts["text"] if is_pair_table(texts) else texts, "texts")
        captions = flatten_captions(rows, "texts")
        places = [(i, j) for i, row in enumerate(rows) for j in range(len(captions_in(row)))]
        return places, captions

    @property
    def _keeps_meaning(self) -> bool:
        """Whether `_meaning` applies. A user's own edit changes exactly the words that it names."""
        return self.keep_grammar and isinstance(self.edit, str)

    def _words(self, texts: list[Any]) -> list[tuple[TaggedWord, ...]]:
        for text in texts:
            if isinstance(text, Caption):
                raise TypeError(
                    f"ContrastiveEditor takes plain captions, but got {type(text).__name__} for "
                    f"{str(text.text)!r}. Put editors before the Segmenter."
                )
        tagged = words_of(texts)
        return list(map(with_names_joined, tagged)) if self._keeps_meaning else tagged

    def _select(self, rule: Rule, words: tuple[TaggedWord, ...]) -> list[TaggedWord]:
        selected = rule.select(words)
        if self._keeps_meaning and self.pos == "num":
            selected = [w for w in selected if is_count(words, words.index(w))]
        return [w for w in selected if w.tag == "NN"] if self.scope == "singular" else selected

    def _plan(self, texts: list[Any]) -> list[list[Change]]:
        return list(map(self._changes, texts, self._words(texts)))

    def _changes(self, text: str, words: tuple[TaggedWord, ...]) -> list[Change]:
        """Return a caption's changes, in order, with replacements as they are to be written."""
        if not (selected := self._select(self._rule, words)):
            return []
        proposed = self._rule.changes(selected, f"{self.seed_} {normalise(text)}")
        changes = []
        for word, new, reason, _ in sorted(proposed, key=lambda change: change.word.start):
            if self.keep_grammar and word.pos == self.pos and new != word.text:
                new = inflect(new, word.pos, word.tag)
            if new.lower() != word.text:
                changes.append(Change(word, new, reason))
        if self._keeps_meaning:
            changes = without_reorderings(words, changes)
        changes = changes[:1] if self.scope == "single" else changes
        if self.keep_grammar and changes:
            changes = with_agreement(words, changes)
        return [
            c._replace(replacement=in_case_of(text[c.word.start : c.word.end], c.replacement))
            for c in changes
        ]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = True
        return tags
