"""Finding the whole vectors nearest to a query's: by an exact scan, or with FAISS."""

from __future__ import annotations

import logging
import math
import struct
import sys
import warnings
import zlib
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from .._parallel import one_blas_thread
from ._contents import Contents, replace_file

APPROXIMATE_FROM = 200_000
"""With fewer slots than this, an exact scan is quick enough."""

_MAX_SIMILARITIES = 2**24  # In memory at once.
_BLOCK = 16_384  # Vectors that are copied at once.
_MAX_UNSAVED = 10_000  # Vectors that each reader may have to add to the saved FAISS index.
_OVERSAMPLING = 4  # FAISS picks this many times the wanted number, and the exact vectors decide.
_MIN_PICKED = 640
_SAMPLE = 4096  # The most vectors that FAISS uses to find 16 centroids.
_HEADER = struct.Struct("<QII")


def best_positions(values: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the highest values, best first. Ties keep their order."""
    best = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return best[np.argsort(-values[best], kind="stable")[:count]]


def exact_nearest(
    contents: Contents, queries: np.ndarray, count: int, among: np.ndarray
) -> np.ndarray:
    """Return the positions of each query's ``count`` nearest images, best first.

    ``among`` holds the positions to choose from, in order. There are at least ``count``.
    """
    slots = contents.slots[among]
    if 4 * len(slots) < len(contents.wholes):  # Copying a few vectors is quicker than a full scan.
        distinct, slots = np.unique(slots, return_inverse=True)
        vectors = contents.vectors(distinct)
    else:
        contents.wholes.check(slots)
        vectors = contents.wholes.unchecked.view("<f4")
    step = max(1, _MAX_SIMILARITIES // max(len(vectors), len(slots)))
    best = [
        best_positions(similarities[slots], count)
        for start in range(0, len(queries), step)
        for similarities in (vectors @ queries[start : start + step].T).T
    ]
    return among[np.array(best)]


class ApproximateIndex:
    """Lets FAISS pick images by codes of two bits a dimension, and scans those exactly.

    There is a code for each slot, and slots are only ever appended. The code of a removed image is
    passed over. The codes can always be made again from the whole vectors.
    """

    def __init__(self, contents: Contents) -> None:
        self.contents, total = contents, len(contents.wholes)
        self._maps, self._faiss = _load(contents) or _train(contents)
        for start in range(self._faiss.ntotal, total, _BLOCK):
            slots = np.arange(start, min(start + _BLOCK, total))
            self._faiss.add(contents.vectors(slots) @ self._maps[0])
            contents.wholes.release()

    @one_blas_thread()
    def nearest(self, query: np.ndarray, count: int, among: np.ndarray) -> np.ndarray:
        """Return nearly what ``exact_nearest`` does, for one query."""
        slots, wanted = self.contents.slots[among], max(_MIN_PICKED, _OVERSAMPLING * count)
        picks = math.ceil(wanted * max(1, self._faiss.ntotal / len(slots)))
        if 4 * picks < len(slots):
            found = self._faiss.search(query[None] @ self._maps[1], picks)[1]
            picked = np.flatnonzero(np.isin(slots, found, kind="table"))
            # Too few are left if most of the nearest images are not among the allowed ones.
            if 2 * len(picked) >= wanted:
                among = among[picked]
                self.contents.wholes.prefetch(slots[picked].tolist())
        [best] = exact_nearest(self.contents, query[None], count, among)
        self.contents.wholes.release()
        return best

    def save(self) -> None:
        """Write the codes beside the whole vectors."""
        import faiss

        maps = self._maps.astype("<f4").view(np.uint8).ravel()
        data = np.concatenate([maps, faiss.serialize_index(self._faiss)])
        count = self._faiss.ntotal
        header = _HEADER.pack(count, _fingerprint(self.contents, count), zlib.crc32(data.data))
        replace_file(faiss_file(self.contents.wholes.path), header, data)


def open_approximate(contents: Contents) -> ApproximateIndex | None:
    """Return the approximate index, if there are enough images to need it and FAISS can be used."""
    if (total := len(contents.wholes)) < APPROXIMATE_FROM:
        return None
    if _has_faiss():
        return ApproximateIndex(contents)
    if sys.platform != "darwin":
        warnings.warn(
            f"Each query reads all {total:,} whole vectors. To search much faster, get FAISS "
            "1.16 or later: pip install 'structscore[faiss]'.",
            stacklevel=2,
        )
    return None


def _has_faiss() -> bool:
    # On macOS, FAISS and torch each bring an OpenMP runtime, and the second ends the process.
    if sys.platform == "darwin" or find_spec("faiss") is None:
        return False
    import faiss

    # The fast scan of earlier versions loses matches among wide vectors.
    return tuple(map(int, faiss.__version__.split(".")[:2])) >= (1, 16)


def faiss_file(wholes: Path) -> Path:
    """Return where the codes of a file of whole vectors are kept."""
    return wholes.with_suffix(".faiss")


def needs_saving(wholes: Path, total: int) -> bool:
    """Tell whether the FAISS file lags too far behind a file of this many whole vectors."""
    if total < APPROXIMATE_FROM or not _has_faiss():
        return False
    return not 0 <= total - _read_file(wholes)[0] <= min(_MAX_UNSAVED, total // 20)


def _read_file(wholes: Path) -> tuple[int, int, np.ndarray | None]:
    """Return the FAISS file's count, fingerprint and bytes. A damaged file has a count of 0."""
    path = faiss_file(wholes)
    data = np.fromfile(path, np.uint8) if path.exists() else np.empty(0, np.uint8)
    if len(data) > _HEADER.size:
        count, fingerprint, checksum = _HEADER.unpack_from(data.data)
        if zlib.crc32(data[_HEADER.size :].data) == checksum:
            return count, fingerprint, data[_HEADER.size :]
    return 0, 0, None


def _load(contents: Contents) -> Any:
    """Return what ``_train`` does, with the saved codes, if they are of these vectors."""
    import faiss

    count, fingerprint, data = _read_file(contents.wholes.path)
    if data is None or fingerprint != _fingerprint(contents, count):
        return None
    width = contents.layout.width
    maps, codes = np.split(data, [2 * 4 * width * (width + width % 2)])
    return maps.view("<f4").reshape(2, width, -1).copy(), faiss.deserialize_index(codes)


def _train(contents: Contents) -> Any:
    """Return linear maps for images and for queries, and a trained FAISS index without codes.

    The maps preserve inner products. They divide the images' covariance equally between the two
    sides, where quantisation loses least, and a random rotation spreads it over the dimensions.
    """
    import faiss

    total, width = len(contents.wholes), contents.layout.width
    logging.getLogger("structscore").warning(
        "Building the approximate index of %d images. fit and save store it.", total
    )
    sample = contents.vectors(np.linspace(0, total - 1, min(total, _SAMPLE), dtype=np.intp))
    even = width + width % 2
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(sample.T)))
    scales = (variances + 0.05 * variances.mean() + 1e-9) ** 0.25
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(even, even)))[0][:width]
    maps = np.array([axes / scales @ rotation, axes * scales @ rotation], dtype=np.float32)
    codes = faiss.IndexPQFastScan(even, even // 2, 4, faiss.METRIC_INNER_PRODUCT)
    codes.train(sample @ maps[0])
    return maps, codes


def _fingerprint(contents: Contents, count: int) -> int:
    return zlib.crc32(contents.wholes.checksums[:count].astype("<u4").data)
