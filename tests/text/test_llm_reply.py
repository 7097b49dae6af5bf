import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structscore.text import Segments
from structscore.text._llm.prompt import _EXAMPLES
from structscore.text._llm.reply import read_reply

CAPTION = "two black cats sitting quietly on a red rug"
CATS = {"id": 1, "name": "cats", "attributes": ["two", "black"]}
RUG = {"id": 2, "name": "rug", "attributes": ["red"]}
SITTING = [1, "sitting on", 2]


def answer(objects=(CATS, RUG), relations=(SITTING,)):
    return json.dumps({"objects": objects, "relations": relations})


def test_a_good_answer_has_spans_and_a_quantity():
    graph, repaired = read_reply(CAPTION, answer())
    cats, [link] = graph.objects[0], graph.links
    assert not repaired
    assert (cats.head.span, cats.modifiers[0].span, cats.quantity) == ((10, 14), (4, 9), 2)
    assert (link.verb[0].span, link.preposition[0].span, link.object) == ((15, 22), (31, 33), 1)


@pytest.mark.parametrize("caption", _EXAMPLES)
def test_the_prompts_examples_need_no_repair(caption):
    graph, repaired = read_reply(caption, json.dumps(_EXAMPLES[caption]))
    assert (len(graph.objects), repaired) == (len(_EXAMPLES[caption]["objects"]), False)


@pytest.mark.parametrize(
    "text",
    [
        f"Here it is {{as asked}}:\n```json\n{answer()}\n```",
        f"<think>{answer([RUG])}</think>{answer()}",
        answer(relations=[["cats", "are sitting on", "rug"]]),
        answer(relations=[{"subject": "1", "predicate": "sitting on", "object": "2"}]),
        answer([CATS, {**RUG, "name": "The Rug"}]),
    ],
)
def test_other_ways_to_write_the_same_answer(text):
    assert read_reply(CAPTION, text) == read_reply(CAPTION, answer())


@pytest.mark.parametrize(
    "text",
    [
        answer()[:-1] + ",}",
        answer([{**CATS, "attributes": ["2", "fluffy", "black", None]}, RUG]),
        answer([{**CATS, "name": "tabby cat"}, RUG]),
        answer([CATS, {**RUG, "name": "red rug"}]),
        answer([CATS, {**RUG, "attributes": "red", "negated": True}]),
        answer([CATS, RUG, RUG, {"id": 3, "name": "sofa"}], [SITTING, [2, "on", 3]]),
        answer(relations=[[1, "sits on", 2], [1, "under", 2], [9, "on", 2], [1, "on", 1], "on"]),
    ],
)
def test_repairs_arrive_at_the_good_answer(text):
    assert read_reply(CAPTION, text) == (read_reply(CAPTION, answer()).graph, True)


@pytest.mark.parametrize(
    "text",
    ["", "Sorry.", answer()[:-9], answer([]), answer([RUG]), answer(["dog"]), '{"a":' * 5000],
    ids=["empty", "prose", "cut", "no objects", "most missing", "invented", "deep"],
)
def test_unusable_answers(text):
    assert read_reply(CAPTION, text).graph is None


def test_one_mention_is_not_two_objects():
    twice = answer([{"name": "black cat", "attributes": ["white"]}, {"name": "cat"}], [])
    assert read_reply("a black cat on a white rug", twice).graph is None
    graph, _ = read_reply("a hot dog and a dog", answer([{"name": "hot dog"}, {"name": "dog"}], []))
    assert [item.head.span for item in graph.objects] == [(2, 9), (16, 19)]


def test_repeated_words_go_to_their_own_objects():
    caption = "a black and white dog not wearing a hat to the left of a black dog"
    objects = [
        {"id": 1, "name": "dog", "attributes": ["white", "black"]},
        {"id": 2, "name": "hat", "negated": True},
        {"id": 3, "name": "dog", "attributes": ["black"]},
    ]
    graph, _ = read_reply(caption, answer(objects, [[1, "not wearing", 2], [1, "to left of", 3]]))
    assert graph.objects[2].modifiers[0].span == (57, 62)
    assert [link.negated for link in graph.links] == [True, False]
    assert list(Segments.from_graph(caption, graph))[:-1] == [
        "black and white dog",
        "black dog",
        "black and white dog to the left of black dog",
    ]


VALUES = st.recursive(
    st.sampled_from([None, True, 1, 2, 0.5, "", " ", "a", "cat", "red", "on", "is", "moon", "!"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["id", "name", "attributes", "subject"]), inner)
    ),
    max_leaves=6,
)


@settings(max_examples=100, deadline=None, database=None, derandomize=True)
@given(VALUES, VALUES, VALUES)
def test_no_answer_adds_a_word(entry, relation, field):
    text = answer([CATS, RUG, entry], [SITTING, relation, [1, field, 2], [field, "on", field]])
    segments = Segments.from_graph(CAPTION, read_reply(CAPTION, text).graph, granularity="fine")
    pieces = [piece for part in segments.parts for piece in part.pieces]
    assert all(CAPTION[slice(*piece.span)] == piece.text for piece in pieces)
