"""The command line: it parses, calls the library and prints."""

from __future__ import annotations

import logging
import os
import sys
import warnings
from collections.abc import Sequence

from .._wording import wording
from ._parser import WORDING, make_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    args = make_parser().parse_args(argv)
    from ..text import ResourceError
    from ._commands import COMMANDS
    from ._output import Notices, say, show_warning

    logging.basicConfig(handlers=[Notices()])
    if hasattr(sys.stdout, "reconfigure"):
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        with warnings.catch_warnings(), wording(WORDING):
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = show_warning
            COMMANDS[args.command](args)
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except (ValueError, TypeError, OSError, ImportError, MemoryError, ResourceError) as error:
        say("error", str(error) or type(error).__name__)
        return 1
    return 0
