"""The generator of controlled two-by-two instances."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ..._progress import progress
from ..._validation import check_number, check_option
from .._data import Data
from .rendering import Renderer
from .sampling import VARIANTS, Scene, sample_swap

_MAX_SEED = 2**32 - 1


def make_swap_scenes(
    variant: str = "color",
    n: int = 10,
    random_state: int | np.random.RandomState | None = None,
) -> Data:
    """Render two-by-two instances whose images are alike but for one swap.

    The scenes hold cubes, spheres and cylinders, in the manner of CLEVR and BiSCoR-Ctrl. Each
    caption is true of its own image and false of the other, and both have the same words. Every
    object is wholly in view. Needs Mitsuba 3: ``pip install 'structscore[render]'``.

    Parameters
    ----------
    variant : {"color", "size", "material", "quantity", "spatial"}, default="color"
        What is exchanged: an attribute between two objects, the counts of two shapes, or the
        places of two objects. "colour" means "color".
    n : int, default=10
        The number of instances. Each has two images.
    random_state : int, RandomState instance or None, default=None
        Pass an int for the same scenes on every call. Instance ``i`` does not depend on `n`.

    Returns
    -------
    scenes : Data
        It unpacks as ``images, captions``, and has these attributes:

        images : list of (PIL.Image.Image, PIL.Image.Image)
            Each instance's two RGB images, of 224 x 224 pixels.
        captions : list of (str, str)
            Their true captions, in the same order.
        segments : list of (list of str, list of str)
            Each caption's gold segments: its two noun phrases, then the whole caption.
        objects : list of (list of dict, list of dict)
            Each image's objects, in the order of its caption, with the keys "shape", "color",
            "size", "material" and "box": (left, top, right, bottom), as ``Image.crop`` takes it.
        tags : list of str
            The variant, once for each instance.
        ids : list of str
            The variant and the instance's number, such as "color_007".

    See Also
    --------
    load_sample_scenes : Twelve such instances that need no renderer.

    Examples
    --------
    >>> scenes = make_swap_scenes("size", 1, random_state=0)
    >>> scenes.captions[0]
    ('a large cylinder and a small cube', 'a small cylinder and a large cube')
    >>> scenes.images[0][0].size
    (224, 224)
    """
    check_option("variant", variant, (*VARIANTS, "colour"))
    check_number("n", n, 1, integer=True)
    variant = "color" if variant == "colour" else str(variant)
    seed = _seed(random_state)
    renderer = Renderer()

    swaps = [sample_swap(variant, seed, i) for i in range(n)]
    images = []
    with progress(n, "Rendering scenes", "instance") as bar:
        for first, second in swaps:
            images.append((renderer.render(first.solids), renderer.render(second.solids)))
            bar.update()
    return Data(
        images=images,
        captions=[(first.caption, second.caption) for first, second in swaps],
        segments=[(first.segments, second.segments) for first, second in swaps],
        objects=[(_objects(first), _objects(second)) for first, second in swaps],
        tags=[variant] * n,
        ids=[f"{variant}_{i:03d}" for i in range(n)],
    )


def _seed(random_state: int | np.random.RandomState | None) -> int:
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(_MAX_SEED, dtype=np.uint32))
    check_number("random_state", random_state, 0, _MAX_SEED, integer=True)
    return int(random_state)


def _objects(scene: Scene) -> list[dict[str, Any]]:
    keys = ("shape", "color", "size", "material", "box")
    return [{key: getattr(solid, key) for key in keys} for solid in scene.solids]
