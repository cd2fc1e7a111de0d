"""The command line. It parses arguments, calls the library, and turns its errors into one line each."""

import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from marlcurr.cli.arguments import parse
from marlcurr.core.errors import InputError, MarlcurrError


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input exits with status 2, and other failures with 1."""
    handler = signal.signal(signal.SIGTERM, lambda number, frame: _fail("stopped by SIGTERM", 128 + number))
    try:
        command = parse(sys.argv[1:] if arguments is None else list(arguments))
        from marlcurr.cli.commands import run  # slow to import, so only once the arguments are sound

        sys.path.append("")  # so that module:function finds the user's own files
        run(command)
    except (MarlcurrError, OSError, MemoryError) as error:
        _fail(f"error: {str(error) or type(error).__name__}", 2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt:
        _fail("interrupted", 128 + signal.SIGINT)
    finally:
        signal.signal(signal.SIGTERM, handler)


def _fail(message: str, status: int) -> NoReturn:
    print("marlcurr:", " ".join(message.split()), file=sys.stderr)
    sys.exit(status)
