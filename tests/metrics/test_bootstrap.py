import numpy as np
import pytest
from scipy import stats

from structscore.metrics import bootstrap_interval, paired_test

VALUES = np.random.default_rng(0).random(400)


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_agrees_with_the_normal_interval(level):
    expected = stats.norm.interval(level, VALUES.mean(), stats.sem(VALUES))
    assert bootstrap_interval(VALUES, confidence_level=level) == pytest.approx(expected, abs=0.003)


def test_is_seeded():
    assert bootstrap_interval(VALUES) == bootstrap_interval(VALUES)
    assert bootstrap_interval(VALUES) != bootstrap_interval(VALUES, random_state=1)


def test_one_sample_and_one_draw():
    assert bootstrap_interval([0.5]) == (0.5, 0.5)
    low, high = bootstrap_interval(VALUES, n_resamples=1)
    assert low == high == pytest.approx(VALUES.mean(), abs=0.05)


def test_weights():
    low, high = bootstrap_interval([0, 1] * 200, sample_weight=[1, 9] * 200)
    assert 0.87 < low < 0.9 < high < 0.93
    assert bootstrap_interval([0, 1, 0], sample_weight=[0, 2, 0]) == (1, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"values": 0.5}, "average=False"),
        ({"values": [1, np.nan]}, r"values\[1\] is nan"),
        ({"confidence_level": 95}, "confidence_level must be between 0 and 1"),
        ({"n_resamples": 0}, "n_resamples must be an integer"),
        ({"random_state": "seed"}, "random_state must be"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        bootstrap_interval(**{"values": VALUES, **options})


def test_the_sign_flip_test_against_every_flip():
    """Of the 16 flips of these, two sum to 10 in size and two to 8."""
    assert paired_test([-1, 2, 3, 4], [0] * 4).p_value == pytest.approx(4 / 16, abs=0.015)
