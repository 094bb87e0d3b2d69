"""The two consoles, set up so that users' text is only ever text."""

import re
import sys

from rich.console import Console

# Control characters other than tab and newline, overrides of the text's direction, and what no encoder accepts.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def plain(text: object) -> str:
    """The text with anything that could steer a terminal spelt out, as in `\\x1b`."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def one_line(text: object) -> str:
    """As `plain`, for a name that must also stay in its cell."""
    return plain(text).replace("\n", "\\n").replace("\t", "\\t")


def out() -> Console:
    """For results."""
    return _console(stderr=False)


def err() -> Console:
    """For progress, notes and errors."""
    return _console(stderr=True)


def _console(*, stderr: bool) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if getattr(stream, "errors", None) in ("strict", "surrogateescape") and hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")  # A name that the locale cannot spell must not end the run.
    piped = not (stream and stream.isatty())
    # rich would take the width of whichever standard stream is a terminal.
    return Console(
        stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=piped, width=80 if piped else None
    )
