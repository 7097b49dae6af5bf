import re
import unicodedata

import pandas as pd
import pytest
import spacy
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from spacy.tokens import Doc
from spacy.vocab import Vocab

from structscore.samples._api import normalise
from structscore.samples._captions import Edited
from structscore.text import ResourceError, Segmenter, Segments, _parse
from structscore.text._resources import find_pipeline, load_pipeline
from structscore.text._universal import graph_from_tree

CAPTION = "a black cat and a white dog"


def test_none_gives_the_caption_alone_and_keeps_the_graph():
    [segments] = Segmenter("none").transform([CAPTION])
    assert list(segments) == [CAPTION]
    assert [item.name for item in segments.objects] == ["cat", "dog"]


def test_case_spacing_and_unicode_form_change_nothing():
    plain = "two red caf\u00e9 chairs near a blue door"
    messy = unicodedata.normalize("NFD", "  Two\tRED   Caf\u00e9 chairs\nnear a BLUE door ")
    first, second = Segmenter().transform([plain, messy])
    assert list(second) == [*list(first)[:-1], messy]
    chairs, door = second.objects
    pieces = [chairs.count, *chairs.modifiers, chairs.head, *door.modifiers, door.head]
    words = [messy[slice(*piece.span)] for piece in pieces]
    assert words == ["Two", "RED", "Cafe\u0301 chairs", "BLUE", "door"]


def test_each_segment_knows_its_source():
    [segments] = Segmenter().transform(["A black cat sleeping on a rug"])
    assert [(part.kind, part.source, [p.span for p in part.pieces]) for part in segments.parts] == [
        ("object", 0, [(2, 7), (8, 11)]),
        ("object", 1, [(26, 29)]),
        ("relation", 0, [(2, 7), (8, 11), (12, 20)]),
        ("whole", None, [(0, 29)]),
    ]


WORDS = """a the no not n't without with and , . - 's of on to left is are being that each other it
    one two 3 red dark metal colored cat dogs man group sleeping holds parked very while"""
CAPTIONS = st.lists(
    st.sampled_from([*WORDS.split(), "\ud800", "\u0130\u03a3", "e\u0301"]) | st.text(max_size=6),
    min_size=1,
    max_size=14,
).map(" ".join)


