"""Evidence from the whole image: its cosines, and how they compare with those of any image."""

from __future__ import annotations

import numpy as np

from ._maps import WHOLE, Columns, Found, WordMaps

_HUBNESS_TEMPERATURE = 0.5


def read_whole(maps: WordMaps) -> Found:
    """Yield columns for the things that are named, and for the captions."""
    queries, reference, unit, image = maps.queries, maps.reference, maps.unit, maps.view.whole
    if not queries.constants and reference.images is not None:
        usual = queries.claims.table.maps(reference.images) / unit
        vectors, rows = queries.wholes
        queries.constants.update(
            usual=usual.mean(axis=1),
            usual_spread=usual.std(axis=1),
            hubness=_hubness(vectors, reference.images, unit)[rows],
        )
    for test, asked in maps.asked("presence", "caption"):
        rows = asked.word if test == "caption" else asked.thing
        yield test, {"whole": maps.whole[rows]}
        if queries.constants:
            yield test, {name: queries.constants[name][rows] for name in ("usual", "usual_spread")}

    centre = reference.centre @ image
    columns: Columns = {"bias": 1, "image_centre": centre / unit}
    if reference.captions is not None:
        columns["image_hubness"] = _hubness(image[None], reference.captions, unit).item()
        columns["caption_hubness"] = queries.constants["hubness"]
    if queries.each[0].sentences:
        cosines = queries.sentences.maps(image[None])[:, 0]
        columns["sentences"] = np.log([len(query.sentences) for query in queries.each])
        # "No dog" leaves nothing to compare with the image.
        columns["affirms"] = queries.affirms
        columns["lead"] = queries.affirms * (cosines - centre) / unit
    yield WHOLE, columns


def _hubness(vectors: np.ndarray, prototypes: np.ndarray, unit: float) -> np.ndarray:
    """Return the soft maximum of each vector's similarities to the prototypes."""
    logits = vectors @ prototypes.T / (unit * _HUBNESS_TEMPERATURE)
    top = logits.max(axis=1)
    return _HUBNESS_TEMPERATURE * (top + np.log(np.exp(logits - top[:, None]).mean(axis=1)))
