"""From regions and checks to word maps, and the named statistics that are read from those.

A *word map* is a term's similarity to every region. Similarities are in units of the spread of many
nouns' maps, about 0.02 for SigLIP 2, so no constant here depends on the model.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..evidence._api import NOUN_COUNT, TYPE_INDEX, CaptionBatch
from ..regions._api import ImageBatch

_PEAK_SHARE, _BROAD_SHARE = 0.02, 0.12  # Of the regions: 4 and 24 patches of 196.
_RIVAL_TEMPERATURE = 0.5
_PLACE_TEMPERATURE = 0.75
_EXCLUSION = 0.33  # How much of the other thing's map is taken off a thing's own.
_DISTANCE_SCALE = 0.2  # The unit of an offset, as a fraction of the picture's side.
_USUAL_COUNT, _MOST_COUNT = 2.5, 8
SUMMARIES = ("peak", "broad", "mean", "whole", "whole_margin", "usual", "usual_spread")


class WordMaps(NamedTuple):
    """The maps of every term in every image.

    Attributes
    ----------
    raw, smooth, margin : tensor of shape (images, terms, regions)
        The similarity, the same blurred, and its margin over the soft maximum of the term's rivals.
    summaries : tensor of shape (images, terms, len(SUMMARIES))
    nouns : tensor of shape (images, nouns, regions)
        The maps of the bank's nouns.
    many : tensor of shape (images, regions + 1)
        How far each region, and last the whole image, lies in the direction from few to many.
    unit : tensor of shape (images, 1, 1)
    """

    raw: Tensor
    smooth: Tensor
    margin: Tensor
    summaries: Tensor
    nouns: Tensor
    many: Tensor
    unit: Tensor


def take(values: Tensor, rows: Tensor) -> Tensor:
    """Return ``values[i][rows[i]]`` for each image i. Either may be shared by all the images."""
    images = torch.arange(len(values), device=values.device).view(-1, *[1] * (rows.ndim - 1))
    flat = images * values.shape[1] + rows
    return values.flatten(0, 1).index_select(0, flat.flatten()).view(*flat.shape, *values.shape[2:])


def similarities(texts: Tensor, regions: Tensor) -> Tensor:
    """Return the products of texts and regions, with shape (images, texts, regions)."""
    if len(texts) == 1 and len(regions) > 1:
        return (regions @ texts[0].T).mT
    return texts @ regions.mT


def word_maps(images: ImageBatch, captions: CaptionBatch, spread: float | None) -> WordMaps:
    """Compare every term with every region, and with the whole image as one more."""
    terms = similarities(captions.terms, images.regions_and_whole)
    bank = similarities(captions.bank, images.regions_and_whole)
    unit = bank[:, :NOUN_COUNT, :-1].std((1, 2), correction=0, keepdim=True).clamp(min=1e-4)
    unit = torch.full_like(unit, spread) if spread else unit
    terms, bank = terms.contiguous() / unit, bank / unit
    top = bank.amax(1, keepdim=True)
    rivals = captions.rivals @ ((bank - top) / _RIVAL_TEMPERATURE).clamp(min=-60).exp()
    is_real = terms.any(2, keepdim=True)
    margin = (terms - top - _RIVAL_TEMPERATURE * (rivals + 1e-30).log()) * is_real
    raw, count = terms[..., :-1].contiguous(), images.regions.shape[1]
    highest = raw.topk(max(1, round(_BROAD_SHARE * count))).values
    peak = highest[..., : max(1, round(_PEAK_SHARE * count))].mean(2)
    usual = (captions.term_usual[..., :2] / unit).unbind(2)
    summaries = [peak, highest.mean(2), raw.mean(2), terms[..., -1], margin[..., -1], *usual]
    smooth = raw if images.blur is None else raw @ images.blur
    margin = margin[..., :-1].contiguous()
    nouns = bank[:, :NOUN_COUNT, :-1]
    return WordMaps(raw, smooth, margin, torch.stack(summaries, 2), nouns, bank[:, -1], unit)


def summary_statistics(captions: CaptionBatch, maps: WordMaps) -> dict[str, Tensor]:
    """Return the statistics that every check has. Each has the shape (images, checks)."""
    stated, summaries = captions.check_values[..., 0], take(maps.summaries, captions.check_terms)
    found = {"bias": torch.ones_like(stated), "value": stated}
    for index, name in enumerate(SUMMARIES):
        found[name], found[f"word_{name}"] = summaries[:, :, 0, index], summaries[:, :, 1, index]
    # Whether the whole image prefers a check's word to its other word: a phrase to its reverse.
    found["order"] = (found["word_whole"] - summaries[:, :, 3, SUMMARIES.index("whole")]).tanh()
    return found


def appearance_statistics(captions: CaptionBatch, maps: WordMaps) -> dict[str, Tensor]:
    """Measure how well each word fits its thing, and how many of the thing there seem to be."""
    rows, stated = captions.check_terms, captions.check_values[..., 0]
    thing, word, other, other_word = take(maps.smooth, rows).unbind(2)
    place, margin = (thing / _PLACE_TEMPERATURE).softmax(2), take(maps.margin, rows[..., 1])
    many = (place @ maps.many[:, :-1, None])[..., 0]
    # A plural counts as 1 and a singular as -1, which is near the log of their usual counts.
    is_count = captions.check_types == TYPE_INDEX["count"]
    log_count = (stated.clamp(1, _MOST_COUNT) / _USUAL_COUNT).log().where(is_count, stated)
    difference = take(maps.raw, rows[..., 1]) - take(maps.raw, rows[..., 3])
    return _exchange(*_exclusive(thing, other), difference, word - other_word, rows[..., 3] > 0) | {
        "word_margin": (place * margin).sum(2),
        # The log of the share of the thing on which the word beats its rivals. It is bounded,
        # which suits a model whose range of similarities nobody has measured.
        "word_wins": ((place * (margin / _RIVAL_TEMPERATURE).sigmoid()).sum(2) + 1e-4).log(),
        "log_count": log_count,
        "many": many,
        "count_many": log_count * many,
        "count_many_whole": log_count * maps.many[:, -1:],
    }


def layout_statistics(
    images: ImageBatch, captions: CaptionBatch, maps: WordMaps
) -> dict[str, Tensor]:
    """Measure where things are and how large. A statistic that cannot be taken is left out."""
    rows = captions.check_terms[..., ::2]
    thing, other = take(maps.raw, rows).unbind(2)
    found = _geometry(images, captions, (thing, other), take(maps.smooth, rows).unbind(2))
    if images.outlines:
        found |= _outlines(images, captions, thing - other, rows[..., 1] > 0)
        # Outlines are found only on a plain background, where the offsets are more reliable.
        has_plain_background = images.outlines.confidence[:, :1]
        mean_offset = (found["peak_offset"] + found["area_offset"]) / 2
        found["ground_offset"] = has_plain_background * mean_offset
    if images.detections:
        found["detection_count"] = _detections(images, captions, thing, maps.unit)
    return found


def _exclusive(one: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """Return two things' maps, each with a part of the other taken off."""
    return one - _EXCLUSION * other, other - _EXCLUSION * one


