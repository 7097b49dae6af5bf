"""The command line: it parses, calls the library and prints."""

from __future__ import annotations

import atexit
import gc
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from .._wording import wording
from ._parser import WORDING, make_parser

# A command's module is imported once the options are parsed, so that help is instant.
_MODULES = {
    "audit": "._audit",
    "clean": "._checking",
    "grade": "._grade",
    "search": "._search",
    "verify": "._checking",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    args = make_parser().parse_args(argv)
    # Python's last collection would take a second to go over all that torch and spaCy define.
    atexit.register(gc.freeze)
    from sklearn.exceptions import NotFittedError

    from ..text import ResourceError
    from ._destinations import check_outputs
    from ._output import Notices, say

    logging.basicConfig(handlers=[notices := Notices(by_chunk="output" in args)])
    if hasattr(sys.stdout, "reconfigure"):
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        with warnings.catch_warnings(), wording(WORDING):
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = notices.show_warning
            check_outputs(args)
            module = import_module(_MODULES.get(args.command, "._commands"), __name__)
            getattr(module, args.command)(args)
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except NotFittedError:
        say(
            "error",
            "There are no weights for this model and these regions. Name a caption file of a few "
            "hundred true pairs with --fit.",
        )
        return 1
    except (ValueError, TypeError, OSError, ImportError, MemoryError, ResourceError) as error:
        say("error", str(error) or type(error).__name__)
        return 1
    if notices.by_chunk and (repeats := notices.kinds.total() - len(notices.kinds)):
        say("note", f"What is said above came up {repeats:,} more time(s), for later rows.")
    return 0
