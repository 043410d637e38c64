"""`Chart`, and the look that all charts share.

A chart is plain data in Plotly's schema. Pages embed it as it is, which spares them Plotly's
validation, and `figure()` makes the real object.
"""

import html
from dataclasses import dataclass, field
from typing import Any

from backtester.report.formats import plain

Spec = dict[str, Any]

INK, MUTED, GRID, PAPER = "#1c2530", "#7b8794", "#e9edf1", "#ffffff"
TEXT, ZERO_LINE = "#46525f", "#b8c1cb"
BLUE, ORANGE, GREEN, RED = "#1f5fa8", "#d9822b", "#2a8c6a", "#c2453d"
PALETTE = (
    *(BLUE, ORANGE, GREEN, "#8659b5", RED, "#2aa3b8", "#a07a4c", "#d264a0", "#8a9a2b", "#e0b530"),
    *("#86b4e6", "#f2b587", "#7fcba4", "#bda0e0", "#ec928c", "#8ad4e0", "#cdb391", "#eaa9cd"),
)
LOSS, GAIN, FAINT = "#dd7a70", "#5f9bd6", "#f4f8fc"  # legible without red and green
LOSS_TO_GAIN = [[0, LOSS], [0.5, PAPER], [1, GAIN]]
LOW_TO_HIGH = [[0, FAINT], [1, GAIN]]
DARK = {  # what a colour becomes in a page's dark theme; the others suit both
    INK: "#e6ebf0",
    MUTED: "#8f9baa",
    GRID: "#232b35",
    PAPER: "#12171e",
    TEXT: "#aab6c3",
    ZERO_LINE: "#4a5665",
    BLUE: "#5a9ff0",
    GREEN: "#3fb58b",
    RED: "#e8695f",
    LOSS: "#a8443c",
    GAIN: "#2b68a8",
    FAINT: "#1a212b",
}
FONT = '-apple-system, BlinkMacSystemFont, "Segoe UI", Roboto, "Liberation Sans", sans-serif'

AXIS = {
    "automargin": True,
    "gridcolor": GRID,
    "zerolinecolor": ZERO_LINE,
    "zerolinewidth": 1,
    "title": {"font": {"size": 12}, "standoff": 8},
    "ticklabelstandoff": 4,
}
LAYOUT = {
    "font": {"family": FONT, "size": 12, "color": TEXT},
    "colorway": PALETTE,
    "paper_bgcolor": PAPER,
    "plot_bgcolor": PAPER,
    "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
    "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
    "hoverlabel": {"bgcolor": PAPER, "bordercolor": GRID, "font": {"color": INK}, "namelength": 40},
    "xaxis": {**AXIS, "showgrid": False},
    "yaxis": AXIS,
}


@dataclass
class Chart:
    """`wide` takes a page's whole width; other charts stand two abreast."""

    title: str
    traces: list[Spec]
    layout: Spec = field(default_factory=dict)
    caption: str = ""
    wide: bool = False
    height: int = 300
    name: str = ""  # by which a user asks for it alone
    note: str = ""  # on how it was drawn, which outlasts a change of caption

    @property
    def full_caption(self) -> str:
        return f"{self.caption} {self.note}".strip()

    def spec(self) -> Spec:
        layout = {"template": {"layout": LAYOUT}, "height": self.height, **self.layout}
        return {"data": self.traces, "layout": layout}

    def figure(self) -> Any:
        """The chart alone, as a `plotly.graph_objects.Figure`."""
        from plotly.graph_objects import Figure

        title = {"text": label(self.title), "x": 0.01, "y": 1, "yanchor": "top", "pad": {"t": 12}}
        if self.note:
            title["text"] = f"{label(self.title)} <sub>{label(self.note)}</sub>"
        figure = Figure(self.spec())
        return figure.update_layout(title=title, margin={"t": 72}, height=self.height + 100)


def label(value: object) -> str:
    """Plotly reads tags and %{fields} in its labels, so every label passes through here."""
    return html.escape(plain(value), quote=False).replace("%{", "&#37;{")


def translucent(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def dark_colours() -> dict[str, str]:
    """`DARK`, and the same for how a translucent colour begins."""

    def start(colour: str) -> str:
        return translucent(colour, 1).removesuffix(",1)")

    return DARK | {start(light): start(dark) for light, dark in DARK.items()}


def axis(title: str = "", form: str = "", log: bool = False) -> Spec:
    """`form` is one of d3's number formats, such as ".0%". Hovering shows more digits."""
    spec: Spec = {"hoverformat": ",.2%" if "%" in form else ",.6~r"}
    if title:
        spec["title"] = {"text": label(title)}
    if form:  # a percentage takes the decimals that it needs, or small ones would all read 0%
        spec["tickformat"] = ",.4~%" if "%" in form else form
    return spec | ({"type": "log"} if log else {})
