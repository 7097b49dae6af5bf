import itertools

import pytest

from structscore.text import Segmenter


def segment(caption, granularity="coarse"):
    return Segmenter(granularity).transform([caption])[0]


TOILET = "A white toilet with a black seat."
CAT = "A fluffy white cat sleeping on a brown rug."


@pytest.mark.parametrize(
    ("caption", "granularity", "expected"),
    [
        (TOILET, "coarse", "white toilet|black seat"),
        (TOILET, "mid", "white toilet|black seat"),
        (TOILET, "fine", "toilet|white toilet|seat|black seat"),
        (CAT, "coarse", "fluffy white cat|brown rug|fluffy white cat sleeping"),
        (CAT, "mid", "white cat|fluffy cat|fluffy white cat|brown rug|fluffy white cat sleeping"),
        (
            CAT,
            "fine",
            "cat|white cat|fluffy cat|fluffy white cat|rug|brown rug|fluffy white cat sleeping",
        ),
    ],
)
def test_the_papers_worked_captions(caption, granularity, expected):
    assert list(segment(caption, granularity)) == [*expected.split("|"), caption]


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("a cyan cylinder and a brown sphere", "cyan cylinder|brown sphere"),
        ("a metal cube and a rubber sphere", "metal cube|rubber sphere"),
        ("three cubes and two spheres", "three cubes|two spheres"),
        ("red shorts and a blue hat", "red shorts|blue hat"),
        ("a green toy and red shorts", "green toy|red shorts"),
        ("an orange and a green apple", "orange|green apple"),
        ("a red orange and an orange slide", "red orange|orange slide"),
        ("a blue can and a gold watch", "blue can|gold watch"),
        ("a black and white dog and a dark brown cat", "black and white dog|dark brown cat"),
        ("the cat is black and the dog is white", "black cat|white dog"),
        ("the paint is chipped", "chipped paint"),
        ("a red car and a blue one", "red car|blue car"),
        ("a cat sleeping and a dog running", "cat|dog|cat sleeping|dog running"),
        ("the dog's red collar and a ball", "dog|red collar|ball|dog's red collar"),
        ("a hot dog and a tennis racket", "hot dog|tennis racket"),
        ("a fire hydrant and an oven door", "fire hydrant|oven door"),
        ("a green colored hat and a long sleeve shirt", "green hat|long sleeve shirt"),
        ("two slices of white bread and a knife", "two slices of white bread|knife"),
        ("the slice of pizza is hot", "hot slice of pizza"),
        ("the lid is up and the seat is plastic", "lid up|plastic seat"),
        ("a girl with her hair pulled back", "girl|hair pulled back|girl with hair pulled back"),
        ("a female eating pizza", "female|pizza"),
        ("a girl in purple jumps", "girl in purple"),
        (
            "a man in a red shirt and a woman in a blue dress",
            "man|red shirt|woman|blue dress|man in red shirt|woman in blue dress",
        ),
        (
            "a bird with a long beak and red feathers flies",
            "bird|long beak|red feathers|bird with long beak|bird with red feathers"
            "|bird with long beak and red feathers|bird flies",
        ),
    ],
)
def test_coarse_segments(caption, expected):
    assert list(segment(caption)) == [*expected.split("|"), caption]


@pytest.mark.parametrize("caption", ["a black cat", "Dog.", "of the", "!!!"])
def test_the_caption_replaces_its_article_less_form(caption):
    assert list(segment(caption)) == [caption]


def test_attribute_swaps_share_one_structure():
    attributes = ["orange", "tan", "glass", "rubber", "tiny", "striped"]
    nouns = [("bow", "rose"), ("swing", "ring"), ("duck", "stand")]
    cases = list(itertools.product(itertools.permutations(attributes, 2), nouns))
    captions = [f"a {a} {first} and a {b} {second}" for (a, b), (first, second) in cases]
    found = [[(o.name, o.attributes) for o in s.objects] for s in Segmenter().transform(captions)]
    assert found == [[(first, (a,)), (second, (b,))] for (a, b), (first, second) in cases]


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("a red cube to the left of a sphere", [("cube", "to the left of", "sphere")]),
        ("a cube right of a sphere", [("cube", "right of", "sphere")]),
        ("the lamp is above a table", [("lamp", "above", "table")]),
        ("on the left is a red cube", [("cube", "on the left", None)]),
        (
            "a cube on the left and a ball on the right",
            [("cube", "on the left", None), ("ball", "on the right", None)],
        ),
        (
            "a bird at the top and a fish on the left side",
            [("bird", "at the top", None), ("fish", "on the left side", None)],
        ),
        ("a dog chases a cat", [("dog", "chases", "cat")]),
        ("a cat and a dog on a sofa", [("cat", "on", "sofa"), ("dog", "on", "sofa")]),
        ("a cat and a dog next to each other", [("cat", "next to", "dog")]),
        ("a boy in a hat riding a bike", [("boy", "in", "hat"), ("boy", "riding", "bike")]),
        ("a bed with a cat on it", [("bed", "with", "cat"), ("cat", "on", "bed")]),
    ],
)
def test_relations(caption, expected):
    assert list(segment(caption).relations) == expected


def test_counts():
    objects = segment("three red cubes, 12 balls and a group of people").objects
    assert [(item.name, item.attributes, item.quantity) for item in objects] == [
        ("cubes", ("three", "red"), 3),
        ("balls", ("12",), 12),
        ("people", ("group of",), None),
    ]


def test_a_vague_count_stays_in_the_segment_but_is_no_attribute():
    segments = segment("several red cubes and a lot of snow", "mid")
    assert [item.attributes for item in segments.objects] == [("red",), ()]
    assert list(segments)[:-1] == ["red cubes", "several red cubes", "lot of snow"]


def test_a_portion_keeps_its_of():
    segments = list(segment("two slices of white bread", "mid"))
    assert segments[:-1] == ["white bread", "slices of bread", "two slices of bread"]


@pytest.mark.parametrize(
    ("caption", "attributes"),
    [
        ("a snow covered hill", ("snow covered",)),
        ("a hill covered in snow", ()),
        ("a four legged animal", ("four legged",)),
        ("a blue zipped up jacket", ("blue", "zipped up")),
        ("silver bike man is holding", ("silver",)),
    ],
)
def test_attributes_of_the_first_object(caption, attributes):
    assert segment(caption).objects[0].attributes == attributes


@pytest.mark.parametrize(
    "caption",
    [
        "a man without a hat",
        "a man with no hat",
        "a man and no hat",
        "a man not wearing a hat",
        "a man isn't wearing a hat",
        "a man with no hat and a red scarf",
        "a man with a red scarf and no hat",
    ],
)
def test_an_absent_object_gets_no_segment(caption):
    segments = segment(caption, "fine")
    assert [item.name for item in segments.objects if item.negated] == ["hat"]
    assert "hat" not in list(segments)
    assert "man" in list(segments)


def test_a_denied_attribute_is_not_an_attribute():
    assert segment("the cat is not black").objects[0].attributes == ()


def test_a_long_list_does_not_multiply_segments():
    animals, places = (" and ".join(f"a {name}{i}" for i in range(60)) for name in ("cat", "mat"))
    assert len(segment(f"{animals} near {places}").relations) <= 8 * 120
