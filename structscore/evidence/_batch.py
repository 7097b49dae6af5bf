"""Captions as tensors, which is all that the head sees of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain, count
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..encoders._api import unit_length
from ..regions._api import padded_tensor
from ..text._api import Check, Claim
from ._captions import Captions, Mixture, ParsedCaption, terms_of
from ._check_types import CHECK_TYPES, GROUPS, TYPE_INDEX, group_of
from ._reference import NOUN_COUNT, Reference

if TYPE_CHECKING:
    from torch import Tensor

_RIVALS, _SAME_TYPE_BONUS = 10, 0.03


class CaptionBatch(NamedTuple):
    """For each image of a batch its own captions, or else one set of captions for all the images.

    The first axis of every tensor is that of the images, and has length 1 for a shared set. Each
    distinct phrase, term, check, option, claim and sentence has one row, and the integer tensors
    refer to those rows. Row 0 of each is blank, so an index of 0 is padding.

    Attributes
    ----------
    phrases : (images, phrases, width)
        The vectors of the segments, the sentences and the whole captions.
    phrase_usual : (images, phrases, 3)
        How similar each is to typical images, as ``Reference.usual`` gives it.
    phrase_hubness : (images, phrases)
    wholes : (images, captions)
    segments : (images, captions, most segments)
        Each caption's phrases.
    terms, term_usual : (images, terms, width), (images, terms, 3)
        The vectors of the things and words that the checks name, less the centre.
    rivals : (images, terms, bank)
        Weights for the words of the bank that each term competes with.
    check_terms : (images, checks, 4)
        The thing, the word, the other thing and the other word.
    check_types, check_values : (images, checks), (images, checks, 2)
        The position in ``CHECK_TYPES``, and ``Check.value``.
    appearance_checks, layout_checks : (images, some checks)
        The checks that read each of the two sets of statistics.
    options : (images, options, most checks)
        An option holds if all its checks pass.
    claims : (images, claims, most options)
        A claim holds if any of its options does or, if it is ``denied``, if none does.
    denied, groups : (images, claims)
        The second is a position in ``GROUPS``.
    caption_claims, caption_sentences : (images, captions, most)
    sentence_claims, sentence_phrases : (images, sentences, most)
        A sentence's first phrase is what it affirms, and the others are its segments.
    centre, bank : (images, width), (images, bank, width)
        The vector of the mean noun, and those of the common words that terms compete with.
    """

    phrases: Tensor
    phrase_usual: Tensor
    phrase_hubness: Tensor
    wholes: Tensor
    segments: Tensor
    terms: Tensor
    term_usual: Tensor
    rivals: Tensor
    check_terms: Tensor
    check_types: Tensor
    check_values: Tensor
    appearance_checks: Tensor
    layout_checks: Tensor
    options: Tensor
    claims: Tensor
    denied: Tensor
    groups: Tensor
    caption_claims: Tensor
    caption_sentences: Tensor
    sentence_claims: Tensor
    sentence_phrases: Tensor
    centre: Tensor
    bank: Tensor


class Tables:
    """The arrays of one set of captions, by the names that ``CaptionBatch`` gives them.

    Parameters
    ----------
    captions : Captions
    hubness : callable, optional
        From phrases' vectors to how well each matches any image.
    more_checks : sequence of Check
        Distinct checks that come first, whether a caption needs them or not.

    Attributes
    ----------
    arrays : dict
    checks : list of Check
        Those of rows 1 and up.
    sentences : list of (str, list of Claim)
        The sentences of rows 1 and up: the text of each without its denials, and its claims.
    needs : set of str
        The extras that the checks need of an image.
    """

    def __init__(
        self,
        captions: Captions,
        hubness: Callable[[np.ndarray], np.ndarray] | None = None,
        more_checks: Sequence[Check] = (),
    ) -> None:
        phrases, terms = _VectorRows(captions.vector), _VectorRows(captions.centred_vector)
        checks, options, claims, sentences = (_rows() for _ in range(4))
        for check in more_checks:
            checks[check]

        def claim_row(claim: Claim) -> int:
            each = (claim.checks, *claim.alternatives)
            option_rows = tuple(options[tuple(checks[check] for check in one)] for one in each)
            return claims[option_rows, claim.denied, GROUPS.index(group_of(claim))]

        segments = [list(map(phrases.row, caption.phrases)) for caption in captions.each]
        caption_claims = [list(map(claim_row, caption.claims)) for caption in captions.each]
        caption_sentences = [
            [sentences[key] for key in _sentence_keys(*each, phrases.row)]
            for each in zip(captions.each, caption_claims, segments, strict=True)
        ]
        all_claims = (claim for caption in captions.each for claim in caption.claims)
        claim_in_row = dict(zip(chain(*caption_claims), all_claims, strict=True))
        self.sentences = [(text, [claim_in_row[r] for r in rows]) for text, rows, _ in sentences]
        self.checks: list[Check] = list(checks)
        self.needs = {need for check in checks for need in CHECK_TYPES[check.type].needs}

        def reading(statistics: str) -> np.ndarray:
            return np.flatnonzero(
                [True, *(statistics in CHECK_TYPES[c.type].reads for c in checks)]
            )

        check_terms = _padded([(), *([terms.row(m) for m in terms_of(c)] for c in checks)], 4)
        width = len(next(iter(captions.vectors.values())))
        phrase_vectors, term_vectors = phrases.stacked(width), terms.stacked(width)
        self.arrays = {
            "phrases": phrase_vectors,
            "phrase_usual": np.zeros((len(phrase_vectors), 3)),
            "phrase_hubness": hubness(phrase_vectors) if hubness else 0 * phrase_vectors[:, 0],
            "wholes": np.array([rows[-1] for rows in segments], dtype=np.intp),
            "segments": _padded(segments),
            "terms": term_vectors,
            "term_usual": np.zeros((len(term_vectors), 3)),
            "rivals": np.zeros((len(term_vectors), 1)),
            "check_terms": check_terms,
            "check_types": np.array([0, *(TYPE_INDEX[check.type] for check in checks)]),
            "check_values": np.array([(0, 0), *(check.value for check in checks)], dtype=float),
            "appearance_checks": reading("appearance"),
            "layout_checks": reading("layout"),
            "options": _padded([(), *options]),
            "claims": _padded([(), *(rows for rows, _, _ in claims)]),
            "denied": np.array([False, *(is_denied for _, is_denied, _ in claims)]),
            "groups": np.array([0, *(group for _, _, group in claims)]),
            "caption_claims": _padded(caption_claims),
            "caption_sentences": _padded(caption_sentences),
            "sentence_claims": _padded([(), *(rows for _, rows, _ in sentences)]),
            "sentence_phrases": _padded([(), *(rows for _, _, rows in sentences)]),
            "centre": np.zeros(width),
            "bank": np.zeros((1, width)),
        }
        if (reference := captions.reference) and reference.bank is not None:
            self.arrays |= {
                "phrase_usual": reference.usual(phrase_vectors - reference.centre),
                "term_usual": reference.usual(term_vectors),
                "rivals": _rivals(term_vectors, reference),
                "centre": reference.centre,
                "bank": reference.bank,
            }


def encode_captions(tables: Sequence[Tables], device: Any) -> CaptionBatch:
    """Stack the tables of each image of a batch, or the one that they all share."""
    return CaptionBatch._make(
        padded_tensor(
            [one.arrays[name] for one in (tables[:1] if name in ("centre", "bank") else tables)],
            device,
        )
        for name in CaptionBatch._fields
    )


def _sentence_keys(
    caption: ParsedCaption,
    claim_rows: list[int],
    segment_rows: list[int],
    phrase_row: Callable[[Mixture], int],
) -> Iterator[tuple[str, tuple[int, ...], tuple[int, ...]]]:
    """Yield each sentence's text, the rows of its claims, and the rows of its phrases."""
    claims, segments = defaultdict(list), defaultdict(list)
    for claim, row in zip(caption.claims, claim_rows, strict=True):
        claims[caption.sentence_of(claim.span)].append(row)
    # The last segment is the whole caption. A caption without claims has no sentences.
    parts = caption.segments.parts[:-1] if caption.claims else ()
    for part, row in zip(parts, segment_rows, strict=False):
        segments[caption.sentence_of(part.pieces[0].span)].append(row)
    for position, (_, text) in enumerate(caption.sentences):
        affirmed_row = phrase_row(((text, 1.0),)) if text else 0
        yield text, tuple(claims[position]), (affirmed_row, *segments[position])


