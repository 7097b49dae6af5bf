import tracemalloc
from functools import partial

import ir_measures
import numpy as np
import pytest
from scipy import sparse

from structscore import metrics
from structscore.metrics import _ranking

REFERENCES = [
    (partial(metrics.recall_at_k, k=1), ir_measures.Success @ 1),
    (partial(metrics.recall_at_k, k=5), ir_measures.Success @ 5),
    (metrics.mean_reciprocal_rank, ir_measures.RR),
    (partial(metrics.ndcg_at_k, k=3), ir_measures.nDCG @ 3),
    (partial(metrics.ndcg_at_k, k=100), ir_measures.nDCG @ 100),
    (metrics.mean_average_precision, ir_measures.AP),
]


def reference_values(measure, scores, relevant):
    qrels = {str(q): {str(d): int(r) for d, r in enumerate(row)} for q, row in enumerate(relevant)}
    run = {str(q): {str(d): float(s) for d, s in enumerate(row)} for q, row in enumerate(scores)}
    values = {int(m.query_id): m.value for m in ir_measures.iter_calc([measure], qrels, run)}
    return [values[query] for query in range(len(scores))]


@pytest.mark.parametrize(("metric", "measure"), REFERENCES, ids=[str(m) for _, m in REFERENCES])
@pytest.mark.parametrize("direction", ["t2i", "i2t"])
@pytest.mark.parametrize("n_levels", [4, 100_000], ids=["ties", "few_ties"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_equals_ir_measures(metric, measure, direction, n_levels, order, monkeypatch):
    monkeypatch.setattr(_ranking, "_CHUNK_SIZE", 100)
    rng = np.random.default_rng(0)
    scores = rng.integers(n_levels, size=(25, 40)).astype(np.float32)
    # From one relevant candidate to most of them, so that some queries are sorted, not counted.
    relevant = rng.random(scores.shape) < np.linspace(0, 0.8, 25)[:, None]
    relevant[np.arange(25), np.arange(25)] = True
    expected = reference_values(measure, scores - 0.5 * relevant, relevant)
    if direction == "t2i":
        scores, relevant = scores.T, relevant.T
    scores = np.asarray(scores, order=order)
    for matrix in (relevant, sparse.csr_array(relevant), sparse.csc_matrix(relevant)):
        assert metric(scores, matrix, direction=direction, average=False) == pytest.approx(expected)


@pytest.mark.parametrize("max_passes", [0, 16], ids=["sorted", "counted"])
def test_nan_is_never_retrieved(max_passes, monkeypatch):
    monkeypatch.setattr(_ranking, "_MAX_PASSES", max_passes)
    scores = [[np.nan, 0, 0], [np.nan, -np.inf, np.nan], [np.nan, 2, 1]]
    relevant = [[1, 0, 0], [0, 1, 0], [1, 0, 1]]

    def values(metric, **options):
        return metric(scores, relevant, direction="i2t", average=False, **options).tolist()

    assert values(metrics.recall_at_k, k=10) == [0, 1, 1]
    assert values(metrics.mean_reciprocal_rank) == [0, 1, 0.5]
    assert values(metrics.mean_average_precision) == [0, 1, 0.25]
    assert values(metrics.ndcg_at_k) == pytest.approx([0, 1, 1 / (1 + np.log2(3))])


def test_a_stored_zero_is_not_relevant():
    relevant = sparse.coo_array(([1, 0, 1], ([0, 0, 1], [0, 1, 1])))
    assert metrics.recall_at_k([[0, 1], [1, 0]], relevant) == 0
    assert relevant.nnz == 3


@pytest.mark.parametrize("direction", ["t2i", "i2t"])
def test_working_memory_is_a_small_part_of_the_array(direction):
    scores = np.eye(3000, dtype=np.float32)
    tracemalloc.start()
    try:
        assert metrics.mean_average_precision(scores, direction=direction) == 1
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < scores.nbytes / 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be an integer of at least 1; got 0"),
        ({"k": 1.5}, "k must be an integer"),
        ({"direction": "both"}, "direction must be one of"),
        ({"average": "macro"}, "average must be one of"),
        ({"relevant": np.eye(3)}, r"shape of similarity, \(2, 2\)"),
        ({"relevant": [[1, 0], [0, 2]]}, r"relevant\[1, 1\] is 2"),
        ({"relevant": [[1, 0], [1, 0]]}, "column 1 has no relevant image"),
        ({"relevant": [[0, 0], [1, 1]], "direction": "i2t"}, "row 0 has no relevant text"),
        ({"similarity": np.ones((2, 3))}, "Pass relevant"),
        ({"similarity": [[1.0]]}, "nothing to rank"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        metrics.recall_at_k(**{"similarity": np.eye(2), **options})
