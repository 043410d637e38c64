"""Numbers, lists and pairs, as they are typed after a flag."""

import ast
import os
import re
from contextlib import suppress
from typing import Any

from backtester.errors import ParameterError

NOT_A_LITERAL = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)
PERCENT = r"(?<![\w.])(\d+\.?\d*|\.\d+)\s*%"
QUOTED = re.compile(r"""(["'])(.*?)\1""")
WEIGHT = re.compile(r"\s*([^\s,;]+?)\s*[=:]\s*([-+]?[\w.]+(?:-\d+)?\s*%?)\s*(?:[,;]|\s|$)")


def exists(text: str) -> bool:
    return os.path.exists(os.path.expanduser(text))


def number_or_text(text: str) -> float | str:
    """0.5, 50% and 1/2 are the same number."""
    top, slash, bottom = re.sub(r"%$", "/100", text).partition("/")
    try:
        return float(top) / (float(bottom) if slash else 1)
    except (ValueError, ZeroDivisionError):
        return text


def with_fractions(text: str) -> str:
    """Outside quotes, 7% becomes 7e-2, which is exactly the float 0.07."""
    quoted_or_percent = f"{QUOTED.pattern}|{PERCENT}"
    return re.sub(quoted_or_percent, lambda x: f"{x[3]}e-2" if x[3] else x[0], text)


def numbers(flag: str, text: str) -> list[float]:
    words = re.split(r"\s*,\s*|\s+(?!%)", text.strip("[]() "))
    values = [value for value in map(number_or_text, words) if isinstance(value, float)]
    if len(values) < len(words):
        raise ParameterError(
            f"{flag} takes numbers with commas between, as in 0.5,30%,1/5, not {text!r}."
        )
    return values


def pairs(flag: str, text: str, example: str) -> dict[str, str]:
    parts = [pair.rpartition("=") for pair in text.split(",")]
    if not all(equals for _, equals, _ in parts):
        raise ParameterError(f"{flag} takes pairs such as {example}, not {text!r}.")
    return {key.strip(): value.strip() for key, _, value in parts}


def one_or_pairs(text: str) -> str | dict[str, str]:
    """A name may hold an equals sign of Yahoo's, as EURUSD=X.csv and GC=F do."""
    parts = [re.split(r"=(?![XF]\b)", pair, maxsplit=1) for pair in text.split(",")]
    if min(map(len, parts)) < 2 or exists(text):
        return text
    return {key.strip(): value.strip() for key, value in parts}


def weights_in(text: str) -> dict[str, Any] | None:
    """Each symbol's number, or else its text. None if `text` is not like VTI=60,AGG=40."""
    if not (found := WEIGHT.findall(text)) or WEIGHT.sub("", text).strip():
        return None
    weights: dict[str, Any] = {}
    for symbol, value in found:
        if symbol in weights:
            raise ParameterError(f"{text!r} names {symbol} twice. Give it one weight.")
        weights[symbol] = value.strip()
        if not value[0].isalpha():
            with suppress(ValueError):
                weights[symbol] = float(value)
    return weights


def literal(flag: str, text: str, mend: str) -> Any:
    """A number, a list or a dict, as Python writes it, or else weights."""
    with suppress(*NOT_A_LITERAL):
        return ast.literal_eval(text.strip())
    if weights := weights_in(text):
        return weights
    raise ParameterError(f"{flag} {text!r:.60} is not a plain value. {mend}")
