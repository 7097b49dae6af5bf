"""Case, Unicode, length and language of captions."""

import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.pipeline import make_pipeline
from toys import noise, scene

from structscore import ContrastiveEditor, CropSegmentScorer, GlobalScorer, Segmenter
from structscore.datasets import load_sample_scenes
from structscore.edits import CODES
from structscore.samples._captions import MAX_CHARACTERS
from structscore.samples._images import is_image
from structscore.text._api import find_claims

WORDS = "a two red big cat dogs and on left of without is not 's , . -"
PIECES = st.sampled_from(WORDS.split()) | st.text(st.characters(exclude_categories=()), max_size=4)
LINES = st.lists(PIECES, min_size=1, max_size=12).map(" ".join)
TEXTS = LINES.filter(lambda text: text.strip() and not is_image(text))
QUICK = settings(max_examples=8, deadline=None, derandomize=True, database=None)


@pytest.mark.parametrize("scorer", [GlobalScorer, CropSegmentScorer])
def test_case_space_and_unicode_form_change_nothing(scorer, tiny_siglip):
    caption = "a red caf\u00e9 and a blue dog"
    forms = [caption.upper(), f" \t{caption}\n", unicodedata.normalize("NFD", caption.title())]
    scores = scorer(tiny_siglip).similarity([noise(0)], [caption, *forms, "a cat"])[0]
    assert_allclose(scores[1:4], scores[0], atol=1e-6)
    assert abs(scores[4] - scores[0]) > 1e-4


def test_an_object_past_the_token_limit_counts_through_its_segment(tiny_siglip):
    start = "a wooden table with a plate, a fork, a spoon, a knife, a napkin, a glass and a "
    captions = [start + "cat", start + "dog"]
    scores = {}
    for scorer in (GlobalScorer, CropSegmentScorer):
        with pytest.warns(UserWarning, match=r"\d+ text\(s\) pass the token limit") as caught:
            scores[scorer] = np.ptp(scorer(tiny_siglip).similarity([noise(0)], captions))
        assert len(caught) == 1
    assert scores[GlobalScorer] < 1e-6 < scores[CropSegmentScorer]


def test_a_caption_has_a_limit_and_a_document_has_none(bag):
    long = "cat " * (MAX_CHARACTERS // 4 + 1)
    with pytest.raises(ValueError, match=r"Row 1 of y has a caption of 20,004 characters"):
        CropSegmentScorer(bag).similarity([scene("red cat")], ["cat", long])
    assert GlobalScorer(bag).similarity([long], ["cat"]).item() == pytest.approx(1)


@pytest.mark.real_model
def test_other_languages_with_the_real_model():
    images = [Image.new("RGB", (64, 64), colour) for colour in ("red", "blue", "green")]
    for captions in (["rote Farbe", "blaue Farbe", "gr\u00fcne Farbe"], ["rojo", "azul", "verde"]):
        assert GlobalScorer().score(images, captions) == 1


@pytest.mark.real_model
def test_another_languages_pipeline_binds_colours():
    captions = [
        "ein blauer W\u00fcrfel und eine graue Kugel",
        "ein grauer W\u00fcrfel und eine blaue Kugel",
    ]
    pipeline = make_pipeline(Segmenter(parser="de_core_news_sm"), CropSegmentScorer())
    assert list(pipeline[0].transform(captions)[0])[:2] == ["blauer w\u00fcrfel", "graue kugel"]
    assert pipeline.score(load_sample_scenes().images[2:3], [tuple(captions)]) == 1


@QUICK
@given(st.lists(TEXTS, min_size=20, max_size=30))
def test_any_text_is_segmented_and_ends_its_own_segments(texts):
    for text, segments in zip(texts, Segmenter("fine").transform(texts), strict=True):
        assert list(segments)[-1] == text
        assert all(claim.text and claim.foil for claim in find_claims(segments.graph))


@QUICK
@given(st.lists(TEXTS, min_size=10, max_size=15))
def test_any_text_is_edited_and_changes_only_where_it_is_counted(texts):
    for code in CODES:
        editor = ContrastiveEditor.from_code(code).fit(texts)
        changed = [new != old for new, old in zip(editor.transform(texts), texts, strict=True)]
        assert changed == (editor.count_changes(texts) > 0).tolist()
        assert set(editor.trace(texts)["row"]) == set(np.flatnonzero(changed))
