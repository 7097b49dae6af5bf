"""A forked process can work, whatever the other threads of its parent were doing."""

import os
import subprocess
import sys
import threading

import pytest
from forks import in_child

from structscore import Segmenter, _locks
from structscore.text import _parse

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def test_a_fork_while_another_thread_parses(monkeypatch):
    parsing, finish, parse_new = threading.Event(), threading.Event(), _parse._parse_new

    def pause(texts, pipeline):
        if texts == ["a slow snail"]:
            parsing.set()
            finish.wait()
        return parse_new(texts, pipeline)

    monkeypatch.setattr(_parse, "_parse_new", pause)
    thread = threading.Thread(target=Segmenter().transform, args=(["a slow snail"],))
    thread.start()
    try:
        assert parsing.wait(120)
        assert in_child(lambda: len(Segmenter().transform(["a quick hare"])) == 1)
    finally:
        finish.set()
        thread.join()


@pytest.mark.parametrize("delays_fork", [False, True])
def test_the_thread_that_forks_keeps_its_locks(delays_fork):
    lock = _locks.Lock(delays_fork=delays_fork)
    with lock:
        assert in_child(lambda: lock.release() is None)


def test_a_lock_that_another_thread_holds_is_free_in_the_child():
    lock, held, finish = _locks.Lock(), threading.Event(), threading.Event()

    def hold():
        with lock:
            held.set()
            finish.wait()

    (thread := threading.Thread(target=hold)).start()
    try:
        assert held.wait(120)
        assert in_child(lambda: lock.acquire(blocking=False))
    finally:
        finish.set()
        thread.join()


def test_a_child_scores_after_its_parent_has_scored_on_two_threads(tiny_siglip):
    """A new process is needed, in which only the scorer has been imported."""
    code = f"""
import torch
from forks import in_child
from toys import noise
from structscore import GlobalScorer

def score(seed):
    torch.ones(10**6).exp()  # The tiny model alone may be too small to be shared among threads.
    return GlobalScorer({str(tiny_siglip)!r}).similarity([noise(seed)], ["a cat"]).shape == (1, 1)

torch.set_num_threads(2)
assert score(0) and in_child(lambda: score(1))
"""
    subprocess.run([sys.executable, "-c", code], cwd=os.path.dirname(__file__), check=True)
