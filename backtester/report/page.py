"""One self-contained HTML page: the answer first, then sections of charts and tables."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from backtester import __version__
from backtester.report.files import Place
from backtester.report.formats import Formats, cells
from backtester.report.style import Chart
from backtester.writing import PAGE, replacing

MOST_ROWS = 200  # of a table on a page; the page says how many more there are


@dataclass
class Table:
    title: str
    frame: pd.DataFrame
    formats: Formats | None = None
    caption: str = ""
    wide: bool = False

    @property
    def rows(self) -> list[list[str]]:
        return cells(self.frame.head(MOST_ROWS), self.formats)

    @property
    def left_out(self) -> int:
        return max(len(self.frame) - MOST_ROWS, 0)


@dataclass
class Section:
    title: str
    items: Sequence[Chart | Table]
    text: str = ""


@dataclass
class Page:
    """All text is plain, and is escaped when the page is written."""

    title: str
    subtitle: str = ""
    opening: Sequence[str] = ()  # the answer, a sentence or two each; the last is set in bold
    facts: Mapping[str, str] = field(default_factory=dict)  # the assumptions, beside the answer
    notes: Sequence[str] = ()  # warnings, under the facts
    headline: Mapping[str, str] = field(default_factory=dict)  # a few numbers, set large
    sections: Sequence[Section] = ()

    @property
    def charts(self) -> list[Chart]:
        return [item for part in self.sections for item in part.items if isinstance(item, Chart)]

    def figures(self) -> dict[str, Any]:
        return {chart.name or chart.title: chart.figure() for chart in self.charts}

    def text(self) -> str:
        """For a terminal: the words and the tables, without the charts."""
        from backtester.report.terminal import page_text

        return page_text(self)

    def html(self) -> str:
        plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
        return render("page.html", page=self, plotly=plotly, version=__version__)

    def write(self, path: Place) -> Path:
        with replacing(path, PAGE) as file:
            file.write(self.html().encode(errors="replace"))
        return Path(path)

    def _repr_html_(self) -> str:
        """For a notebook: the words and the tables, without the charts."""
        return render("short.html", page=self)


class Reportable:
    """A result that prints, displays and writes itself as the page that `_page` makes."""

    def _page(self) -> Page:
        raise NotImplementedError

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The page's charts by name, as Plotly figures."""
        return self._page().figures()

    def _write(self, path: Place, title: str | None) -> Path:
        page = self._page()
        return replace(page, title=page.title if title is None else title).write(path)

    def __repr__(self) -> str:
        return self._page().text()

    def _repr_html_(self) -> str:
        return self._page()._repr_html_()


def render(template: str, **values: Any) -> str:
    return str(environment().get_template(template).render(values))


@cache
def environment() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    jinja = Environment(
        loader=PackageLoader("backtester.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.policies["json.dumps_kwargs"] = {"default": packed, "separators": (",", ":")}
    jinja.tests["chart"] = lambda item: isinstance(item, Chart)
    return jinja


def packed(array: Any) -> Any:
    """An array as Plotly's typed arrays hold it, with times as milliseconds."""
    if array.dtype.kind == "M":
        array = (array - np.datetime64(0, "ms")) / np.timedelta64(1, "ms")
    if array.dtype.kind not in "fiu" or not array.ndim or not array.size:
        return array.tolist()
    data = b64encode(array.astype("<f8").tobytes()).decode()
    return {"dtype": "f8", "bdata": data, "shape": ",".join(map(str, array.shape))}
