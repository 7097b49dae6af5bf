"""Running part of a test in a forked process."""

import os
import signal
import sqlite3
import traceback
import warnings
from itertools import count


def in_child(check):
    """Tell whether ``check()`` is true in a forked process. One that hangs is ended."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This process .* is multi-threaded")
        pid = os.fork()
    if pid:
        return os.waitpid(pid, 0)[1] == 0
    try:
        signal.alarm(60)
        os._exit(0 if check() else 1)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(2)


def killed(call, step):
    """Run a call in a process that dies at its so-manyth step on the disk. Tell if it did."""

    def run():
        steps = count()

        def mortal(function):
            return lambda *a, **k: os._exit(0) if next(steps) == step else function(*a, **k)

        for name in ("fsync", "rename", "replace", "unlink"):
            setattr(os, name, mortal(getattr(os, name)))
        sqlite3.connect = mortal(sqlite3.connect)
        call()

    return in_child(run)
