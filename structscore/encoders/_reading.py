"""Decoding the next batch of images while the model runs on this one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Lock

from PIL import Image

from ..samples._api import DECODING_THREADS, Picture
from ._model import Model

Reader = Callable[[Sequence[Picture]], list[Image.Image]]


@contextmanager
def read_ahead(model: Model, expected: Iterable[Picture]) -> Iterator[Reader]:
    """Yield a function from pictures to prepared images, which is quickest for those expected."""
    waiting = {picture.key: picture for picture in reversed(list(expected))}
    started: dict[str, Future[Image.Image]] = {}
    pool, lock = ThreadPoolExecutor(DECODING_THREADS), Lock()

    def read(batch: Sequence[Picture]) -> list[Image.Image]:
        prepare = model.image_preparer()

        def load(picture: Picture) -> Image.Image:
            image = picture.read(model.reads_reduced)
            return prepare(image) if prepare else image

        futures = []
        with lock:
            for picture in batch:
                waiting.pop(picture.key, None)
                future = started.pop(picture.key, None)
                futures.append(future or pool.submit(load, picture))
            # Images that stay at their full size would take too much memory.
            while prepare and waiting and len(started) < model.image_batch:
                key, picture = waiting.popitem()
                started[key] = pool.submit(load, picture)
        return [future.result() for future in futures]

    try:
        yield read
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
