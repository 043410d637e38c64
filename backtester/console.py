"""Text for a console that may not be UTF-8."""

import codecs
import sys

ERRORS = "backtester.ascii"  # the name of the error handler below
ASCII_FORMS = {"−": "-", "–": "-", "—": "-", "±": "+/-", "×": "x", "·": "*", "≤": "<=", "≥": ">="}


def spell_in_ascii(error: UnicodeError) -> tuple[str, int]:
    """Our mathematical signs get their ASCII forms, and any other character its escape code."""
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(str.maketrans(ASCII_FORMS))
    return text.encode("ascii", "backslashreplace").decode(), error.end


codecs.register_error(ERRORS, spell_in_ascii)


def printable(text: str) -> str:
    """With control codes, and whatever the console cannot encode, spelled out."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    return text.encode(encoding, ERRORS).decode(encoding)


def never_fail_to_encode() -> None:
    """For the command line, which owns its output streams."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors=ERRORS)
