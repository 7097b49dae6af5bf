"""Running part of a test in a forked process."""

import os
import signal
import traceback
import warnings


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
