"""Fewer trials of the simulations that ``benchmarks/intervals.py`` reports in the manual."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from structscore.metrics import paired_test
from structscore.metrics._api import difference_interval, mean_intervals

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "intervals.py"))
N_TRIALS = 30
# A true rate of 5% gives more failures than this in one run of a hundred.
MOST_FAILURES = stats.binom.ppf(0.99, N_TRIALS, 0.05) / N_TRIALS


@pytest.mark.parametrize("n", [5, 60])
@pytest.mark.parametrize("name", SCRIPT["COVERAGE"])
def test_an_interval_covers_the_truth(name, n):
    assert 1 - SCRIPT["rate"](SCRIPT["COVERAGE"][name], n, N_TRIALS) <= MOST_FAILURES


@pytest.mark.parametrize("name", SCRIPT["FALSE_FINDINGS"])
def test_a_report_on_equal_systems_seldom_finds_a_difference(name):
    assert SCRIPT["rate"](SCRIPT["FALSE_FINDINGS"][name], 60, N_TRIALS) <= MOST_FAILURES


@pytest.mark.parametrize("name", SCRIPT["POWER"])
def test_a_real_difference_is_found(name):
    assert SCRIPT["rate"](SCRIPT["POWER"][name], 60, N_TRIALS) > MOST_FAILURES


@pytest.mark.parametrize("n", [2, 5, 20, 200])
def test_the_two_procedures_cover_a_skewed_mean_in_many_trials(n):
    rng, shape = np.random.default_rng(0), (1000, n)
    values = np.where(rng.random(shape) < 0.9, rng.beta(9, 1, shape), rng.beta(2, 8, shape))
    low, high = mean_intervals(values.ravel(), *np.indices(shape).reshape(2, -1), 0.95, 500, 0)
    assert ((low <= 0.83) & (high >= 0.83)).mean() >= 0.94
    differences = rng.beta(9, 1, shape) - values
    low, high, _ = np.transpose([difference_interval(d, 0.95, limit=1) for d in differences])
    assert ((low <= 0.07) & (high >= 0.07)).mean() >= 0.94


def test_the_interval_of_a_difference_is_scipys_with_one_more_sample():
    differences = np.random.default_rng(0).normal(0.3, 0.2, 30)
    lower, upper = (stats.ttest_1samp([*differences, s * max(differences)], 0) for s in (-1, 1))
    expected = lower.confidence_interval().low, upper.confidence_interval().high, lower.pvalue
    assert difference_interval(differences, 0.95) == pytest.approx(expected)


@pytest.mark.parametrize("digits", [0, 3])
def test_the_p_value_and_the_interval_agree_near_the_edge(digits):
    rng = np.random.default_rng(0)
    tests = [paired_test(*(rng.random((2, 16)) + np.c_[[0.2, 0]]).round(digits)) for _ in range(60)]
    is_clear = [test.p_value < 0.05 for test in tests]
    assert is_clear == [test.low > 0 or test.high < 0 for test in tests]
    assert 5 < sum(is_clear) < 55
