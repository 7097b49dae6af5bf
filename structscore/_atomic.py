"""Writing a file so that a failure leaves the earlier one as it was."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, whose file takes the place of ``path`` if the block succeeds."""
    path = Path(path).expanduser()
    if path.exists() and not path.is_file():
        yield path  # A device or a pipe, such as /dev/stdout, is written directly.
        return
    with TemporaryDirectory(prefix=".structscore-", dir=path.resolve().parent) as folder:
        yield (temporary := Path(folder, path.name))
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path.resolve())