@settings(
    max_examples=30,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
@given(st.lists((CAPTIONS | st.text()).filter(str.strip), min_size=10, max_size=10))
def test_any_text_gives_segments_made_of_its_own_words(captions):
    # In a column called "text", a string such as ".jpg" is a caption too.
    table = Segmenter("fine").transform(pd.DataFrame({"text": captions}, dtype=object))
    for caption, segments in zip(captions, table["text"], strict=True):
        check_own_words(caption, segments)


def check_own_words(caption, segments):
    *phrases, last = segments
    assert last == caption
    assert len({*phrases, caption}) == len(segments)
    for part in segments.parts[:-1]:
        for piece in part.pieces:
            start, end = piece.span
            assert 0 <= start < end <= len(caption)
            own = normalise(caption[start:end]).casefold()
            assert all(word in own for word in re.findall(r"\w+", piece.text.casefold()))


def test_edited_captions_keep_their_original_and_may_be_empty():
    edited, emptied = Edited("a white cat", "a black cat"), Edited("", "black")
    first, second = Segmenter().transform([edited, emptied])
    assert first.text is edited
    assert (list(second), second.original) == ([""], "black")


def test_captions_are_parsed_once_and_the_memo_is_bounded(monkeypatch):
    pipeline, parsed, parse_new = load_pipeline(), [], _parse._parse_new

    def record(texts, pipeline):
        parsed.extend(texts)
        return parse_new(texts, pipeline)

    monkeypatch.setattr(_parse, "_parse_new", record)
    monkeypatch.setattr(_parse, "MEMO_SIZE", 2)
    monkeypatch.setattr(_parse, "_memos", {})
    segmenter = Segmenter(parser=pipeline)
    segmenter.transform(["a mauve yak", "A mauve  yak", "a teal emu"])
    clone(segmenter).set_params(granularity="fine").transform(["a teal emu"])
    assert parsed == ["a mauve yak", "a teal emu"]
    segmenter.transform(["a tan gnu"])
    segmenter.transform(["a teal emu", "a mauve yak"])
    assert parsed[2:] == ["a tan gnu", "a mauve yak"]


def test_hand_made_segments_pass_through_and_graphs_are_rendered_again():
    own = Segments(CAPTION, ["cat, black"])
    graph = Segments.from_graph(CAPTION, {"dog": ["white"]})
    same, fine = Segmenter("fine", parser="never loaded").transform([own, graph])
    assert same is own
    assert list(fine) == ["dog", "white dog", CAPTION]
    assert list(Segmenter("none").transform([own])[0]) == [CAPTION]


@pytest.mark.parametrize(
    "parser",
    [
        lambda text: ["black cat"],
        lambda text: Segments(text, ["black cat"]),
        lambda text: {"objects": {"cat": ["black"]}},
    ],
)
def test_a_callable_parser(parser):
    assert list(Segmenter(parser=parser).transform([CAPTION])[0]) == ["black cat", CAPTION]


@pytest.mark.parametrize("answer", [None, "black cat", {"things": []}, Segments("other")])
def test_a_callables_bad_answer_names_the_caption(answer):
    with pytest.raises(ValueError, match=f"parser gave an unusable answer .*{CAPTION}"):
        Segmenter(parser=lambda text: answer).transform([CAPTION])


def test_a_pipeline_folder():
    place = find_pipeline("en_core_web_sm")
    folder = load_pipeline().path if isinstance(place, str) else place
    assert len(Segmenter(parser=folder).transform([CAPTION])[0]) == 3


@pytest.mark.parametrize(
    ("parameters", "error", "message"),
    [
        ({"granularity": "medium"}, ValueError, "granularity must be one of 'coarse'"),
        ({"parser": 3}, TypeError, "parser must be a spaCy pipeline"),
        ({"parser": "english"}, ResourceError, "parser='english' is not an installed"),
        ({"parser": spacy.blank("en")}, ValueError, "does not tag and parse"),
    ],
)
def test_bad_parameters(parameters, error, message):
    with pytest.raises(error, match=re.escape(message)):
        Segmenter(**parameters).transform([CAPTION])


def tree(rows):
    words, pos, heads, deps = zip(*(row.split("/") for row in rows.split()), strict=True)
    heads = [int(head) for head in heads]
    doc = Doc(Vocab(), words=list(words), pos=list(pos), heads=heads, deps=list(deps))
    return list(Segments.from_graph(doc.text, graph_from_tree(doc)))[:-1]


def test_universal_dependencies():
    rows = """dos/NUM/1/nummod gatos/NOUN/3/nsubj negros/ADJ/1/amod duermen/VERB/3/ROOT
        en/ADP/6/case una/DET/6/det cama/NOUN/3/obl roja/ADJ/6/amod"""
    assert tree(rows) == [
        "dos gatos negros",
        "cama roja",
        "dos gatos negros duermen en cama roja",
    ]
    rows = "le/DET/1/det chat/NOUN/3/nsubj est/AUX/3/cop noir/ADJ/3/ROOT"
    assert tree(rows) == ["chat noir"]
    rows = "un/DET/1/det homme/NOUN/1/ROOT sans/ADP/3/case chapeau/NOUN/1/nmod"
    assert tree(rows) == ["homme"]


def test_trees_in_which_the_preposition_heads_its_noun():
    rows = """eine/DET/2/nk schwarze/ADJ/2/nk katze/NOUN/2/ROOT auf/ADP/2/mnr einem/DET/5/nk
        teppich/NOUN/3/nk"""
    assert tree(rows) == ["schwarze katze", "teppich", "schwarze katze auf teppich"]
    rows = "die/DET/1/nk katze/NOUN/2/sb ist/AUX/2/ROOT schwarz/ADV/2/pd"
    assert tree(rows) == ["katze schwarz"]
