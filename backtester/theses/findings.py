"""What each script hands back: its figures, and each published value beside ours."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from backtester.report.page import Section, Table
from backtester.report.style import Chart


class Finding(NamedTuple):
    place: str
    """In the thesis."""
    claim: str
    thesis: str
    ours: str
    holds: object
    """True where ours bears the thesis out; None where the thesis gives nothing to compare."""

    @property
    def verdict(self) -> str:
        return "ours only" if self.holds is None else "yes" if self.holds else "NO"


class Experiment(NamedTuple):
    title: str
    text: str
    figures: Sequence[Chart | Table]
    findings: Sequence[Finding]

    def section(self) -> Section:
        beside = [Table("The thesis and ours", table(self.findings), wide=True)]
        return Section(self.title, [*self.figures, *(beside if self.findings else [])], self.text)


def table(findings: Sequence[Finding]) -> pd.DataFrame:
    rows = [(f"{f.place}: {f.claim}", f.thesis, f.ours, f.verdict) for f in findings]
    return pd.DataFrame(rows, columns=["Claim", "Thesis", "Ours", "Holds"]).set_index("Claim")


def published(place: str, claim: str, thesis: str, ours: float, within: float = 0.0) -> Finding:
    """A printed number, such as "2.82%". It holds to its last digit, or `within` a distance."""
    digits, unit = thesis.rstrip("%"), "%" * thesis.endswith("%")
    decimals, scale = len(digits.partition(".")[2]), 100 if unit else 1
    near = abs(ours * scale - float(digits)) <= max(0.5 * 10.0**-decimals, within * scale)
    return Finding(place, claim, thesis, f"{ours * scale:.{decimals + 2}f}{unit}", near)


def listed(values: Sequence[float], form: str = ".2f") -> str:
    return ", ".join(format(value, form) for value in values)
