"""Comparing images with captions: both become batches of tensors, and the head does the rest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.exceptions import NotFittedError

from .._parallel import batched, one_blas_thread
from ..encoders._api import Embeddings
from ..evidence._api import (
    CaptionBatch,
    Captions,
    JudgeSource,
    Reference,
    Tables,
    encode_captions,
    parse_captions,
    shortlist_terms,
    soft_maximum,
)
from ..heads._api import Head, ScoreSettings
from ..regions._api import ImageBatch, Regions, View, encode_images, padded_tensor
from ..samples._api import Picture, Samples, captions_in
from ..text import Segmenter
from ._breakdown import ScoreBreakdown, take_apart
from ._calibration import Calibration
from ._claims import Pair, find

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
    judge: JudgeSource | None = None
    calibration: Calibration | None = None

    @property
    def embeddings(self) -> Embeddings:
        return self.regions.embeddings

    @property
    def sources(self) -> tuple[str, str | None]:
        """The source of regions, and the judge. Fitted weights hold only for the same two."""
        return self.regions.method, self.judge.known_as if self.judge else None

    @property
    def claim_prior(self) -> float:
        """The log odds that a claim is true, before its image is seen."""
        return self.head.weights.get("claim_prior", 0.0)

    @property
    def device(self) -> str:
        return self.embeddings.device

    @cached_property
    def module(self) -> HeadModule:
        weights = self.head.weights
        if not self._hubs:
            weights = {name: w for name, w in weights.items() if not name.startswith("hubness.")}
        return replace(self.head, weights=weights).module(self.device)

    @cached_property
    def reference(self) -> Reference:
        """The head's reference. What it lacks is asked of the model."""
        own = self.head.reference
        if own and own.bank is not None:
            return own
        general = Reference.encode(self.embeddings)
        return replace(own, bank=general.bank) if own else general

    def expect_verdicts(self, advice: str) -> None:
        """Refuse to give probabilities that nobody has calibrated."""
        if self.head.reference is None:
            raise NotFittedError(
                f"There are no weights for {self.embeddings.model.known_as} with "
                f"regions={self.regions.method!r} that give probabilities. {advice}"
            )

    def expect(self, samples: Samples) -> None:
        self.regions.expect(samples)

    def parse_ahead(self, rows: Sequence[Any]) -> None:
        """Have the parser remember the plain strings among these rows of captions."""
        plain: Any = [text for row in rows for text in captions_in(row) if isinstance(text, str)]
        Segmenter()._transform_texts(plain)

    def embed(self, texts: Sequence[Any], with_claims: bool = False) -> Captions:
        """Parse and encode captions. Their claims are found if the score or the caller asks."""
        with_claims, is_grid = with_claims or self.settings.foil_weight > 0, self.regions.is_grid
        each = parse_captions(texts, is_grid, with_claims)
        return Captions.embed(
            self.embeddings, self.reference if with_claims or is_grid else None, each
        )

    def shortlist_vectors(self, queries: Captions) -> list[np.ndarray]:
        weight = self.head.weights.get("hubness.centre", 0.0) if self._hubs else 0.0
        return [shortlist_terms(queries, caption, weight) for caption in queries.each]

    def tables(self, captions: Captions) -> Tables:
        return Tables(captions, partial(self._hubness, of="images"))

    def encode_images(
        self, views: Sequence[View], tables: Sequence[Tables]
    ) -> tuple[ImageBatch, Any]:
        """Return the batch, with what these captions need of it, and each image's hubness."""
        # The paper's score alone needs no whole image, which would cost exact crops one more pass.
        has_whole = self.settings.global_weight or self.regions.is_grid or self._hubs
        extras = [own.needs | {"whole"} if has_whole or own.checks else set() for own in tables]
        extras *= len(views) // len(tables)
        hubness = np.zeros(len(views))
        if self._hubs:
            hubness = self._hubness(np.stack([view.whole for view in views]), of="captions")
        images = encode_images(views, self.device, extras, self._label_vectors)
        return images, padded_tensor([hubness], self.device)[0]

    def run(
        self,
        views: Sequence[View],
        tables: Sequence[Tables],
        captions: CaptionBatch | None = None,
        with_checks: bool = False,
    ) -> Output:
        """Return the head's output for some images, each with its own tables or all with one."""
        from ..encoders._api import default_settings

        with default_settings(), one_blas_thread():
            images, hubness = self.encode_images(views, tables)
            captions = captions or encode_captions(tables, self.device)
            answers = None
            if self.judge and tables[0].checks:
                own = [*tables] * (len(views) // len(tables))
                pictures = [view.picture for view in views]
                answers = self.judge.encode(pictures, own, with_checks, self.device)
            return self.module(images, captions, self.settings, hubness, answers)

    def matrix(self, items: Sequence[Picture], queries: Captions) -> np.ndarray:
        tables = self.tables(queries)
        self._ask_judge(items, [tables] * len(items), False)
        views = (view for _, view in self.regions.each(items, on_device=True))
        return self._against_all(views, tables, "score")

    def scores(self, views: Iterable[View], queries: Captions) -> np.ndarray:
        return self._against_all(views, self.tables(queries), "score")

    def log_odds(self, views: Iterable[View], queries: Captions) -> np.ndarray:
        return self._against_all(views, self.tables(queries), "caption_logit")

    def paired(self, items: Sequence[Picture], texts: Sequence[Sequence[Any]]) -> np.ndarray:
        result = np.empty((len(items), len(texts[0])), dtype=np.float32)
        for positions, _, _, output in self._each_with_its_own(items, texts, False, False):
            result[positions] = output.score.cpu().numpy()
        return result

    def pairs(
        self,
        items: Sequence[Picture],
        texts: Sequence[Any],
        with_checks: bool,
        with_claims: bool = True,
    ) -> Iterator[tuple[int, Pair]]:
        """Yield, in any order, each picture's position and all that was found for its caption."""
        batches = self._each_with_its_own(items, [[t] for t in texts], with_claims, with_checks)
        for positions, views, captions, output in batches:
            arrays = _on_host(output)
            for row, (position, view, own) in enumerate(
                zip(positions, views, captions, strict=True)
            ):
                fields = type(output)(*(a if a is None else a[row, 0] for a in arrays))
                yield position, Pair(view, own, fields, self.embeddings)

    def breakdown(self, picture: Picture, text: Any, size: tuple[int, int]) -> ScoreBreakdown:
        [(_, pair)] = self.pairs([picture], [text], with_checks=True, with_claims=False)
        findings = find(pair, self.claim_prior, self.regions, size) if pair.caption.claims else []
        return take_apart(pair, findings, self.regions, self.settings, size)

    def _against_all(self, views: Iterable[View], tables: Tables, field: str) -> np.ndarray:
        """Return one field of the output, for each image and every caption."""
        captions = encode_captions([tables], self.device)
        blocks = [np.empty((0, captions.wholes.shape[1]), np.float32)]
        for some in batched(views, self._batch_size(tables)):
            blocks.append(getattr(self.run(some, [tables], captions), field).float().cpu().numpy())
        return np.concatenate(blocks)

    def _each_with_its_own(
        self,
        items: Sequence[Picture],
        texts: Sequence[Sequence[Any]],
        with_claims: bool,
        with_checks: bool,
    ) -> Iterator[tuple[list[int], Sequence[View], list[Captions], Output]]:
        """Yield batches of positions, with their views, their captions and the head's output."""
        views = self.regions.each(items, on_device=not with_checks)
        # Once the first view is there, the model works on the next ones while the texts are parsed.
        first = next(views)
        captions = self.embed([text for row in texts for text in row], with_claims)
        ends = pairwise(np.cumsum([0, *map(len, texts)]))
        own = [captions.take(range(start, end)) for start, end in ends]
        with one_blas_thread():
            tables = list(map(self.tables, own))
        self._ask_judge(items, tables, with_checks)
        each = ((p, view) for positions, view in chain([first], views) for p in positions)
        for some in batched(each, min(map(self._batch_size, tables))):
            positions, seen = [p for p, _ in some], [view for _, view in some]
            output = self.run(seen, [tables[p] for p in positions], with_checks=with_checks)
            yield positions, seen, [own[p] for p in positions], output

    def _label_vectors(self, labels: Sequence[str]) -> np.ndarray:
        return self.reference.words(self.embeddings, labels)

    def _batch_size(self, tables: Tables) -> int:
        images, values = _BATCH_LIMITS[self.device == "cpu"]
        rows = len(tables.arrays["phrases"]) + 4 * len(tables.checks)
        return int(np.clip(values // (rows * max(len(self.regions.boxes), 256)), 1, images))

    def _ask_judge(self, items: Sequence[Picture], tables: list[Tables], with_checks: bool) -> None:
        if self.judge and tables[0].checks:
            self.judge.ask_ahead(items, tables, with_checks)

    @property
    def _hubs(self) -> Calibration | Reference | None:
        """The images and captions against which hubness is measured, if it is."""
        return self.calibration or (self.head.reference if self.settings.foil_weight else None)

    def _hubness(self, vectors: np.ndarray, of: str) -> np.ndarray:
        others = getattr(self._hubs, of, None)
        return soft_maximum(vectors, others, self.head.weights["hubness.temperature"])


def _on_host(fields: Sequence[Any]) -> list[Any]:
    """Return each tensor as an array, from one copy of them all. None stays None."""
    import torch

    tensors = [field for field in fields if field is not None]
    flat = torch.cat([tensor.flatten() for tensor in tensors]).cpu()
    parts = iter(flat.split([tensor.numel() for tensor in tensors]))
    return [f if f is None else next(parts).view(f.shape).to(f.dtype).numpy() for f in fields]
