"""The examples that filter shards lose and repeat no sample when a worker dies."""

import io
import os
import subprocess
import sys
import tarfile
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest
from shard_filter import FATAL_HEIGHT
from toys import scene

TESTS = Path(__file__).parent
COUNT, FATAL, DAMAGED, BLANK = 900, 500, 30, 60
# Every third caption is true.
KEPT = {f"{n:04}" for n in range(0, COUNT, 3)} - {f"{n:04}" for n in (DAMAGED, BLANK)}


def members(n):
    size = (8, FATAL_HEIGHT if n == FATAL else 8 + n % 5)
    scene("red cat", size=size).save(file := io.BytesIO(), "JPEG")
    caption = b" " if n == BLANK else b"blue dog" if n % 3 else b"red cat"
    return {f"{n:04}.jpg": b"junk" if n == DAMAGED else file.getvalue(), f"{n:04}.txt": caption}


@pytest.fixture
def run(tmp_path):
    """Write three shards, and return a function that filters them without leaving this machine."""
    (tmp_path / "shards").mkdir()
    for start in range(0, COUNT, 300):
        with tarfile.open(tmp_path / "shards" / f"{start:04}.tar", "w") as tar:
            for name, data in (m for n in range(start, start + 300) for m in members(n).items()):
                (info := tarfile.TarInfo(name)).size = len(data)
                tar.addfile(info, io.BytesIO(data))
    # Without this file in the home folder, Ray asks each cloud's metadata address where it runs.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    environment = os.environ | {
        **dict.fromkeys(("HOME", "USERPROFILE", "HF_HOME"), str(tmp_path)),
        "PYTHONPATH": os.pathsep.join(map(str, (TESTS.parent, TESTS))),
        "HF_HUB_OFFLINE": "1",
        "RAY_worker_niceness": "0",  # By default, other tests would starve its workers.
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this keeps Ray on loopback.
    }
    command = [sys.executable, TESTS / "shard_filter.py"]
    return lambda library: subprocess.run(
        [*command, library, tmp_path], env=environment, capture_output=True, text=True, timeout=600
    )


def check_one_death_and_one_load_each(folder):
    loads = (folder / "loads").read_text().split()
    assert (folder / "died").read_text() in loads
    assert len(loads) == len(set(loads)) > 1


@pytest.mark.skipif(not find_spec("ray"), reason="Ray is not installed")
def test_ray_replaces_a_worker_that_dies(run, tmp_path):
    done = run("ray")
    assert done.returncode == 0, done.stderr
    found = []
    for path in (tmp_path / "kept").glob("*.tar"):
        with tarfile.open(path) as tar:
            found += [(info.name, tar.extractfile(info).read()) for info in tar]
    assert sorted(found) == sorted(m for key in KEPT for m in members(int(key)).items())
    check_one_death_and_one_load_each(tmp_path)


def test_datasets_fails_when_a_worker_dies_and_then_finishes(run, tmp_path):
    assert "abruptly died" in run("datasets").stderr and not (tmp_path / "kept").exists()
    done = run("datasets")
    assert done.returncode == 0, done.stderr
    kept = pd.read_parquet(tmp_path / "kept")
    assert kept["__key__"].tolist() == sorted(KEPT)
    assert kept["probability"].min() > 0.99
    check_one_death_and_one_load_each(tmp_path)
