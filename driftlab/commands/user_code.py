"""Options of the form FILE.py:NAME, which name something in a user's own file."""

import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from driftlab_base import InputError


def load(reference: str, option: str) -> Any:
    """Run the file, and return what it calls NAME."""
    file, _, name = reference.rpartition(":")
    if not file or not name.isidentifier():
        raise InputError(f"{option} takes FILE.py:NAME, not {reference}.")
    if not Path(file).is_file():
        raise InputError(f"{option} names the file {file}, which does not exist.")
    sys.path.append(str(Path(file).resolve().parent))  # so that it can import its neighbours
    with blamed_on(reference):
        defined = runpy.run_path(file)
    if name not in defined:
        own = [key for key, value in defined.items() if callable(value) and key[0] != "_"]
        raise InputError(f"{file} defines no {name}; it has {', '.join(own) or 'no functions'}.")
    return defined[name]


@contextmanager
def blamed_on(reference: str) -> Iterator[None]:
    """Turn an exception from the user's code into a message with its line.

    What the code prints goes to standard error, and stays out of the results.
    """
    file = reference.rpartition(":")[0]
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == file]
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise InputError(f"{file}{''.join(lines[-1:])}: {kind}{error}") from error
