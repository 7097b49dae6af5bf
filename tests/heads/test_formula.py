"""The head's arithmetic, on evidence whose answers can be worked out by hand."""

from collections import defaultdict

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.special import expit, logit

from structscore import Segments
from structscore.evidence._api import Captions, ParsedCaption, Reference, Tables, encode_captions
from structscore.heads._api import ScoreSettings
from structscore.heads._module import Evidence, HeadModule
from structscore.scoring._training.data import TrainingSet
from structscore.scoring._training.weights import Losses, allowance, fit_weights
from structscore.text._api import Check, Claim, Sentence, Thing

WEIGHTS = {"presence.peak": 1.0, "colour.peak": 1.0}
SETTINGS = ScoreSettings("mean", 0.02, 0.75, 0.08)
CAT, DOG = (Check("presence", Thing(name)) for name in ("cat", "dog"))
RED, SAYS = Check("colour", Thing("cat"), word="red"), Check("text", Thing("sign"), word="OPEN")


def claim(*checks, denied=False, alternatives=(), start=0):
    return Claim("object", "", (start, start + 1), checks, "", denied, alternatives)


def tables(captions):
    """Each caption is a list of claims, and those that start at one place are one sentence."""
    each = []
    for claims in captions:
        sentences = [Sentence(span, "x") for span in sorted({c.span for c in claims})]
        each.append(ParsedCaption(Segments("x"), [(("x", 1.0),)], "x", claims, sentences))
    vectors = defaultdict(lambda: np.ones(2, "f4"), x=np.ones(2, "f4"))
    return Tables(Captions(each, vectors, Reference(np.zeros(2, "f4"))))


def batch(*images):
    """Each image is its captions and the probability of each check. All its cosines are 0.2."""
    own = [tables(captions) for captions, _ in images]
    captions = encode_captions(own, "cpu")
    peaks = torch.zeros(captions.check_types.shape)
    for row, (table, (_, chances)) in enumerate(zip(own, images, strict=True)):
        peaks[row, 1 : 1 + len(table.checks)] = torch.tensor(
            [logit(chances.get(c, 0.5)) for c in table.checks]
        )
    cosines, matches = 0.2 + 0 * captions.phrase_hubness, 0.4 + 0.0 * captions.segments
    one = torch.ones(len(images), 1)
    return Evidence(
        cosines, cosines, matches, captions.segments, False, 0 * one, 0 * one, one, {"peak": peaks}
    ), captions


@torch.no_grad()
def output(*images, **weights):
    named = {name.replace("_", ".", 1): value for name, value in weights.items()}
    return HeadModule(WEIGHTS | named, None, None).combine(*batch(*images), SETTINGS)


def test_all_of_multiplies_any_of_takes_the_likelier_and_a_denial_is_the_opposite():
    claims = [
        claim(CAT),
        claim(CAT, RED),
        claim(DOG, alternatives=((CAT, RED),)),
        claim(CAT, RED, denied=True),
        claim(SAYS),
    ]
    found = output(([claims], {CAT: 0.8, DOG: 0.3, RED: 0.5})).claim_logits[0, 0]
    assert_allclose(found.sigmoid(), [0.8, 0.4, 0.4, 0.6, np.nan], rtol=1e-5)


def test_the_score_worked_by_hand():
    """The doubt is the sigmoid of log(0.5 / 0.8), which is 5/13."""
    found = output(([[claim(CAT)]], {CAT: 0.8}), hubness_bias=0.01)
    assert found.score.item() == pytest.approx(0.75 * 0.2 + 0.25 * 0.4 - 0.08 * 5 / 13 - 0.01)


def test_an_unchecked_claim_counts_neither_for_nor_against():
    captions = [[claim(CAT)], [claim(CAT), claim(SAYS)], [claim(DOG)]]
    found = output((captions, {CAT: 0.8, DOG: 0.3}), score_power=0.5, verdict_power=0.5)
    [verdicts], [doubts] = found.caption_logit, found.doubt
    assert verdicts[0] == verdicts[1] > verdicts[2]
    assert doubts[0] == doubts[1] < 0.5 < doubts[2]


def test_the_odds_against_a_caption_are_the_sum_of_its_sentences_less_an_allowance():
    captions = [[claim(CAT), claim(DOG, start=5)]]
    found = output((captions, {CAT: 0.8, DOG: 0.25}), verdict_allowance=2.0)
    assert_allclose(found.sentence_logits[0, 0], np.log([0.8, 0.25]), rtol=1e-5)
    assert found.caption_logit.item() == pytest.approx(
        np.log(2**2 / (1 / 0.8 + 1 / 0.25)), rel=1e-5
    )


def test_with_the_allowance_long_true_captions_are_rejected_no_more_often():
    generator = np.random.default_rng(1)
    extra = allowance(generator.normal(2, 1.5, 5000))
    for n in (3, 6):
        logits = generator.normal(2, 1.5, (20_000, n))
        rejected = np.mean(extra * np.log(n) < np.log(np.exp(-logits).sum(axis=1)))
        assert 0.06 < rejected < 0.091 + 0.015  # A single sentence is rejected 9.1% of the time.


def test_a_batch_gives_what_each_image_gives_alone():
    first = [[claim(RED), claim(CAT)], [claim(DOG, denied=True)]], {CAT: 0.8, DOG: 0.3, RED: 0.5}
    second = [[claim(DOG, alternatives=((CAT, RED),))]], {CAT: 0.9, DOG: 0.1, RED: 0.6}
    apart = torch.cat([output(image).caption_logit[0] for image in (first, second)])
    assert len(set(apart.tolist())) == 3
    assert_allclose(output(first, second).caption_logit.flatten()[:3], apart, rtol=1e-6)


def test_a_fit_recovers_the_log_odds_that_made_the_data():
    # Two normal distributions of unit spread at -1 and 1 have the log odds 2x.
    seen = expit(np.random.default_rng(0).normal([1, -1], size=(2000, 2)))
    data = batch(*(([[claim(CAT)], [claim(DOG)]], {CAT: true, DOG: false}) for true, false in seen))
    rows = range(0, 4000, 2)
    training_set = TrainingSet()
    training_set.rankings["task"] = [(1, 0, [1])]
    claims = [(r, 0) for r in rows], [[(r + 1, 0)] for r in rows]
    losses = Losses(training_set, np.arange(4000), *claims, {"rank": 0})
    module = HeadModule(WEIGHTS | {"presence.peak": 0.0}, None, None)

    def outputs():
        fields = module.combine(*data, SETTINGS)._asdict()
        return {name: field.flatten() for name, field in fields.items() if field is not None}

    fit_weights(module, outputs, losses, 0, 50)
    assert module.weights[:2].tolist() == pytest.approx([2, 1], abs=0.15)
