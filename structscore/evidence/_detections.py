"""Evidence from an object detector: how many there are."""

from __future__ import annotations

from scipy.special import expit

from ._maps import Found, WordMaps, nearness, unit_length


def read_detections(maps: WordMaps) -> Found:
    """Count the detections whose label means the object, or that look as much like it."""
    for test, asked in maps.asked("count"):
        if not (things := maps.view.detections):
            return
        labels = maps.reference.words(maps.embeddings, things.labels)
        alike = maps.vectors(asked.thing) @ unit_length(labels).T
        own = maps.view.over_things(maps.read(labels), things).diagonal()
        leaning = maps.view.over_things(maps.maps[asked.thing], things) - own
        found = expit(20 * (alike - 0.5) + 2 * leaning) @ expit((things.confidence - 0.85) / 0.05)
        seen = (2 * found).clip(0, 1)
        yield test, {"detected": seen, "detections": seen * nearness(found, asked.values[:, 0])}
