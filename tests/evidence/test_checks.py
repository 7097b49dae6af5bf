"""Which checks a caption's claims are given."""

from toys import Spotter

from structscore import CropSegmentScorer
from structscore.evidence._api import checks_in, parse_captions


def checks(text, test):
    [caption] = parse_captions([text], is_grid=True, with_claims=True)
    return [(c.thing.name, c.word) for c in checks_in(caption.claims) if c.type == test]


def test_a_thing_is_also_read_in_the_phrase_that_settles_its_sense():
    found = checks("Elephants stand on the bank of a river.", "presence")
    assert found == [("elephants", ""), ("bank", "bank of river"), ("river", "")]


def test_a_phrase_that_names_no_object_is_checked_unless_its_sentence_is_an_opinion():
    found = checks("A player scores a goal in a soccer match. The mood is calm.", "phrase")
    assert found == [("goal", ""), ("soccer match", "")]


def test_a_count_is_asked_of_the_singular():
    assert checks("three dogs", "count") == [("dog", "")]


def test_an_index_looks_for_a_thing_that_is_read_in_its_phrase():
    comparison = CropSegmentScorer(Spotter())._open()
    queries = comparison.embed(["the hat of a cat"])
    assert ("hat", "hat of cat") in checks("the hat of a cat", "presence")
    [rows] = comparison.shortlist_vectors(queries)
    assert rows.any(axis=1).all()
