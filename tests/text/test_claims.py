"""What a caption claims."""

import pytest

from structscore import Segmenter, Segments
from structscore.text._api import Thing, affirmed, affirmed_sentences, find_claims


def graph_of(caption):
    return Segmenter().transform([caption])[0].graph


def claims_of(caption, kind):
    return [claim for claim in find_claims(graph_of(caption), caption) if claim.kind == kind]


@pytest.mark.parametrize(
    ("caption", "kind", "expected"),
    [
        ("a black cat and a white dog", "object", ["cat", "dog"]),
        ("a black cat", "attribute", ["black cat"]),
        ("the cat is black and the dog is white", "attribute", ["black cat", "white dog"]),
        ("a beautiful red rose", "attribute", ["red rose"]),
        ("a dog running", "attribute", ["dog running"]),
        ("a girl in white", "attribute", ["white girl"]),
        ("the man's red hat", "attribute", ["red hat"]),
        ("a cup larger than a bowl", "attribute", ["cup larger than bowl"]),
        ("a car that is not red", "attribute", ["car not red"]),
        ("a dog that is not running", "attribute", ["dog not running"]),
        ("three dogs", "count", ["three dogs"]),
        ("a woman with children", "count", ["one woman", "several children"]),
        ("a cup to the left of a bowl", "position", ["cup to the left of bowl"]),
        ("a cup on the right", "position", ["cup on the right"]),
        ("a man without a hat", "absence", ["no hat"]),
        ("a man without a hat", "object", ["man"]),
        ("a park with no sign of a dog", "absence", ["no dog"]),
        ("a street without any sign of cars", "absence", ["no cars"]),
        ("there isn't any sign of a dog", "absence", ["no dog"]),
        ("a street with no signs", "absence", ["no signs"]),
        ("zero dogs", "absence", ["no dogs"]),
        ("0 dogs on a sofa", "object", ["sofa"]),
        ("more than two dogs", "count", ["several dogs"]),
        ("there are not three dogs", "absence", []),
        ("a dog not larger than a cat", "absence", []),
        ("a dog not chasing a cat", "absence", ["dog not chasing cat"]),
        ("a man with no beard and a woman with a beard", "absence", []),
        ("a red car and no blue cars", "absence", ["no blue cars"]),
        ("no red cars", "absence", ["no red cars"]),
        ("a dog chasing a cat", "role", ["dog chasing cat"]),
        ("a dog chasing a dog", "role", []),
        ("a man riding a bicycle", "role", []),
        ("a boy playing with a dog", "role", []),
        ("a man standing next to a woman", "role", []),
    ],
)
def test_claims(caption, kind, expected):
    assert [claim.text for claim in claims_of(caption, kind)] == expected


def test_spans_index_the_callers_own_caption():
    caption = "Two  BLACK cats above a rug"
    spans = {c.kind: caption[slice(*c.span)] for c in reversed(find_claims(graph_of(caption)))}
    assert spans == {"count": "Two", "attribute": "BLACK", "object": "cats", "position": "above"}


@pytest.mark.parametrize(
    ("caption", "test", "other", "value"),
    [
        ("a black cat and a white dog", "colour", "dog", (0, 0)),
        ("a black cat and a black dog", "colour", None, (0, 0)),
        ("a wooden chair and a red table", "material", None, (0, 0)),
        ("a small cup and a large bowl", "size", "bowl", (-1, 0)),
        ("a big cat and a huge dog", "quality", None, (0, 0)),
        ("a yellow hydrant with a green cap", "colour", None, (0, 0)),
    ],
)
def test_an_attribute_is_compared_only_with_its_like_on_a_separate_object(
    caption, test, other, value
):
    [check] = claims_of(caption, "attribute")[0].checks
    assert (check.test, check.other and check.other.name, check.value) == (test, other, value)


def test_two_shirts_are_told_apart_by_their_wearers():
    red, _ = claims_of("a man in a red shirt and a woman in a blue shirt", "attribute")
    assert red.checks[0][1:3] == (Thing("shirt", (), "man"), Thing("shirt", (), "woman"))


@pytest.mark.parametrize(
    ("caption", "test", "value"),
    [
        ("a cup to the left of a bowl", "position", (-1, 0)),
        ("a red ball above a blue ball", "position", (0, -1)),
        ("a cat under a table", "position", (0, 1)),
        ("a tree behind a house", "depth", (0, -1)),
    ],
)
def test_directions(caption, test, value):
    [[check]] = (claim.checks for claim in claims_of(caption, "position"))
    assert (check.test, check.value) == (test, value)


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("a man without a hat", "a man"),
        ("A bench and no dog in the park", "A bench in the park"),
        ("The image does not show a dog.", "a photo"),
        ("dog not in water", "dog"),
        ("no cars", "a photo"),
        ("a man with a hat", "a man with a hat"),
    ],
)
def test_what_is_denied_is_left_out_of_the_whole_caption(caption, expected):
    assert affirmed(caption, graph_of(caption)) == expected


def test_only_sentences_that_affirm_something_are_compared_with_the_picture():
    graph = graph_of(caption := "The mood is calm.  A Dog with no hat. There is no cat. A sofa.")
    assert affirmed_sentences(caption, graph, find_claims(graph)) == ["A Dog", "A sofa"]


def test_a_thing_that_is_named_again_is_one_claim():
    objects = [("cat", ["black"])] * 500
    claims = find_claims(Segments.from_graph("black cat", objects).graph)
    assert [claim.text for claim in claims] == ["black cat", "cat"]
