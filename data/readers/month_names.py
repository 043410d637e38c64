"""Dates with the names of months in other European languages, put into English."""

import re
import unicodedata
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from backtester.data.readers.table import Cells

MONTHS = "january february march april may june july august september october november december"
DAYS = "monday tuesday wednesday thursday friday saturday sunday"
ENGLISH = {name[:n] for name in f"{MONTHS} {DAYS}".split() for n in range(3, 10)}
ENGLISH |= {"st", "nd", "rd", "th", "m", "年", "月", "日"}

# Croatian is not among them: its listopad is a month before the Polish and Czech one.
LANGUAGES = "de de_AT fr es it pt nl pl sv da nb fi cs sk hu ro el tr ru uk ca"
FILLERS = ("de", "del", "d", "er", "r", "г", "р")  # 3 de marzo, 1er mars, 2014 r.
WORD = re.compile(r"[^\W\d_]+")
UNKNOWN = "?"  # stands for a date with a word of no language


def in_english(dates: Cells) -> Cells:
    """One language holds for a column: the one that knows most of its words."""
    spaced = pc.unique(pc.replace_substring_regex(dates, r"[^\pL\pM]+", " "))
    text = " ".join(spaced.to_pylist())
    if set(text.lower().split()) <= ENGLISH:
        return dates
    words = set(_folded(text).split())
    known = max(map(_words, LANGUAGES.split()), key=lambda known: len(words & known.keys()))
    if len(words & known.keys()) <= len(words & ENGLISH):
        known = _words("en")
    return pa.array([_translated(_folded(date), known) for date in dates.to_pylist()], pa.string())


def _translated(date: str, known: dict[str, str]) -> str:
    """Only the last name is the month, since "mar." is also Tuesday. An unknown word spoils it."""
    words = WORD.findall(date)
    if not all(word in known for word in words):
        return UNKNOWN
    last = max((found.start() for found in WORD.finditer(date) if known[found[0]]), default=-1)
    return WORD.sub(lambda found: known[found[0]] if found.start() == last else " ", date)


@cache
def _words(language: str) -> dict[str, str]:
    """Each word of a language's dates, with its English month or with ""."""
    from babel import Locale

    locale, english = Locale.parse(language), MONTHS.split()
    forms = [(use, width) for use in ("format", "stand-alone") for width in ("wide", "abbreviated")]
    known = dict.fromkeys(FILLERS, "")
    meanings: dict[str, set[str]] = {"mrz": {"mar"}} if language == "de" else {}  # Excel's March
    for use, width in forms:
        for name in locale.days[use][width].values():
            known |= dict.fromkeys(WORD.findall(_folded(name)), "")
        for month, name in locale.months[use][width].items():
            for word in WORD.findall(_folded(name))[-1:]:
                for length in range(3, len(word) + 1):
                    meanings.setdefault(word[:length], set()).add(english[month - 1][:3])
                meanings[f"{word}."] = {english[month - 1][:3]}
    # A whole name wins over the start of another: červen is June, and červenec July.
    for word in sorted(meanings, key=lambda word: word.endswith(".")):
        if len(meanings[word]) == 1:
            known[word.removesuffix(".")] = min(meanings[word])
    return known


def _folded(text: str) -> str:
    """In lower case, without accents."""
    letters = unicodedata.normalize("NFKD", text.casefold().replace("ı", "i"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
