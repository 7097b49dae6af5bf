"""Progress bars, which appear only on long work and only where someone is watching."""

from __future__ import annotations

import sys
from typing import Any

_DELAY_SECONDS = 3.0


def progress(total: int, description: str, unit: str) -> Any:
    """Return a tqdm bar on standard error, which is drawn only on a terminal or in a notebook.

    ``TQDM_DISABLE=1`` hides it there too.
    """
    from tqdm import tqdm

    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        total=total,
        desc=description,
        unit=unit,
        delay=_DELAY_SECONDS,
        mininterval=0.2,
        leave=False,
        # Passing disable=False would overrule TQDM_DISABLE.
        **({} if is_watched else {"disable": True}),
    )
