"""One self-contained HTML page: the answer first, then sections of charts and tables."""

import textwrap
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from backtester.console import printable
from backtester.errors import as_typed
from backtester.report.embedding import ArrayPool, is_shaded_table, shaded_table
from backtester.report.files import Place
from backtester.report.formats import Formats, cells
from backtester.report.style import Chart, dark_colours
from backtester.version import __version__
from backtester.writing import PAGE, replacing

MOST_ROWS = 200  # of a table on a page; the page says how many more there are
FEW_SECTIONS = 3  # with no more, the contents name each chart and table too


@dataclass
class Table:
    title: str
    frame: pd.DataFrame
    formats: Formats | None = None
    caption: str = ""
    wide: bool = False
    shown: int | None = None  # rows, until the reader asks for the rest
    most_rows: int = MOST_ROWS
    highlight: Collection[Hashable] = ()  # the labels of rows to set in bold

    @property
    def rows(self) -> list[list[str]]:
        return cells(self.frame.head(self.most_rows), self.formats)

    @property
    def left_out(self) -> int:
        return max(len(self.frame) - self.most_rows, 0)

    @property
    def highlighted(self) -> set[int]:
        labels = self.frame.index[: self.most_rows if self.highlight else 0]
        return {row for row, label in enumerate(labels) if label in self.highlight}


@dataclass
class Section:
    title: str
    items: Sequence[Chart | Table]
    text: str = ""  # a paragraph a line


@dataclass
class Page:
    """All text is plain, and is escaped when the page is written."""

    title: str
    subtitle: str = ""
    opening: Sequence[str] = ()  # the answer, a sentence or two each
    facts: Mapping[str, str] = field(default_factory=dict)  # the assumptions
    notes: Sequence[str] = ()  # warnings, under the answer
    headline: Mapping[str, str] = field(default_factory=dict)  # a few numbers, set large
    sections: Sequence[Section] = ()
    beside: Mapping[str, str] = field(default_factory=dict)  # a line under a headline's number
    emphasis: int | None = -1  # the sentence of the opening that is set in bold

    def __post_init__(self) -> None:
        self.notes = [as_typed(note) for note in self.notes]

    def titled(self, title: str | None) -> "Page":
        """Under the user's title, if there is one. Its own then leads the subtitle."""
        if title is None:
            return self
        subtitle = "; ".join(filter(None, [self.title, self.subtitle]))
        return replace(self, title=title, subtitle=subtitle)

    @property
    def leading(self) -> int:
        """How many sections come before the assumptions: the first, if it has no title."""
        return int(bool(self.sections) and not self.sections[0].title)

    @property
    def contents(self) -> list[tuple[str, str, bool]]:
        """Each entry's anchor and title, and whether it stands under a section's."""
        is_short = sum(bool(section.title) for section in self.sections) <= FEW_SECTIONS
        groups = []
        for number, section in enumerate(self.sections, 1):
            entries = [(f"section-{number}", section.title, False)] if section.title else []
            if is_short or not section.title:
                entries += [
                    (f"figure-{number}-{place}", item.title, bool(section.title))
                    for place, item in enumerate(section.items, 1)
                ]
            groups.append(entries)
        if self.facts:
            groups.insert(self.leading, [("assumptions", "Assumptions", False)])
        return [("summary", "Summary", False), *(entry for group in groups for entry in group)]

    @property
    def charts(self) -> list[Chart]:
        return [item for part in self.sections for item in part.items if isinstance(item, Chart)]

    def figures(self) -> dict[str, Any]:
        return {chart.name or chart.title: chart.figure() for chart in self.charts}

    def text(self) -> str:
        """For a terminal: the words and the tables, without the charts."""
        return page_text(self)

    def html(self) -> str:
        plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
        return render(
            "page.html",
            page=self,
            plotly=plotly,
            version=__version__,
            arrays=ArrayPool(),
            dark_colours=dark_colours(),
        )

    def write(self, path: Place) -> Path:
        with replacing(path, PAGE) as file:
            file.write(self.html().encode(errors="replace"))
        return Path(path)

    def _repr_html_(self) -> str:
        """For a notebook: the words and the tables, without the charts."""
        return render("short.html", page=self)


class Printable:
    """A result that prints, and displays in a notebook, as the page that `_page` makes."""

    def _page(self) -> Page:
        raise NotImplementedError

    def _short_page(self) -> Page:
        """One whose charts are slow to make can leave them out here."""
        return self._page()

    def __repr__(self) -> str:
        return self._short_page().text()

    def _repr_html_(self) -> str:
        return self._short_page()._repr_html_()


class Reportable(Printable):
    """One that also has charts, and whose `report` writes the page."""

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The page's charts by name, as Plotly figures."""
        return self._page().figures()

    def _write(self, path: Place, title: str | None) -> Path:
        return self._page().titled(title).write(path)


def page_text(page: Page) -> str:
    """A page's words and tables, without its charts."""
    from backtester.report.terminal import GAP, WIDTH, table_text  # rich is slow to import

    def wrapped(text: str, indent: str = "") -> str:
        return textwrap.fill(printable(text), WIDTH, subsequent_indent=indent)

    def section_text(section: Section) -> Iterator[str]:
        yield from map(wrapped, section.text.split("\n"))
        for table in section.items:
            if isinstance(table, Table):
                yield table_text(table.frame, table.formats, table.title)
                yield wrapped(table.caption)

    room = max(map(len, page.facts), default=0) + GAP
    facts = [wrapped(name.ljust(room) + fact, " " * room) for name, fact in page.facts.items()]
    blocks = [
        "\n".join(map(wrapped, filter(None, (page.title, page.subtitle)))),
        *map(wrapped, page.opening),
        *(block for section in page.sections for block in section_text(section)),
        "\n".join(facts),
        *(wrapped(f"Note: {note}", "  ") for note in page.notes),
    ]
    return "\n\n".join(filter(None, blocks))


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
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    jinja.tests["chart"] = lambda item: isinstance(item, Chart)
    jinja.tests["shaded"], jinja.filters["shaded"] = is_shaded_table, shaded_table
    return jinja
