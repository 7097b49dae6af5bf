"""Metrics as pure functions of a similarity array, and as scikit-learn scorers."""

from ._ace import ace_score, normalized_ace_score
from ._evaluate import evaluate
from ._instances import (
    accuracy_score,
    group_match_score,
    group_score,
    i2t_score,
    ineg2t_score,
    ipos2t_score,
    t2i_score,
    tneg2i_score,
    tpos2i_score,
)
from ._names import get_scorer_names
from ._ranking import mean_average_precision, mean_reciprocal_rank, ndcg_at_k, recall_at_k
from ._resampling import bootstrap_interval, paired_test
from ._scorers import get_scorer

__all__ = [
    "accuracy_score",
    "ace_score",
    "bootstrap_interval",
    "evaluate",
    "get_scorer",
    "get_scorer_names",
    "group_match_score",
    "group_score",
    "i2t_score",
    "ineg2t_score",
    "ipos2t_score",
    "mean_average_precision",
    "mean_reciprocal_rank",
    "ndcg_at_k",
    "normalized_ace_score",
    "paired_test",
    "recall_at_k",
    "t2i_score",
    "tneg2i_score",
    "tpos2i_score",
]
