"""The editor as an estimator: codes, traces, Pipelines, bad input and any Unicode text."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from cachetools import LRUCache
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from toys import scene

from structscore import ContrastiveEditor, GlobalScorer, Segmenter, make_pairs
from structscore.edits import CODES, _words
from structscore.samples._captions import Edited

TEXTS = [
    "A little girl in a pink dress is pushing two carts and eating an apple.",
    "Young men stand behind a black dog that runs toward the cats",
    "one wet dog",
    "?!",
]
ALL_CODES = [*CODES, "NUM-COUNT", "ADP-SPATIAL", "NOUN-HE+grammar", "ADJ-B+grammar"]


def replay(texts, trace):
    """Apply a trace to its captions."""
    texts = list(texts)
    for row, _, start, end, word, replacement, *_ in trace.to_numpy()[::-1]:
        assert texts[row][start:end] == word != replacement
        texts[row] = texts[row][:start] + replacement + texts[row][end:]
    return texts


def without_spaces(texts):
    return ["".join(text.split()) for text in texts]


def test_the_codes_are_the_papers():
    assert len(set(CODES)) == 37
    assert CODES[:3] + CODES[-2:] == ("ADJ-CA", "ADJ-CI", "ADJ-S", "ADP-SG-E", "ADP-SG-B")
    assert ContrastiveEditor("noun", "external", scope="singular").code == "NOUN-E-sing"
    assert ContrastiveEditor("noun", "hypernym", scope="single").code == "NOUN-SG-HE"


@pytest.mark.parametrize("code", ALL_CODES)
def test_trace_count_and_transform_agree(code):
    editor = ContrastiveEditor.from_code(code).fit(TEXTS)
    edited, trace, counts = (
        f(TEXTS) for f in (editor.transform, editor.trace, editor.count_changes)
    )
    assert editor.code == code
    assert counts.sum() > 0
    assert "SG" not in code or counts.max() == 1
    assert all(isinstance(result, Edited) for result in edited)
    assert [result.original for result in edited] == TEXTS
    assert without_spaces(replay(TEXTS, trace)) == without_spaces(edited)
    rows = trace.loc[~trace["agreement"], "row"].tolist()
    assert counts.tolist() == [rows.count(row) for row in range(len(TEXTS))]
    assert pickle.loads(pickle.dumps(editor)).transform(TEXTS) == edited
    assert clone(editor).fit(TEXTS[::-1]).transform(TEXTS) == edited


def test_what_released_pickles_name_is_still_there():
    names = {
        "_editor": "ContrastiveEditor",
        "_lists": "OwnEdit Reposition _opposite_position delete opposite_size other_count",
        "_matching": "ColourGraph WordNetGraph",
        "_rules": "Draw Match Permute Recolour Substitute SwapNumbers",
        "_wordnet": "relative usual_relative",
    }
    for module, members in names.items():
        for name in members.split():
            assert pickle.loads(f"cstructscore.edits.{module}\n{name}\n.".encode()).__name__ == name


def test_a_trace_by_value():
    texts = [["a dog", "A young man"], "a cat"]
    editor = ContrastiveEditor("adj", "antonym", keep_grammar=True).fit(texts)
    assert editor.trace(texts).to_numpy().tolist() == [
        [0, 1, 0, 1, "A", "An", "agrees with the next word", True],
        [0, 1, 2, 7, "young", "old", "antonym of young.a.01 in WordNet", False],
    ]
    assert editor.count_changes(texts).tolist() == [1, 0]
    empty = editor.trace(["a cat"])
    assert len(empty) == 0 and empty.dtypes.equals(editor.trace(texts).dtypes)


def test_in_a_pipeline_and_on_a_pair_table(bag):
    texts = ["a red cat", "a blue cat"]
    images = [scene(text[2:]) for text in texts]
    pipeline = make_pipeline(ContrastiveEditor("adj", "color_in"), GlobalScorer(bag))
    assert GlobalScorer(bag).score(images, texts) == 1
    assert pipeline.fit(images, texts).score(images, texts) == 0
    pairs = make_pairs(images, texts)
    assert pipeline[0].transform(pairs)["text"].tolist() == texts[::-1]
    assert pipeline[0].count_changes(pairs).tolist() == [1, 1]


def test_an_emptied_caption_goes_through_the_next_editor():
    steps = ContrastiveEditor("noun", "blank"), ContrastiveEditor("adj", "antonym")
    edited = make_pipeline(*steps).fit_transform(["dogs", "the dog is wet"])
    assert edited == ["", "the is dry"]
    assert edited[0].original == "dogs"


def test_a_generator_is_drawn_from_once_in_fit():
    editor = ContrastiveEditor("noun", "random_permute", random_state=np.random.RandomState(0))
    edited = editor.fit_transform(TEXTS)
    assert editor.transform(TEXTS) == edited
    assert editor.set_params(random_state=editor.seed_).fit_transform(TEXTS) == edited


def test_captions_are_tagged_once_and_the_memo_is_bounded(monkeypatch):
    tagged, tag = [], _words._tag
    monkeypatch.setattr(_words, "_memo", LRUCache(100))
    monkeypatch.setattr(_words, "_tag", lambda texts: tagged.extend(texts) or tag(texts))
    for code in ("ADJ-B", "NOUN-P"):
        clone(ContrastiveEditor.from_code(code)).fit(TEXTS * 2).trace(TEXTS)
    assert tagged == TEXTS
    monkeypatch.setattr(_words, "_memo", LRUCache(2))
    assert ContrastiveEditor("adj", "blank").fit(TEXTS).count_changes(TEXTS).tolist() == [
        2,
        2,
        1,
        0,
    ]
    assert list(_words._memo) == TEXTS[2:]


def test_importing_loads_no_language_library():
    heavy = {"spacy", "nltk", "matplotlib", "lemminflect"}
    script = f"import sys, structscore.edits; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize("method", ["transform", "trace", "count_changes"])
def test_it_must_be_fitted(method):
    with pytest.raises(NotFittedError, match="Call fit"):
        getattr(ContrastiveEditor(), method)(TEXTS)


def test_it_must_be_fitted_before_a_scorer_that_needs_no_fit(bag):
    with pytest.raises(NotFittedError) as caught:
        make_pipeline(ContrastiveEditor(), GlobalScorer(bag)).score([scene("red cat")], ["cat"])
    # scikit-learn 1.7 wraps a step's error in its own.
    assert "ContrastiveEditor" in str(caught.value.__cause__ or caught.value)


def test_editors_come_before_the_segmenter():
    pipeline = make_pipeline(Segmenter(), ContrastiveEditor())
    with pytest.raises(TypeError, match="before the Segmenter"):
        pipeline.fit([scene("red cat")], ["a red cat"])
    with pytest.raises(TypeError, match="before the Segmenter"):
        ContrastiveEditor().fit(TEXTS).transform(Segmenter().transform(["a red cat"]))


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"pos": "ADJ"}, ValueError, "pos must be one of 'adj'"),
        ({"edit": "hypernym"}, ValueError, "For pos='adj', edit must be one of .*got 'hypernym'"),
        ({"scope": "singular"}, ValueError, "scope must be one of 'all', 'single'; got"),
        ({"edit": "permute", "scope": "single"}, ValueError, "scope must be one of 'all'; got"),
        ({"random_state": 0.5}, ValueError, "random_state must be an integer"),
        ({"keep_grammar": "yes"}, ValueError, "keep_grammar must be one of"),
        ({"edit": {"light blue": "red"}}, ValueError, "single words; got 'light blue'"),
        ({"edit": {"unseen": 3}}, TypeError, "edit gave 3 for the word 'unseen'"),
        ({"edit": len}, TypeError, "edit gave 5 for the word 'black'"),
    ],
)
def test_bad_parameters(params, error, message):
    with pytest.raises(error, match=message):
        ContrastiveEditor(**params).fit(TEXTS)


def test_bad_codes_and_captions():
    with pytest.raises(ValueError, match="Did you mean 'NOUN-SG-E'"):
        ContrastiveEditor.from_code("noun-sg-e")
    with pytest.raises(TypeError, match="already sets scope"):
        ContrastiveEditor.from_code("NOUN-E", scope="single")
    with pytest.raises(ValueError, match="Row 1 of texts has a missing caption"):
        ContrastiveEditor().fit(TEXTS).trace(["a dog", None])


@pytest.fixture(scope="module")
def editors():
    codes = "ADJ-CA ADJ-A ADJ-B NOUN-E NOUN-HE NOUN-RP NOUN-B VERB-E-comb ADP-E NUM-COUNT"
    return [
        ContrastiveEditor.from_code(code, keep_grammar=grammar).fit(TEXTS)
        for code in [*codes.split(), "ADP-SPATIAL"]
        for grammar in (False, True)
    ]


PIECES = st.one_of(
    st.text(st.characters(exclude_categories=()), max_size=4),
    st.sampled_from(["a ", " ", "-", "RED ", "dogs ", "one ", "runs ", "in ", "İ", "\u0301", "٣"]),
    st.sampled_from(["\ud800", "\x00", "\u200b", "ß", "Σ", "_", "'s", "²", "n't", "left "]),
)


@settings(
    max_examples=10,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
@given(st.lists(st.lists(PIECES, min_size=1, max_size=12).map("".join), min_size=16, max_size=16))
def test_any_unicode_text_is_edited_only_where_the_trace_says(editors, texts):
    texts = [f"the {text}" for text in texts] + ["\u200b"]
    for editor in editors:
        expected = replay(texts, editor.trace(texts))
        assert without_spaces(editor.transform(texts)) == without_spaces(expected)
