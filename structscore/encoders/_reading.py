"""Preparing the next batch of images while the model runs on this one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Lock
from typing import Any

from PIL import Image

from ..samples._api import DECODING_THREADS, Picture
from ._model import Model

Reader = Callable[[Sequence[Picture]], list[Image.Image]]


@contextmanager
def read_ahead(model: Model, expected: list[Picture]) -> Iterator[Reader]:
    """Yield a function from pictures to prepared images, which is quickest for those expected."""
    waiting, lock = {picture.key: picture for picture in reversed(expected)}, Lock()
    started: dict[str, Any] = {}

    def load(picture: Picture, prepare: Callable[[Image.Image], Image.Image] | None) -> Image.Image:
        image = picture.read(model.reads_reduced)
        return prepare(image) if prepare else image

    def read(batch: Sequence[Picture]) -> list[Image.Image]:
        prepare = model.image_preparer()
        with lock:
            futures = [
                started.pop(p.key, None) or pool.submit(load, waiting.pop(p.key, p), prepare)
                for p in batch
            ]
            # Images that stay at their full size would take too much memory.
            while prepare and waiting and len(started) < model.image_batch:
                key, picture = waiting.popitem()
                started[key] = pool.submit(load, picture, prepare)
        return [future.result() for future in futures]

    with ThreadPoolExecutor(DECODING_THREADS) as pool:
        yield read
