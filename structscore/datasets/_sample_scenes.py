"""The dozen swap scenes that ship with the package."""

from __future__ import annotations

import json
from pathlib import Path

from ._data import Data

_FOLDER = Path(__file__).resolve().parent / "data" / "scenes"


def load_sample_scenes() -> Data:
    """Load twelve two-by-two instances in which two objects exchange an attribute.

    The 224 x 224 images were rendered for this project with Mitsuba 3, in the manner of CLEVR
    and BiSCoR-Ctrl. Out of a set of 200, these are the first six colour swaps and the first two
    each of size, material and quantity: no score had a part in the choice. Twelve instances
    show how the scorers work, and are too few to rank them.

    Returns
    -------
    scenes : Data
        It unpacks as ``images, captions``, and has these attributes:

        images : list of (str, str)
            The paths of each instance's two images.
        captions : list of (str, str)
            Their true captions, in the same order.
        segments : list of (list of str, list of str)
            Each caption's gold segments: its two objects, then the whole caption.
        tags : list of str
            What is exchanged: "color", "size", "material" or "quantity".
        ids : list of str
            The name of each instance.

    Examples
    --------
    >>> scenes = load_sample_scenes()
    >>> scenes.captions[0]
    ('a yellow cube and a brown sphere', 'a brown cube and a yellow sphere')
    >>> scenes.segments[0][0]
    ['yellow cube', 'brown sphere', 'a yellow cube and a brown sphere']
    """
    lines = (_FOLDER / "examples.jsonl").read_text(encoding="utf-8").splitlines()
    rows = [json.loads(line) for line in lines]
    folder = _FOLDER / "images"
    return Data(
        images=[(str(folder / row["image_0"]), str(folder / row["image_1"])) for row in rows],
        captions=[(row["caption_0"], row["caption_1"]) for row in rows],
        segments=[(row["segments_0"], row["segments_1"]) for row in rows],
        tags=[row["tag"] for row in rows],
        ids=[row["id"] for row in rows],
    )
