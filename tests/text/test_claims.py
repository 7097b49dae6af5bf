"""What a caption claims."""

import pickle

import pytest

from structscore import Segmenter, Segments
from structscore.text._api import (
    SceneGraph,
    Thing,
    affirmed,
    affirmed_sentences,
    find_claims,
    unclaimed_phrases,
)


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
        ("a set of five red squares", "count", ["five squares"]),
        ("a set of five red squares", "attribute", ["red squares"]),
        ("a row of 4 chairs", "count", ["4 chairs"]),
        ("two rows of four chairs", "count", ["several chairs"]),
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
        ("Nobody is in the boat, but several people can be seen.", "object", ["boat", "people"]),
        ("Nobody is in the boat, but several people can be seen.", "absence", []),
        ("No one is on the bench, and a woman walks past.", "absence", []),
        ("A dog sits, but a cat stands.", "object", ["dog", "cat"]),
        ("no animals but a dog", "object", ["dog"]),
        ("nothing but sand", "object", ["sand"]),
        ("a small but sturdy table", "object", ["table"]),
        ("A library is a place where one can learn.", "object", ["library"]),
        ("Several bowls have been set down on the tables", "object", ["bowls", "tables"]),
        ("A couple of backpacks can also be spotted among the group", "attribute", []),
        ("A dog can be spotted on the grass.", "attribute", []),
        ("a spotted dog", "attribute", ["spotted dog"]),
        ("A train is here with passengers waiting to board.", "object", ["train", "passengers"]),
        ("On the left are a cup and a fork.", "position", ["cup on the left", "fork on the left"]),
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
    assert (check.type, check.other and check.other.name, check.value) == (test, other, value)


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
    assert (check.type, check.value) == (test, value)


@pytest.mark.parametrize(
    ("caption", "directions"),
    [
        ("A motorcycle is in the bottom right corner.", [(0, 1), (1, 0)]),
        ("A clock in the top-left corner of the image.", [(0, -1), (-1, 0)]),
        ("In the upper right corner, there is a clock.", [(0, -1), (1, 0)]),
        ("a dog at the lower left", [(0, 1), (-1, 0)]),
        ("a dog on the far left", [(-1, 0)]),
        ("a dog on the right hand side of the photo", [(1, 0)]),
        ("a kite in the upper half of the frame", [(0, -1)]),
        ("a cup in the right hand", []),
        ("a cup on the top shelf", []),
    ],
)
def test_places_in_the_picture(caption, directions):
    checks = [check for claim in claims_of(caption, "position") for check in claim.checks]
    assert [(check.other, check.value) for check in checks] == [(None, d) for d in directions]


def test_a_count_of_two_words():
    [claim] = claims_of("a stack of twenty-five plates", "count")
    assert claim.checks[0].value == (25, 0)


@pytest.mark.parametrize(
    ("title", "product", "colour"),
    [
        ("USB Headset with Boom Microphone for Call Center, Black", "usb headset", "black"),
        ("Wireless Gaming Mouse with RGB Lighting, White", "gaming mouse", "white"),
        ("Laptop Backpack for Men, Dark Grey", "laptop backpack", "grey"),
    ],
)
def test_a_title_claims_its_product_and_colour(title, product, colour):
    assert claims_of(title, "object")[0].text == product
    assert [claim.text for claim in claims_of(title, "attribute")] == [f"{colour} {product}"]


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A player scores a goal in a soccer match.", ["a goal", "a soccer match"]),
        ("A giraffe and  Several visitors.", ["Several visitors"]),
        ("The image shows a dog in the background on the left, in Rome.", []),
        ("In addition, a lamp creates a sense of calm.", []),
        ("A giraffe without visitors. There is no party.", []),
        ("A man, probably at a party, waits for a game.", []),
        ("a fox, best quality, photo by Ann Lee", []),
    ],
)
def test_unclaimed_phrases(caption, expected):
    spans = unclaimed_phrases(caption, graph_of(caption))
    assert [caption[start:end] for start, end in spans] == expected


def test_a_graph_pickled_without_unclaimed_phrases_opens():
    graph = graph_of("a black cat")
    restored = SceneGraph.__new__(SceneGraph)
    restored.__setstate__([graph.objects, graph.links, (), ()])
    assert restored == graph == pickle.loads(pickle.dumps(graph))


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
    sentences = affirmed_sentences(caption, graph, find_claims(graph))
    assert [s.affirmed for s in sentences if s.affirmed] == ["A Dog.", "A sofa."]


def test_a_thing_that_is_named_again_is_one_claim():
    objects = [("cat", ["black"])] * 500
    claims = find_claims(Segments.from_graph("black cat", objects).graph)
    assert [claim.text for claim in claims] == ["black cat", "cat"]
