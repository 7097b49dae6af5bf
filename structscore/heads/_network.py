"""The network that reads one check from the regions where its thing is likeliest to be."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, normalize

from ..evidence._api import CHECK_TYPES, TYPE_INDEX, CaptionBatch
from ..regions._api import ImageBatch
from ._statistics import SUMMARIES, WordMaps, take

_REGIONS = 24
_WORD_SHARE = 0.33  # In choosing those regions, the word's weight relative to the thing's.
_WIDTH, _RANK, _MAPS, _POOLS = 32, 48, 4, 4
_DROPOUT = 0.3


class ClaimNetwork(nn.Module):
    """One logit for each check in each image.

    At each chosen region it sees the word maps of the check's four terms, and four learned maps,
    which are products of low-rank projections of the terms and the region. Two layers turn those
    into features, attention pools them, and two more layers give the logit.

    Parameters
    ----------
    width : int
        Of the encoder's vectors.
    types : sequence of str
        The types of check that it is trained for.
    """

    def __init__(self, width: int, types: Sequence[str]) -> None:
        super().__init__()
        rows = [types.index(name) + 1 if name in types else 0 for name in CHECK_TYPES]
        self.register_buffer("type_rows", torch.tensor(rows), persistent=False)
        # The saved weights know the embedding of the types by this name.
        self.test = nn.Embedding(len(types) + 1, _WIDTH)
        self.term, self.region = nn.Linear(width, _RANK, bias=False), nn.Linear(width, _RANK)
        self.query = _two_layers(3 * _RANK + _WIDTH, 128, _MAPS * _RANK + _WIDTH)
        self.summary = nn.Linear(4 * len(SUMMARIES) + _MAPS + 4, _WIDTH)
        self.first, self.second = nn.Linear(3 * 4 + _MAPS + 4, _WIDTH), nn.Linear(_WIDTH, _WIDTH)
        self.attention = nn.Linear(_WIDTH, _POOLS)
        self.last = _two_layers((_POOLS + 2) * _WIDTH, 64, 1)

    def forward(
        self, images: ImageBatch, captions: CaptionBatch, maps: WordMaps, found: dict[str, Tensor]
    ) -> Tensor:
        """Return logits of shape (images, checks). ``found`` holds the maps' statistics."""
        rows, count = captions.check_terms, images.regions.shape[1]
        type_vectors = self.test(self.type_rows[captions.check_types])
        terms = self.term(self._dropped(normalize(captions.terms, dim=2)) * 8)
        query = self.query(torch.cat([take(terms, rows[..., :3]).flatten(2), type_vectors], 2))
        queries = query[..., _WIDTH:].unflatten(2, (_MAPS, _RANK)).mT / 4
        # An image keeps or drops a dimension in all its regions, or they would vote the noise away.
        kept = self._dropped(torch.ones_like(images.whole))[:, None] * 16
        keys, whole_key = self.region(images.regions * kept), self.region(images.whole * kept[:, 0])

        # The last of the chosen regions gets no weight, so the logit is continuous in the maps.
        likeliest = take(maps.smooth, rows[..., 0]) + _WORD_SHARE * take(maps.smooth, rows[..., 1])
        heights, chosen = likeliest.topk(min(_REGIONS, count))
        window = (4 * (heights - heights[..., -1:])).tanh()[..., None] + 1e-6

        usual = captions.term_usual[..., 2:] / maps.unit
        cells = rows[:, :, None] * count + chosen[..., None]
        per_term = torch.stack([maps.raw - usual, maps.smooth - usual, maps.margin], 3)
        likeness = (images.regions * images.whole[:, None]).sum(2) * 4
        per_region = torch.stack(
            [maps.nouns.amax(1), maps.nouns.std(1), likeness, maps.many[:, :-1]], 2
        )
        seen = [take(per_term.flatten(1, 2), cells).flatten(3), take(per_region, chosen)]
        local = self.first(torch.cat([*seen, take(keys, chosen) @ queries], 3) / 2)

        scalars = [found[name] for name in ("exchange", "joint_exchange", "many")]
        scalars.append(maps.many[:, -1:].expand_as(scalars[0]))
        overall = [take(maps.summaries, rows).flatten(2) / 2, torch.stack(scalars, 2) * 2]
        overall.append((whole_key[:, None, :, None] * queries).sum(2))
        given = type_vectors + query[..., :_WIDTH] + self.summary(torch.cat(overall, 2))
        features = self.second((local + given[:, :, None]).relu()).relu()
        pooled = (2 * self.attention(features) + window.log()).softmax(2).mT @ features
        total = (window * features).sum(2) * (2 / _REGIONS)
        output = self.last(torch.cat([pooled.flatten(2), total, given], 2))[..., 0]
        # For a count the output estimates its log, and the stated count is compared with that.
        is_count = captions.check_types == TYPE_INDEX["count"]
        is_one_or_many = captions.check_types == TYPE_INDEX["one_or_many"]
        error = (output - found["log_count"]).square()
        output = (output * found["log_count"]).where(is_one_or_many, output)
        return (1 - 4 * (error + 0.01).sqrt()).where(is_count, output)

    def _dropped(self, vectors: Tensor) -> Tensor:
        return dropout(vectors, _DROPOUT, self.training)


def _two_layers(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))
