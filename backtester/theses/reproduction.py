"""Run every script, and gather what they find into one page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from backtester.errors import BacktestError, ParameterError
from backtester.report.files import Place
from backtester.report.page import Page, Reportable
from backtester.theses import (
    proietti_laplace,
    proietti_refinements,
    tang_games,
    tang_pairs,
    tang_portfolio,
    tang_rsi,
)
from backtester.theses.findings import Experiment, Finding
from backtester.theses.markets import thesis_prices

# Each script, with the figures that it draws from market prices and the symbols that they need.
SCRIPTS: Sequence[tuple[Callable[..., Experiment], str, Sequence[str]]] = (
    (tang_games.coin_toss, "", ()),
    (tang_games.hidden_edge, "", ()),
    (tang_rsi.rsi_on_voo, "Figs. 2.6 and 2.7", tang_rsi.SYMBOLS),
    (tang_portfolio.sector_funds, "Figs. 3.1 and 3.2", tang_portfolio.SYMBOLS),
    (tang_pairs.qqq_over_spy, "Fig. 4.1", tang_pairs.SYMBOLS),
    (tang_pairs.spread_formulas, "", ()),
    (proietti_laplace.track_take, "", ()),
    (proietti_laplace.laplace, "", ()),
    (proietti_laplace.modified_laplace, "", ()),
    (proietti_refinements.waiting, "", ()),
    (proietti_refinements.model_selection, "", ()),
    (proietti_refinements.mean_variance, "", ()),
    (proietti_laplace.appendices, "", ()),
)


@dataclass(repr=False)
class Reproduction(Reportable):
    """What `reproduce` returns: the `parts`, their `findings`, a `summary`, and the page."""

    parts: list[Experiment]
    missing: list[str]
    """The figures that lacked prices, and why."""
    notes: list[str]
    """Doubts about the prices that were found."""
    source: str

    @property
    def findings(self) -> list[Finding]:
        return [finding for part in self.parts for finding in part.findings]

    @property
    def summary(self) -> str:
        judged = [bool(f.holds) for f in self.findings if f.holds is not None]
        text = f"Of {len(judged)} checks of published values and claims, {sum(judged)} hold."
        return f"Incomplete, for want of prices. {text}" if self.missing else text

    def _page(self) -> Page:
        return Page(
            "Two theses, reproduced",
            "Z. Tang, Optimal Bayesian Betting & Favorable Games (Duke, 2024); P. Proietti, "
            "Learning strategies in Kelly's horse model (Politecnico di Torino, 2023)",
            ["Every figure is drawn afresh, and each claim stands beside our value.", self.summary],
            {"Prices": self.source},
            [*self.missing, *self.notes],
            sections=[part.section() for part in self.parts],
        )

    def report(self, path: Place, title: str | None = None) -> Path:
        """Write the figures and the findings as one HTML page.

        Args:
            path: The file to write.
            title: The page's heading. The default names its subject.
        """
        return self._write(path, title)


def reproduce(
    prices: Place | None = None, progress: Callable[[str], object] | None = None
) -> Reproduction:
    """Redraw both theses' figures, and set each published value beside ours.

    A figure whose prices cannot be had is listed in the result's `missing`.

    Args:
        prices: A folder, which is searched by symbol for Tang's market examples. By default they
            are downloaded from Yahoo.
        progress: A function that is called with the title of each finished part. By default, none.
    """
    folder = None if prices is None else Path(prices).expanduser()
    if folder and not folder.is_dir():
        raise ParameterError(f"{prices} is not a folder. Name one with files such as VOO.csv.")
    done = Reproduction([], [], [], "Yahoo" if folder is None else folder.resolve().name)
    for script, figures, symbols in SCRIPTS:
        try:
            needed = [thesis_prices(symbols, folder)] if symbols else []
        except BacktestError as error:
            done.missing.append(f"Missing, Tang's {figures}: {error}")
            continue
        if needed and not needed[0].includes_dividends:
            done.notes.append(f"The prices for Tang's {figures} may leave dividends out.")
        done.parts.append(script(*needed))
        if progress:
            progress(done.parts[-1].title)
    return done
