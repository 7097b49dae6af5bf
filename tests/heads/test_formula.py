"""The head's arithmetic, on tables whose answers can be worked out by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

from structscore.evidence._api import Evidence, Logic
from structscore.heads._api import Head, Lessons
from structscore.heads._fitting import Objective, fit_weights, priors
from structscore.text._api import Check, Claim, Thing

WEIGHTS = {"presence.seen": 1, "colour.seen": 1, "lead": 1, "verdict.log_doubt": 0} | priors()
WEIGHTS |= {"score.power": 0, "verdict.power": 0}
CAT, DOG = (Check("presence", Thing(name)) for name in ("cat", "dog"))
RED, SAYS = Check("colour", Thing("cat"), word="red"), Check("text", Thing("sign"), word="OPEN")


def claim(*checks, denied=False, alternatives=()):
    return Claim("object", "", None, checks, "", denied, alternatives)


def table(captions, chances):
    """Return evidence whose one column holds the log odds of these probabilities."""
    by_test, logic = Logic.of(captions)
    checks = {
        test: {"seen": logit([chances[check] for check in own])} if test != "text" else {}
        for test, own in by_test.items()
    }
    whole = {"bias": 1, "match": 0, "segments": 0}
    return Evidence.of(checks, {test: len(own) for test, own in by_test.items()}, whole, logic)


def test_all_of_multiplies_any_of_takes_the_likelier_and_a_denial_is_the_opposite():
    claims = [
        claim(CAT),
        claim(CAT, RED),
        claim(DOG, alternatives=((CAT, RED),)),
        claim(CAT, RED, denied=True),
        claim(SAYS),
    ]
    found = Head(WEIGHTS).claims(table([claims], {CAT: 0.8, DOG: 0.3, RED: 0.5}))
    assert_allclose(expit(found), [0.8, 0.4, 0.4, 0.6, np.nan])


def test_an_unchecked_claim_counts_neither_for_nor_against():
    head = Head(WEIGHTS | {"score.power": 0.5, "verdict.power": 0.5})
    evidence = table([[claim(CAT)], [claim(CAT), claim(SAYS)], [claim(DOG)]], {CAT: 0.8, DOG: 0.3})
    verdicts, (doubts, _) = head.verdicts(evidence), head.costs(evidence)
    assert verdicts[0] == verdicts[1] > verdicts[2]
    assert doubts[0] == doubts[1] < 0.5 < doubts[2]


def test_stacked_tables_give_what_each_gives_alone():
    first = table(
        [[claim(RED), claim(CAT)], [claim(DOG, denied=True)]], {CAT: 0.8, DOG: 0.3, RED: 0.5}
    )
    second = table([[claim(DOG, alternatives=((CAT, RED),))]], {CAT: 0.9, DOG: 0.1, RED: 0.7})
    head = Head(WEIGHTS)
    apart = np.concatenate([head.verdicts(first), head.verdicts(second)])
    joined = Evidence.stack([first, second]).reordered(np.array([2, 0, 1]))
    assert len(set(apart)) == 3
    assert_allclose(head.verdicts(joined), apart[[1, 2, 0]], rtol=1e-6)


def test_a_fit_recovers_the_log_odds_that_made_the_data():
    # Two normal distributions of unit spread at -1 and 1 have the log odds 2x.
    seen = np.random.default_rng(0).normal([1, -1], size=(2000, 2))
    tables = [
        table([[claim(CAT)], [claim(DOG)]], {CAT: expit(true), DOG: expit(false)})
        for true, false in seen
    ]
    lessons = Lessons(twins={"job": [(2 * row, 2 * row + 1) for row in range(len(seen))]})
    objective = Objective(lessons, Evidence.stack(tables), {}, 0.08)
    start = WEIGHTS | {"presence.seen": 0}
    fitted = fit_weights(objective, start, lambda name: 0 if name == "presence.seen" else np.inf)
    assert fitted["presence.seen"] == pytest.approx(2, abs=0.15)
    assert fitted["colour.seen"] == 1