def _exchange(
    here: Tensor, there: Tensor, raw: Tensor, smooth: Tensor, is_paired: Tensor
) -> dict[str, Tensor]:
    """Tell whether two attributes fit better as stated than exchanged. Their biases cancel.

    The first measure is over the places of the two things. In the second, each thing is looked for
    together with its attribute, which matters where the picture has several of it.
    """
    stated, exchanged = ((here + s).amax(2) + (there - s).amax(2) for s in (smooth, -smooth))
    return {
        "exchange": is_paired * ((here.softmax(2) - there.softmax(2)) * raw).sum(2).tanh(),
        "joint_exchange": is_paired * ((stated - exchanged) / 4).tanh(),
    }


def _geometry(
    images: ImageBatch,
    captions: CaptionBatch,
    raw: tuple[Tensor, Tensor],
    smooth: tuple[Tensor, Tensor],
) -> dict[str, Tensor]:
    """Measure a thing's offset from the other, or else from the centre, and compare their areas."""
    values, has_other = captions.check_values, captions.check_terms[..., 2:3] > 0

    def offset(ours: Tensor, theirs: Tensor) -> Tensor:
        return (ours @ images.centres - has_other * (theirs @ images.centres)) / _DISTANCE_SCALE

    def extent(word_map: Tensor) -> Tensor:
        """Return weights, of sum 1, on the regions over halfway from a map's mean to its peak."""
        above = (word_map - (word_map.mean(2, True) + word_map.amax(2, True)) / 2).relu() + 1e-6
        return above / above.sum(2, True)

    peak_displacement = offset(*(word_map.softmax(2) for word_map in _exclusive(*raw)))
    ours, theirs = map(extent, _exclusive(*smooth))
    return {
        "peak_offset": (peak_displacement * values).sum(2).tanh(),
        "area_offset": (offset(ours, theirs) * values).sum(2).tanh(),
        "higher": -peak_displacement[..., 1].tanh(),
        "area": values[..., 0] * (theirs.amax(2) / ours.amax(2)).log().tanh(),
    }


def _outlines(
    images: ImageBatch, captions: CaptionBatch, difference: Tensor, has_other: Tensor
) -> dict[str, Tensor]:
    """Count and size the separate things on a plain background."""
    assert images.outlines is not None
    weights, is_real, areas, _ = images.outlines
    stated, of_other = captions.check_values.unbind(2)
    # How surely each outline is the thing: against the other thing, or else alone.
    fit, is_real = difference @ weights.mT, is_real[:, None]
    fit = torch.where(is_real > 0, fit, fit[..., :1])
    middle = torch.where(has_other, (fit.amax(2) + fit.amin(2)) / 2, fit.amax(2) - 1.5)
    shares = (8 * (fit - middle[..., None])).sigmoid() * is_real
    found, total = shares.sum(2), is_real.sum(2)
    larger = ((2 * shares - is_real) * areas[:, None]).sum(2) / areas.sum(1, True).clamp(min=1)
    return {
        "outline_count": (total > 0) * _count_agreement(found, stated),
        "outline_more": has_other * (stated - of_other).sign() * (4 * found - 2 * total).tanh(),
        "outline_size": stated * (larger / 0.15).tanh(),
    }


def _detections(images: ImageBatch, captions: CaptionBatch, thing: Tensor, unit: Tensor) -> Tensor:
    """Count the detections whose label means the thing, or that look as much like it."""
    assert images.detections is not None and images.detections.labels is not None
    weights, confidence, _, labels = images.detections
    vectors = normalize(take(captions.terms, captions.check_terms[..., 0]), dim=2)
    as_labelled = ((weights @ images.regions) * labels).sum(2)[:, None] / unit
    is_it = 20 * (vectors @ normalize(labels, dim=2).mT - 0.5) + 2 * (
        thing @ weights.mT - as_labelled
    )
    found = (is_it.sigmoid() * ((confidence[:, None] - 0.85) / 0.05).sigmoid()).sum(2)
    return (2 * found).clamp(max=1) * _count_agreement(found, captions.check_values[..., 0])


def _count_agreement(found: Tensor, stated: Tensor) -> Tensor:
    """Return ``2 / (1 + 2 * |found - stated|) - 1``: 1 for equal counts, and -1 in the limit."""
    return 2 / (1 + 2 * (found - stated).abs()) - 1