class _VectorRows:
    """Gives equal vectors one row, since a product may round two apart and break a tie."""

    def __init__(self, vector: Callable[[Mixture], np.ndarray]) -> None:
        rows = self._rows = _rows()
        self.row = cache(lambda mix: rows[vector(mix).astype("f4").tobytes()] if mix else 0)

    def stacked(self, width: int) -> np.ndarray:
        return np.frombuffer(b"".join([bytes(4 * width), *self._rows]), "f4").reshape(-1, width)


def _rows() -> defaultdict[Any, int]:
    """Return a mapping that gives each new key the next row, from 1."""
    return defaultdict(count(1).__next__)


def _padded(rows: Sequence[Sequence[int]], least: int = 1) -> np.ndarray:
    width = max([least, *map(len, rows)])
    return np.array([[*row, *[0] * (width - len(row))] for row in rows], np.intp).reshape(-1, width)


def _rivals(terms: np.ndarray, reference: Reference) -> np.ndarray:
    """Weigh each term's nearest words equally, but for the very nearest, which is its synonym.

    Words of that one's type, such as the other colours, win a close call.
    """
    words, types = _bank_words(reference)
    cosines = unit_length(terms).astype(float) @ words.T
    cosines += _SAME_TYPE_BONUS * (types == types[cosines.argmax(axis=1), None])
    weights = np.zeros((len(terms), len(words) + 1), np.float32)
    nearest = np.argsort(-cosines, axis=1, kind="stable")[:, 1 : 1 + _RIVALS]
    np.put_along_axis(weights, nearest, 1 / _RIVALS, axis=1)
    return weights


@lru_cache(maxsize=4)
def _bank_words(reference: Reference) -> tuple[np.ndarray, np.ndarray]:
    """Return the unit vectors of the bank's words, and a number for the type of each."""
    assert reference.bank is not None
    sizes = [NOUN_COUNT, *(len(check_type.rivals) for check_type in CHECK_TYPES.values())]
    return unit_length(reference.bank[:-1]).astype(float), np.repeat(range(len(sizes)), sizes)
