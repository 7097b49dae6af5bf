"""What a scorer does once its settings are checked and its model is open.

``SegmentComparison.run`` is the centre: images and captions become batches of tensors, and the head
does the rest. *Items* are pictures or, for ``WholeComparison``, the texts of a corpus too.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.exceptions import NotFittedError

from .._parallel import batched, one_blas_thread
from ..encoders._api import Embeddings
from ..evidence._api import (
    Answers,
    CaptionBatch,
    Captions,
    Judgement,
    Reference,
    Tables,
    ask_judge,
    encode_captions,
    parse_captions,
    shortlist_terms,
    soft_maximum,
)
from ..heads._api import Head, ScoreSettings
from ..regions._api import ImageBatch, Regions, View, encode_images, padded_tensor
from ..samples._api import Picture, text_of
from ._calibration import Calibration
from ._pair import Pair, ScoreBreakdown, Share

if TYPE_CHECKING:
    from ..heads._api import HeadModule, Output

# The most images in a batch, and the most values of all their maps: on a CPU, and on a GPU.
_BATCH_LIMITS = {True: (16, 2**21), False: (256, 2**26)}


@dataclass(frozen=True, eq=False)
class SegmentComparison:
    """A ``CropSegmentScorer`` with its settings checked and its model open."""

    regions: Regions
    head: Head
    settings: ScoreSettings
    judge: Answers | None = None
    calibration: Calibration | None = None

    def paired(self, items: Sequence[Picture], texts: Sequence[Sequence[Any]]) -> np.ndarray:
        """Score each item against its row of texts. All the rows are equally long."""
        scores = np.empty((len(items), len(texts[0])), dtype=np.float32)
        for position, pairs in self.pairs(items, texts):
            scores[position] = [pair.output.score for pair in pairs]
        return scores

    def pairs(
        self,
        items: Sequence[Picture],
        texts: Sequence[Sequence[Any]],
        with_claims: bool = False,
        in_detail: bool = False,
    ) -> Iterator[tuple[int, list[Pair]]]:
        """Yield, in any order, each item's position and a ``Pair`` for each text of its row.

        ``with_claims`` finds the claims even if the score needs none. ``in_detail`` prepares for
        findings and breakdowns: a judge is asked about every check, and no view stays on a GPU.
        """
        views = self.regions.each(
            items, on_device=not in_detail, with_whole=with_claims or self._needs_whole
        )
        # Once the first view is there, the model works on the next ones while the texts are parsed.
        first = next(views)
        captions = self.embed([text for row in texts for text in row], with_claims)
        width = len(texts[0])
        rows = [captions.take(range(i * width, (i + 1) * width)) for i in range(len(texts))]
        with one_blas_thread():
            tables = list(map(self.tables, rows))
        judgements = self._ask_judge(items, tables, in_detail)
        prior = self.head.weights.get("claim_prior", 0.0)

        each = ((position, view) for same, view in chain([first], views) for position in same)
        for batch in batched(each, min(map(self._batch_size, tables))):
            inputs = [(view, tables[position], judgements[position]) for position, view in batch]
            output = _on_host(self.run(*zip(*inputs, strict=True)))
            for i, (position, view) in enumerate(batch):
                context = view, self.regions, captions, prior, judgements[position]
                row = enumerate(rows[position].each)
                yield position, [Pair(caption, _cell(output, i, j), *context) for j, caption in row]

    def run(
        self,
        views: Sequence[View],
        tables: Sequence[Tables],
        judgements: Sequence[Any] = (),
        captions: CaptionBatch | None = None,
    ) -> Output:
        """Return the head's output for some images, each with its own tables or all with one.

        ``captions`` is the batch of those tables, if the caller has it already.
        """
        from ..encoders._api import default_settings

        with default_settings(), one_blas_thread():
            device, judgement = self.embeddings.device, None
            if any(judgements):
                fields = zip(*judgements, strict=True)
                judgement = Judgement._make(padded_tensor(field, device) for field in fields)
            images = self.encode_images(views, tables)
            captions = captions or encode_captions(tables, device)
            return self.module(images, captions, self.settings, judgement)

    def matrix(self, items: Sequence[Picture], queries: Any) -> np.ndarray:
        """Score every item against every text that was embedded. No picture may occur twice."""
        each = self.regions.each(items, on_device=True, with_whole=self._needs_whole)
        return self.against_all((view for _, view in each), queries, pictures=items)

    def against_all(
        self,
        views: Iterable[View],
        queries: Captions,
        field: str = "score",
        pictures: Sequence[Picture] = (),
    ) -> np.ndarray:
        """Return one field of the output, for each view and every text that was embedded.

        A judge needs the views' ``pictures``.
        """
        tables = self.tables(queries)
        captions = encode_captions([tables], self.embeddings.device)
        judgements = iter(self._ask_judge(pictures, [tables] * len(pictures), False))
        blocks = [np.empty((0, len(queries.each)), np.float32)]
        for some in batched(views, self._batch_size(tables)):
            output = self.run(some, [tables], list(islice(judgements, len(some))), captions)
            blocks.append(getattr(output, field).float().cpu().numpy())
        return np.concatenate(blocks)

    def breakdown(self, picture: Picture, text: Any, size: tuple[int, int]) -> ScoreBreakdown:
        """Take apart the score of one pair, whose image has this size."""
        [(_, [pair])] = self.pairs([picture], [[text]], in_detail=True)
        return pair.breakdown(self.settings, size)

    def embed(self, texts: Sequence[Any], with_claims: bool = False) -> Captions:
        """Parse and encode captions. Their claims are found if the score or the caller asks."""
        with_claims, is_grid = with_claims or self.settings.foil_weight > 0, self.regions.is_grid
        each = parse_captions(texts, is_grid, with_claims)
        return Captions.embed(
            self.embeddings, self.reference if with_claims or is_grid else None, each
        )

    def shortlist_vectors(self, queries: Any) -> list[np.ndarray]:
        """Return, for each embedded text, the vectors by which an index shortlists images."""
        weight = self.head.weights.get("hubness.centre", 0.0) if self._hubs else 0.0
        return [shortlist_terms(queries, caption, weight) for caption in queries.each]

    def tables(self, captions: Captions) -> Tables:
        """Lay captions out as the arrays of a batch."""
        return Tables(captions, partial(self._hubness, against="images") if self._hubs else None)

    def encode_images(self, views: Sequence[View], tables: Sequence[Tables]) -> ImageBatch:
        """Return the batch of these views, with what the captions need of them."""
        extras = [one.needs for one in tables] * (len(views) // len(tables))
        images = encode_images(
            views,
            self.embeddings.device,
            extras,
            encode_labels=lambda labels: self.reference.words(self.embeddings, labels),
        )
        if not self._hubs:
            return images
        hubness = self._hubness(np.stack([view.whole for view in views]), against="captions")
        return images._replace(
            hubness=padded_tensor(list(hubness[:, None]), self.embeddings.device)
        )

    def expect_verdicts(self, advice: str) -> None:
        """Refuse to give probabilities that nobody has calibrated."""
        if self.head.reference is None:
            raise NotFittedError(
                f"There are no weights for {self.embeddings.model.known_as} with "
                f"regions={self.regions.method!r} that give probabilities. {advice}"
            )

    @property
    def embeddings(self) -> Embeddings:
        """The model behind its caches."""
        return self.regions.embeddings

    @property
    def sources(self) -> tuple[str, str | None]:
        """The source of regions, and the judge. Fitted weights hold only for the same two."""
        return self.regions.method, self.judge.known_as if self.judge else None

    @cached_property
    def module(self) -> HeadModule:
        """The head as a torch module, on the model's device."""
        weights = self.head.weights
        if not self._hubs:
            weights = {name: w for name, w in weights.items() if not name.startswith("hubness.")}
        return replace(self.head, weights=weights).module(self.embeddings.device)

    @cached_property
    def reference(self) -> Reference:
        """The head's reference. What it lacks is asked of the model."""
        stored = self.head.reference
        if stored and stored.bank is not None:
            return stored
        general = Reference.encode(self.embeddings)
        return replace(stored, bank=general.bank) if stored else general

    def _batch_size(self, tables: Tables) -> int:
        images, values = _BATCH_LIMITS[self.embeddings.device == "cpu"]
        rows = len(tables.arrays["phrases"]) + 4 * len(tables.checks)
        return int(np.clip(values // (rows * max(len(self.regions.boxes), 256)), 1, images))

    def _ask_judge(
        self, items: Sequence[Picture], tables: list[Tables], ask_every_check: bool
    ) -> Sequence[Judgement | None]:
        if self.judge and tables[0].checks:
            return ask_judge(self.judge, items, tables, ask_every_check)
        return [None] * len(items)

    @property
    def _needs_whole(self) -> bool:
        """Whether the score uses the whole image's vector. The paper's does not."""
        return bool(self.settings.global_weight or self.settings.foil_weight or self.calibration)

    @property
    def _hubs(self) -> Calibration | Reference | None:
        """The images and captions against which hubness is measured, if it is."""
        return self.calibration or (self.head.reference if self.settings.foil_weight else None)

    def _hubness(self, vectors: np.ndarray, against: str) -> np.ndarray:
        others = getattr(self._hubs, against)
        return soft_maximum(vectors, others, self.head.weights["hubness.temperature"])


@dataclass
class WholeComparison:
    """A ``GlobalScorer`` with its model open. The methods mean what those above do."""

    embeddings: Embeddings
    regions: None = None

    def embed(self, texts: Sequence[Any], with_claims: bool = False) -> np.ndarray:
        return self.embeddings.texts([text_of(text) for text in texts])

    def shortlist_vectors(self, queries: Any) -> list[np.ndarray]:
        return list(queries[:, None])

    def matrix(self, items: Sequence[Any], queries: Any) -> np.ndarray:
        queries, columns = _distinct_rows(queries)
        candidates, rows = _distinct_rows(self._items(items))
        result = candidates @ queries.T
        if len(queries) < len(columns):
            result = result.take(columns, axis=1)
        return result[rows] if len(candidates) < len(rows) else result

    def paired(self, items: Sequence[Any], texts: Sequence[Sequence[Any]]) -> np.ndarray:
        queries = self.embed([text for row in texts for text in row])
        queries = queries.reshape(len(items), -1, queries.shape[1])
        return (queries * self._items(items)[:, None]).sum(axis=2)

    def breakdown(self, picture: Picture, text: Any, size: tuple[int, int]) -> ScoreBreakdown:
        score, box = float(self.matrix([picture], self.embed([text])).item()), (0, 0, *size)
        return ScoreBreakdown(score, [Share("whole", text_of(text), box, score, score)], [], box)

    def _items(self, items: Sequence[Any]) -> np.ndarray:
        if isinstance(items[0], Picture):
            return self.embeddings.images(items)
        return self.embeddings.texts([text_of(item) for item in items], "document")


Comparison = SegmentComparison | WholeComparison


def _distinct_rows(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows, and each row's position among them.

    A matrix product may round equal rows differently, which would break a tie.

    Examples
    --------
    >>> _distinct_rows(np.array([[1, 2], [3, 4], [1, 2]]))[1]
    array([0, 1, 0])
    """
    seen: dict[bytes, int] = {}
    positions = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in vectors])
    return vectors[np.unique(positions, return_index=True)[1]], positions


def _on_host(output: Output) -> Output:
    """Turn each tensor of an output into an array, with one copy from the device for them all."""
    import torch

    tensors = {name: field for name, field in output._asdict().items() if field is not None}
    flat = torch.cat([tensor.flatten() for tensor in tensors.values()]).cpu()
    parts = zip(tensors.items(), flat.split([t.numel() for t in tensors.values()]), strict=True)
    return output._replace(**{n: part.view(t.shape).to(t.dtype).numpy() for (n, t), part in parts})


def _cell(output: Output, image: int, caption: int) -> Output:
    """Return one pair's part of each field of an output."""
    return type(output)._make(None if field is None else field[image, caption] for field in output)
