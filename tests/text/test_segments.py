import pickle
import re

import numpy as np
import pandas as pd
import pytest

from structscore.text import Segments

CAPTION = "Two black cats beside a black dog"


def from_graph():
    objects = [("cats", ["two", "black"]), {"name": "dog", "attributes": ["black"]}, "collar"]
    return Segments.from_graph(CAPTION, objects, [("cats", "beside", 1), (1, "barking", None)])


def test_the_caption_comes_once_and_last():
    segments = Segments(CAPTION, [CAPTION.upper(), "black dog", "Black  dog", "cats"])
    assert list(segments) == ["black dog", "cats", CAPTION]
    assert (len(segments), segments.objects, segments.relations) == (3, (), ())
    assert repr(segments) == f"Segments({CAPTION!r}, ['black dog', 'cats'])"


def test_a_graph_is_rendered_and_found_in_the_caption():
    segments = from_graph()
    assert list(segments) == ["two black cats", "black dog", "collar", "black dog barking", CAPTION]
    assert segments.relations == (("cats", "beside", "dog"), ("dog", "barking", None))
    cats, dog, collar = segments.objects
    assert (cats.attributes, cats.quantity) == (("two", "black"), 2)
    assert (cats.modifiers[0].span, dog.modifiers[0].span) == ((4, 9), (24, 29))
    assert collar.head.span is None


def test_equality_hash_and_pickle():
    copy = pickle.loads(pickle.dumps(from_graph()))
    assert len({copy, from_graph(), Segments(CAPTION), Segments(CAPTION, ["dog"])}) == 3
    assert copy != CAPTION


def test_numpy_and_pandas_keep_it_in_one_cell():
    rows = [Segments("a cat", ["cat"]), Segments("a dog", ["dog"])]
    assert np.array(rows).shape == (2,)
    assert np.array([rows, rows], dtype=object).shape == (2, 2)
    assert pd.Series(rows).tolist() == rows
    table = pd.DataFrame({"text": rows})
    assert table["text"].iloc[1] is rows[1]
    assert "cat" in repr(table)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((None,), "text must be the caption"),
        ((" ",), "text is empty"),
        ((CAPTION, "black dog"), "segments must be a list"),
        ((CAPTION, ["dog", 3]), "segments[1] must be a str"),
        ((CAPTION, [""]), "segments[0] is empty"),
    ],
)
def test_bad_segments(arguments, message):
    with pytest.raises((TypeError, ValueError), match=re.escape(message)):
        Segments(*arguments)


@pytest.mark.parametrize(
    ("objects", "relations", "message"),
    [
        ("dog", [], "objects must be a list"),
        ([{"noun": "dog"}], [], "objects[0] must be a name"),
        ({"dog": "black"}, [], "objects[0].attributes must be a list"),
        (["dog"], [("dog", "barks")], "relations[0] must be (subject, predicate, object)"),
        (["dog"], [("dog", "near", "cow")], "relations[0] refers to 'cow'"),
        (["dog", "dog"], [("dog", "near", 1)], "relations[0] refers to 'dog'"),
        (["dog"], [(0, "near", 1)], "relations[0] refers to 1"),
    ],
)
def test_bad_graphs(objects, relations, message):
    with pytest.raises((TypeError, ValueError), match=re.escape(message)):
        Segments.from_graph(CAPTION, objects, relations)
