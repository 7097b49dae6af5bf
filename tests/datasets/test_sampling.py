"""The scenes as descriptions, with no renderer."""

import re
from collections import Counter
from dataclasses import asdict
from functools import cache
from itertools import combinations

import numpy as np
import pytest

from structscore.datasets import find_swaps
from structscore.datasets._scenes.sampling import VARIANTS, sample_swap

N = 120
NUMBERS = {"two": 2, "three": 3, "four": 4, "five": 5}
# Whether the relation holds between two solids, judged in the picture and in the room.
RELATIONS = {
    "to the left of": lambda a, b: a.box[2] < b.box[0] and a.y == b.y,
    "to the right of": lambda a, b: a.box[0] > b.box[2] and a.y == b.y,
    "in front of": lambda a, b: a.box[3] > b.box[3] and a.y < b.y and a.lift == b.lift,
    "behind": lambda a, b: a.box[3] < b.box[3] and a.y > b.y and a.lift == b.lift,
    "above": lambda a, b: a.box[3] < b.box[1] and a.lift > b.lift,
    "below": lambda a, b: a.box[1] > b.box[3] and a.lift < b.lift,
}
every_variant = pytest.mark.parametrize("variant", VARIANTS)


@cache
def swaps(variant):
    return [sample_swap(variant, 0, i) for i in range(N)]


def named(phrase, solids):
    words = set(phrase.split())
    return [s for s in solids if words <= {"a", s.shape, s.color, s.size, s.material}]


def holds(phrase, solids):
    count, _, shapes = phrase.partition(" ")
    if count in NUMBERS:
        return len(named(shapes.removesuffix("s"), solids)) == NUMBERS[count]
    return len(named(phrase, solids)) == 1


def is_true(caption, solids):
    first, link, second = re.split(f" (and|{'|'.join(RELATIONS)}) ", caption)
    if not (holds(first, solids) and holds(second, solids)):
        return False
    return link == "and" or RELATIONS[link](*named(first, solids), *named(second, solids))


@every_variant
def test_a_caption_is_true_of_its_scene_alone(variant):
    for swap in swaps(variant):
        truth = [[is_true(told.caption, seen.solids) for told in swap] for seen in swap]
        assert truth == [[True, False], [False, True]], swap
    assert len(find_swaps([(a.caption, b.caption) for a, b in swaps(variant)])) == N


@every_variant
def test_segments_and_solids_follow_the_caption(variant):
    for scene in (scene for swap in swaps(variant) for scene in swap):
        first, second, whole = scene.segments
        assert re.fullmatch(f"(a )?{first} .+ {second}", whole)
        assert scene.solids[0].shape in first
        assert scene.solids[-1].shape in second


@every_variant
def test_nothing_changes_but_the_swap(variant):
    allowed = {"quantity": {"shape"}, "spatial": {"x", "y", "lift"}}.get(variant, {variant})
    for one, other in swaps(variant):
        after = other.solids[::-1] if variant == "spatial" else other.solids
        pairs = zip(one.solids, after, strict=True)
        changed = {key for a, b in pairs for key, _ in asdict(a).items() ^ asdict(b).items()}
        assert len(changed) == 1
        assert changed <= allowed


@every_variant
def test_every_solid_is_in_the_frame_and_clear_of_the_others(variant):
    for scene in (scene for swap in swaps(variant) for scene in swap):
        boxes = [solid.box for solid in scene.solids]
        assert np.min(boxes) > 0 and np.max(boxes) < 224
        for a, b in combinations(boxes, 2):
            assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]


def test_large_looks_larger_whatever_the_distance():
    for scene in (scene for swap in swaps("size") for scene in swap):
        area = {s.size: (s.box[2] - s.box[0]) * (s.box[3] - s.box[1]) for s in scene.solids}
        assert area["large"] > 1.2 * area["small"]


@every_variant
def test_order_carries_no_information(variant):
    heads = Counter()
    for one, other in swaps(variant):
        first, last = one.solids[0], one.solids[-1]
        heads["caption sorts first"] += one.caption < other.caption
        heads["named first is left"] += first.box[0] + first.box[2] < last.box[0] + last.box[2]
        heads["named first is higher"] += first.box[1] + first.box[3] < last.box[1] + last.box[3]
        heads["shape sorts first"] += first.shape < last.shape
    # Three standard deviations of a fair coin.
    assert all(abs(count - N / 2) < 1.5 * N**0.5 for count in heads.values()), heads


def test_every_relation_occurs():
    found = {name for name in RELATIONS for one, _ in swaps("spatial") if name in one.caption}
    assert found == set(RELATIONS)


def test_solids_that_find_no_room_shrink():
    one, _ = sample_swap("spatial", 0, 40)
    assert " behind " in one.caption
    assert [solid.size for solid in one.solids] == ["small", "small"]


def test_a_seed_keeps_its_scenes():
    assert [sample_swap(variant, 0, 0)[1].caption for variant in VARIANTS] == [
        "a cyan cube and a blue cylinder",
        "a small cylinder and a large cube",
        "a rubber cylinder and a metal sphere",
        "four spheres and five cylinders",
        "a gray cube above a red sphere",
    ]
    assert sample_swap("color", 1, 0) not in swaps("color")
