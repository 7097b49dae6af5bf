"""Paragraphs, prompts, titles, keywords and denials."""

import pandas as pd
import pytest

from structscore.text import Segmenter, Segments
from structscore.text._english.syntax import sentences
from structscore.text._english.words import is_visible_attribute
from structscore.text._parse import blank_runs


def segment(caption, granularity="coarse"):
    return Segmenter(granularity).transform([caption])[0]


def objects(caption):
    """Write each object with its attributes, and with "-" if it is denied."""
    items = segment(caption).objects
    return "|".join("-" * o.negated + " ".join((*o.attributes, o.name)) for o in items)


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("red shirt blue hat", "red shirt|blue hat"),
        ("giraffe zebra elephant", "giraffe|zebra|elephant"),
        ("teddy bear pink blanket", "teddy bear|pink blanket"),
        ("apple, orange, banana", "apple|orange|banana"),
        ("smartphone, caf\u00e9, photorealistic", "smartphone|caf\u00e9"),
        ("a sports ball below a kite", "sports ball|kite"),
        ("remote", "remote"),
        ("a baby laughs at the camera", "baby"),
        ("a man holding the camera", "man|camera"),
        ("a bowl of ramen, summer vibes", "bowl|ramen"),
        ("#sunflower #bee #happiness", "sunflower|bee"),
        (
            "a red tractor in a field, cloudy sky, masterpiece, best quality, 8k",
            "red tractor|field|cloudy sky",
        ),
        (
            "(yellow kettle:1.3), [flowers], ((mug)), <lora:detail:0.8> --ar 2:3 --no people",
            "yellow kettle|flowers|mug|-people",
        ),
        ("a (red:1.2) car, oil painting. Negative prompt: dogs", "red car|-dogs"),
        (
            "Ceramic Coffee Mug 11oz - White/Black | Dishwasher Safe (Pack of 2)",
            "ceramic white black coffee mug",
        ),
        ("Copper Saucepan 2 Quart with Glass Lid, Oven Safe", "copper saucepan|glass lid"),
        ("A church (Photo by Ann Lee), see https://example.com/a", "church"),
        ("The overall mood is calm, with attention to detail in the center of the image.", ""),
        ("a photo of a dog in the background on a sunny day", "dog"),
        ("a picture on the wall", "picture|wall"),
        ("a green object next to a large one", "green object|large object"),
        ("three people standing side by side", "three people"),
        ("some small finches perch on a fence", "small finches|fence"),
        ("a girl in white and a girl in blue", "in white girl|in blue girl"),
        ("a table with food and red wine", "table|food|red wine"),
        ("A cat is on a sofa. The sofa is red. A cat sleeps. It is black.", "black cat|red sofa"),
        ("A red car. A blue car. Another red car.", "red car|blue car|red car"),
        ("a cat and a cat", "cat|cat"),
        ("a fox in a forest, oil painting, 8k", "fox|forest"),
        ("A red cube on the left. A small cube on the right.", "red cube|small cube"),
        ("Two cups. Three cups.", "two cups|three cups"),
        ("a door painted red", "red door"),
        ("men in gray stand near a cake", "in gray men|cake"),
        ("A sofa. The dog is not pictured.", "sofa|-dog"),
        ("no view of a dog", "-dog"),
        ("not just a dog", "dog"),
        ("dog not in water", "dog|-water"),
        ("a tower not far from trees", "tower|trees"),
        ("a dog not in the water", "dog|-water"),
        ("The cat is not on the table.", "cat|table"),
        ("The image does not show a dog.", "-dog"),
        ("The dog is not visible.", "-dog"),
        ("a shelf without a jar of honey on it", "shelf|-jar|-honey"),
        ("a street with no cars, buses or trucks", "street|-cars|-buses|-trucks"),
        ("neither a cat nor a dog", "-cat|-dog"),
        ("no dogs on the beach", "-dogs|beach"),
        ("a room with nobody in it", "room|-person"),
        ("beach -people", "beach|-people"),
        ("A man not riding his horse", "man|horse"),
        ("A man not riding a horse", "man|-horse"),
        ("A sofa. A cat is not on the sofa.", "sofa|cat"),
    ],
)
def test_objects(caption, expected):
    assert objects(caption) == expected


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        (
            "A dog lies on the street. Near the road there is a blue suitcase.",
            [("dog", "lies on", "street"), ("suitcase", "near", "road")],
        ),
        ("To the left of the sofa stands a wooden chair.", [("chair", "to the left of", "sofa")]),
        ("Next to a motorcycle sits a dog", [("dog", "next to", "motorcycle")]),
        ("a photo of a cube right of a sphere", [("cube", "right of", "sphere")]),
        ("a wine glass right of a cup", [("wine glass", "right of", "cup")]),
        ("a tractor in a field, cloudy sky, 8k", [("tractor", "in", "field")]),
        ("a dog on the left of the picture", [("dog", "on the left", None)]),
        ("A woman. She holds a cup. She holds a cup.", [("woman", "holds", "cup")]),
        ("a cube is bigger than a ball", [("cube", "bigger than", "ball")]),
        ("a boat with oars and no sail", [("boat", "with", "oars"), ("boat", "with no", "sail")]),
        ("a man with no hat and a scarf", [("man", "with no", "hat"), ("man", "with", "scarf")]),
        ("a bowl of figs and a bowl of nuts", [("bowl", "of", "figs"), ("bowl", "of", "nuts")]),
        ("a boy doing a trick", [("boy", "doing trick", None)]),
    ],
)
def test_relations(caption, expected):
    assert list(segment(caption).relations) == expected


