"""Finding the images under a folder."""

from __future__ import annotations

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from ._images import SUFFIXES

# Where network drives and operating systems keep thumbnails and deleted files.
_SYSTEM_FOLDERS = {
    *("@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot", "$recycle.bin"),
    *("recycler", "system volume information", "lost+found", "__macosx"),
}
# Camera raw files, other pictures that Pillow is not asked to read, and videos.
_UNREAD = """
    .3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .iiq .kdc .mef .mos .mrw .nef .nrw .orf .pef .raf .raw
    .rw2 .rwl .sr2 .srf .srw .x3f .dcm .eps .exr .hdr .hif .jxl .psd .svg .tga .xcf
    .3gp .avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .ogv .webm .wmv
"""
_UNREAD_SUFFIXES = frozenset(_UNREAD.split())


def list_images(folder: str | Path, skip: Callable[[str, str], object] | None = None) -> list[Path]:
    """Return the files with an image suffix under a folder, in order.

    Links to folders are followed, and each folder is listed once. Hidden files and the folders of
    recycle bins and thumbnails are left out. One warning counts the raw files and videos.

    A subfolder that cannot be read is an ``OSError``, unless ``skip`` is given, which is then
    called with its path and the reason.
    """

    found: list[Path] = []
    unread: Counter[str] = Counter()
    for root, names in walk(folder, skip):
        for name in names:
            if (suffix := os.path.splitext(name)[1].lower()) in SUFFIXES:
                found.append(Path(root, name))
            elif suffix in _UNREAD_SUFFIXES:
                unread[suffix] += 1
    if unread:
        counts = ", ".join(f"{count:,} {suffix}" for suffix, count in sorted(unread.items()))
        warnings.warn(
            f"Passed over {unread.total():,} file(s) under {str(folder)!r} whose format is not "
            f"read: {counts}. Export them as JPEG or PNG to include them.",
            stacklevel=2,
        )
    return sorted(found)


def is_hidden(name: str) -> bool:
    """Tell whether a file or folder of this name is left out of a listing."""
    return name.startswith(".") or name.lower() in _SYSTEM_FOLDERS


def walk(
    folder: str | Path, skip: Callable[[str, str], object] | None = None
) -> Iterator[tuple[str, list[str]]]:
    """Yield each folder that ``list_images`` reads, with the names of its files.

    Links are followed last, so that a folder is listed under its real path if it can be.
    """

    def on_error(error: OSError) -> None:
        path = Path(error.filename or folder)
        reason = (
            f"The folder {str(path)!r} cannot be read ({error.strerror or error}). "
            "Check its drive and its permissions."
        )
        if skip is None or path == Path(folder):
            raise type(error)(reason) from None
        skip(str(path), reason)

    top = os.fspath(folder)
    starts, seen, real_top = [top], set(), Path(os.path.realpath(top))
    for start in starts:
        for root, folders, files in os.walk(start, onerror=on_error):
            real = os.path.realpath(root)
            # A link to a folder above the top is a loop too, and would bring in its neighbours.
            if real in seen or Path(real) in real_top.parents:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not is_hidden(name))
            starts += filter(os.path.islink, (os.path.join(root, name) for name in folders))
            yield root, [name for name in files if not is_hidden(name)]
