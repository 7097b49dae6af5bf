"""Finding the whole vectors nearest to a query's: by an exact scan, or with FAISS."""

from __future__ import annotations

import logging
import math
import struct
import sys
import warnings
import zlib
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from .._parallel import one_blas_thread
from ._contents import Contents, replace_file

APPROXIMATE_FROM = 200_000
"""With fewer slots than this, an exact scan is quick enough."""

_MOST_CELLS = 2**24  # Of similarities in memory at once.
_BLOCK = 16_384  # Vectors that are copied at once.
_MOST_UNSAVED = 10_000  # Vectors that each reader has to add to the saved codes.
_SPARE = 8  # The codes pick this many times the wanted number, and exact vectors decide.
_LEAST_PICKED = 256
_SAMPLE = 4096  # The most vectors that FAISS uses to find 16 centroids.
_HEADER = struct.Struct("<QII")


def exact_nearest(
    contents: Contents, terms: Sequence[np.ndarray], count: int, among: np.ndarray | None
) -> list[np.ndarray]:
    """Return, for each row of each array of ``terms``, the positions of its best images in order.

    ``among`` holds the positions to choose from, in order. There are at least ``count``.
    """
    slots = contents.slots if among is None else contents.slots[among]
    if 4 * len(slots) < len(contents.wholes.checksums):
        distinct, slots = np.unique(slots, return_inverse=True)
        vectors = contents.vectors(distinct)
    else:
        contents.wholes.check(slots)
        vectors = contents.wholes.unchecked.view("<f4")
    rows, step = np.concatenate(terms), max(1, _MOST_CELLS // max(len(vectors), len(slots)))
    best = np.array(
        [
            _best(similarities[slots], count)
            for start in range(0, len(rows), step)
            for similarities in (vectors @ rows[start : start + step].T).T
        ]
    )
    ends = np.cumsum([len(own) for own in terms])
    return np.split(best if among is None else among[best], ends[:-1])


class Codes:
    """Lets FAISS pick candidates by codes of two bits a dimension, and scans those exactly.

    The codes follow the slots, which only ever grow. So adding an image appends a code, and the
    code of a removed one is passed over. They can always be made again from the whole vectors.
    """

    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        (self._of_images, self._of_terms), self._faiss = _read_codes(contents) or _train(contents)
        total = len(contents.wholes.checksums)
        for start in range(self._faiss.ntotal, total, _BLOCK):
            slots = np.arange(start, min(start + _BLOCK, total))
            self._faiss.add(contents.vectors(slots) @ self._of_images)
            contents.wholes.release()

    @one_blas_thread()
    def nearest(self, terms: np.ndarray, count: int, among: np.ndarray | None) -> np.ndarray:
        """Return nearly what ``exact_nearest`` does, for one array of terms."""
        slots = self.contents.slots if among is None else self.contents.slots[among]
        wanted, total = max(_LEAST_PICKED, _SPARE * count), self._faiss.ntotal
        picks = math.ceil(wanted * max(1, total / len(slots)))
        if 4 * picks < len(slots):
            is_picked = np.zeros(total + 1, dtype=bool)  # FAISS pads with -1.
            found = self._faiss.search(terms @ self._of_terms, picks)[1]
            # A shortlist takes fewer images from the later terms.
            is_picked[found[0]] = is_picked[found[1:, : picks // 2]] = True
            picked = np.flatnonzero(is_picked[slots])
            # Too few are left if most of the nearest images are not among the allowed ones.
            if 2 * len(picked) >= wanted:
                among = picked if among is None else among[picked]
                self.contents.wholes.prefetch(slots[picked].tolist())
        [best] = exact_nearest(self.contents, [terms], count, among)
        self.contents.wholes.release()
        return best

    def save(self) -> None:
        """Write the codes beside the whole vectors."""
        import faiss

        matrices = np.array([self._of_images, self._of_terms], "<f4").view(np.uint8).ravel()
        data = np.concatenate([matrices, faiss.serialize_index(self._faiss)])
        count = self._faiss.ntotal
        header = _HEADER.pack(count, _fingerprint(self.contents, count), zlib.crc32(data.data))
        replace_file(codes_file(self.contents.wholes.path), header, data)


def open_codes(contents: Contents) -> Codes | None:
    """Return the codes, if there are enough images to need them and FAISS can be used."""
    if (total := len(contents.wholes.checksums)) < APPROXIMATE_FROM:
        return None
    if _has_faiss():
        return Codes(contents)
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


def codes_file(wholes: Path) -> Path:
    """Return where the codes of a file of whole vectors are kept."""
    return wholes.with_suffix(".faiss")


def lacks_codes(wholes: Path, total: int) -> bool:
    """Tell whether codes should be saved for a file of this many whole vectors."""
    if total < APPROXIMATE_FROM or not _has_faiss():
        return False
    return not 0 <= total - _read_file(wholes)[0] <= min(_MOST_UNSAVED, total // 20)


def _read_file(wholes: Path) -> tuple[int, int, np.ndarray | None]:
    """Return the count, the fingerprint and the bytes of sound codes, or else a count of 0."""
    path = codes_file(wholes)
    data = np.fromfile(path, np.uint8) if path.exists() else np.empty(0, np.uint8)
    if len(data) > _HEADER.size:
        count, fingerprint, checksum = _HEADER.unpack_from(data.data)
        if zlib.crc32(data[_HEADER.size :].data) == checksum:
            return count, fingerprint, data[_HEADER.size :]
    return 0, 0, None


def _read_codes(contents: Contents) -> Any:
    import faiss

    count, fingerprint, data = _read_file(contents.wholes.path)
    if data is None or fingerprint != _fingerprint(contents, count):
        return None
    width = contents.layout.width
    matrices, codes = np.split(data, [2 * 4 * width * (width + width % 2)])
    return matrices.view("<f4").reshape(2, width, -1).copy(), faiss.deserialize_index(codes)


def _train(contents: Contents) -> Any:
    """Return two matrices that keep the products of images and terms, and the empty codes.

    Rounding costs least when the two sides share the images' uneven spread equally. A random
    rotation then gives each pair of dimensions a like part of it.
    """
    import faiss

    total, width = len(contents.wholes.checksums), contents.layout.width
    logging.getLogger("structscore").warning(
        "Building the approximate index of %d images. fit and save store it.", total
    )
    parts = []
    for slots in np.array_split(np.linspace(0, total - 1, min(total, _SAMPLE), dtype=np.intp), 16):
        parts.append(contents.vectors(slots))
        contents.wholes.release()
    sample, even = np.concatenate(parts), width + width % 2
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(sample.T)))
    scales = (variances + 0.05 * variances.mean() + 1e-9) ** 0.25
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(even, even)))[0][:width]
    matrices = np.array([axes / scales @ turn, axes * scales @ turn], dtype=np.float32)
    codes = faiss.IndexPQFastScan(even, even // 2, 4, faiss.METRIC_INNER_PRODUCT)
    codes.train(sample @ matrices[0])
    return matrices, codes


def _fingerprint(contents: Contents, count: int) -> int:
    return zlib.crc32(contents.wholes.checksums[:count].astype("<u4").data)


def _best(similarities: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the highest numbers, best first. Ties keep their order."""
    best = np.flatnonzero(similarities >= np.partition(similarities, -count)[-count])
    return best[np.argsort(-similarities[best], kind="stable")[:count]]