@pytest.mark.parametrize(
    ("caption", "mutual"),
    [
        ("a man standing next to a woman", True),
        ("a boy playing with a dog", True),
        ("a boy chasing a dog", False),
        ("a boy chased by a dog", False),
    ],
)
def test_a_relation_that_holds_both_ways(caption, mutual):
    assert [link.mutual for link in segment(caption).graph.links] == [mutual]


def test_a_hand_made_relation_can_hold_both_ways():
    graph = Segments.from_graph("...", ["cat", "dog"], [(0, "next to", 1), (0, "on", 1)]).graph
    assert [link.mutual for link in graph.links] == [True, False]


def test_articles_and_plurals_say_how_many():
    items = segment("a cat, dogs, broccoli and a pair of jeans").objects
    assert [item.plural for item in items] == [False, True, None, None]


def test_a_name_is_proper():
    assert [item.proper for item in segment("tourists in Rome").objects] == [False, True]


@pytest.mark.parametrize(
    "caption", ["a car that is not red", "a non-red car", "the car is non-red"]
)
def test_a_denied_attribute(caption):
    [car] = segment(caption).objects
    assert (car.attributes, [piece.text for piece in car.denied]) == ((), ["red"])


@pytest.mark.parametrize("caption", ["a dog that is not running", "dog not in water"])
def test_a_denial_is_no_segment(caption):
    segments = segment(caption, "fine")
    assert [link.negated for link in segments.graph.links] == [True]
    assert list(segments) == ["dog", caption]


def test_visible_attributes():
    words = ["red", "wet", "striped", "in white", "beautiful", "calm", "famous", "gorgeous"]
    assert list(filter(is_visible_attribute, words)) == words[:4]


def test_spans_index_the_users_caption():
    caption = "A  Dog.\n\n((Red KETTLE:1.3)), \U0001f600 Caf\u00e9 --no People"
    pieces = [piece for o in segment(caption).objects for piece in (*o.modifiers, o.head)]
    found = [caption[slice(*piece.span)] for piece in pieces]
    assert found == ["Dog", "Red", "KETTLE", "Caf\u00e9", "People"]


@pytest.mark.parametrize("unit", ["!", "\U0001f600", "a-", "dog, ", "red "])
def test_the_tokeniser_gets_no_long_sentence_or_run(unit):
    for sentence in sentences(blank_runs("a cat " + unit * 4000)):
        assert len(sentence.text) <= 600
        assert max(map(len, sentence.text.split())) <= 60


def test_a_file_name_among_captions():
    texts = ["a dog", "IMG_2041.jpg", "a cat"]
    with pytest.raises(ValueError, match=r"Row 1 of X, 'IMG_2041\.jpg'.*named 'text'"):
        Segmenter().transform(texts)
    table = Segmenter().transform(pd.DataFrame({"text": texts}))
    assert [segments.text for segments in table["text"]] == texts
