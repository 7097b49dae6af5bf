"""The examples run, and show what they say that they show."""

import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CHECKS = {
    "audit_two_models": lambda v: (
        v["tables"]["structured"].loc["ADJ-P", "ace"] > v["tables"]["plain"].loc["ADJ-P", "ace"]
    ),
    "clean_captions": lambda v: (
        v["cleaned"]["text"].str.contains("giraffe|bicycle", na=True).tolist()
        == [False, False, True]
        and v["cleaned"]["removed"].map(bool).tolist() == [False, True, True]
    ),
    "filter_captions": lambda v: v["kept"].index.tolist() == [0, 2],
    "grade_captioners": lambda v: (
        v["grades"].summary.index[-1] == "careless"
        and v["grades"].summary["coverage"].idxmax() != "terse"
    ),
    "grid_search": lambda v: v["search"].score(v["X_test"], v["y_test"]) >= 0.5,
    "own_encoder": lambda v: (
        v["plain"][0] == v["plain"][1] and v["structured"][0] > v["structured"][1] + 0.01
    ),
    "score_and_explain": lambda v: v["true"].foils.empty and len(v["swapped"].foils) == 1,
    "search_a_folder": lambda v: v["ids"][0].endswith("color_000_1.jpg"),
}
pytestmark = pytest.mark.usefixtures("plots_elsewhere")


def test_every_example_is_checked():
    elsewhere = {"demo", "filter_shards_with_datasets", "filter_shards_with_ray"}
    assert {path.stem for path in (ROOT / "examples").glob("*.py")} == {*CHECKS, *elsewhere}


@pytest.mark.real_model
@pytest.mark.parametrize("name", CHECKS)
def test_example(name, monkeypatch):
    monkeypatch.setattr("sys.argv", [name])
    assert CHECKS[name](runpy.run_path(str(ROOT / "examples" / f"{name}.py")))


@pytest.mark.real_model
def test_the_demo(capsys):
    runpy.run_path(str(ROOT / "examples/demo.py"), run_name="__main__")
    plain, structured = map(int, capsys.readouterr().out.split()[-2:])
    assert plain < 20 < 70 < structured
