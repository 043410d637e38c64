"""The options by which every command gets its prices."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.cli.values import one_or_pairs, pairs, weights_in
from backtester.errors import ParameterError

if TYPE_CHECKING:
    from backtester.data import Prices

# The keywords of `load` and `yahoo`, by what they apply to.
SPELLING = ("dayfirst", "decimal", "sheet", "encoding")
READING = (*SPELLING, "columns", "adjusted", "returns", "accept_jumps", "timezone")
CONVERTING = ("currency", "fx", "trim_to_fx")
DOWNLOADING = ("start", "end", "interval", "repair", "refresh", "accept_jumps", *CONVERTING)


def option(help: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(
        *names, help=help, metavar=metavar, show_default=False, rich_help_panel="Reading prices"
    )


def switch(names: str, help: str) -> Any:
    return option(help, None, names)


Text = str | None
Files = Annotated[
    list[Path] | None,
    typer.Argument(help="CSV, Excel or Parquet files, or folders of them.", show_default=False),
]
Decimal = Annotated[Text, option("The decimal mark: . or ,", "MARK")]
Sheet = Annotated[Text, option("The sheet of a workbook to read.", "NAME")]
Encoding = Annotated[Text, option("Of text that is not UTF-8, UTF-16 or Windows-1252.", "NAME")]


@dataclass
class TableOptions:
    """For a table that holds no prices."""

    decimal: Decimal = None
    sheet: Sheet = None
    encoding: Encoding = None


@dataclass
class PriceOptions:
    files: Files = None
    yahoo: Annotated[Text, option("Download these, as in SPY,TLT.", "SYMBOLS")] = None
    interval: Annotated[str, option("Yahoo's bars: 1d (default), 1h, 5m...", "LENGTH")] = "1d"
    start: Annotated[Text, option("The first date of Yahoo's bars.", "DATE")] = None
    end: Annotated[Text, option("The last date of Yahoo's bars.", "DATE")] = None
    repair: Annotated[bool, option("Whether yfinance corrects Yahoo's bars (default).")] = True
    refresh: Annotated[bool, switch("--refresh", "Download even what is cached.")] = False
    columns: Annotated[Text, option("Unknown headers, as in Tag=date,Kurs=close.", "PAIRS")] = None
    adjusted: Annotated[
        bool | None, switch("--adjusted/--unadjusted", "Whether the closes are adjusted.")
    ] = None
    returns: Annotated[
        Text, option("The files hold returns: fraction, percent, gross, log, or no.", "UNIT")
    ] = None
    splits: Annotated[
        Text, option("Unlisted splits, as in AAPL@2020-08-31=4; 1 for a real move.", "LIST")
    ] = None
    dayfirst: Annotated[
        bool | None, switch("--dayfirst/--monthfirst", "How to read 01/02/2024.")
    ] = None
    decimal: Decimal = None
    accept_jumps: Annotated[
        bool, switch("--accept-jumps", "Take hundredfold and split-sized moves as real.")
    ] = False
    timezone: Annotated[Text, option("The zone of intraday times that state none.", "ZONE")] = None
    sheet: Sheet = None
    encoding: Encoding = None
    currency: Annotated[Text, option("Convert the prices to this, as in EUR.", "CODE")] = None
    fx: Annotated[
        Text, option("A file of exchange rates, or pairs such as USD=usd.csv.", "RATES")
    ] = None
    quoted_in: Annotated[Text, option("Of prices that state none: USD, or VOD.L=GBp.", "CODES")] = (
        None
    )
    trim_to_fx: Annotated[
        bool, switch("--trim-to-fx", "Leave out bars outside the rates' dates.")
    ] = False
    extend: Annotated[Text, option("Lengthen funds with proxies, as in VOO=SPY.", "PAIRS")] = None

    def keywords(self, *names: str) -> dict[str, Any]:
        """Those of these options that were given, as `load` and `yahoo` take them."""
        given = {name: getattr(self, name) for name in names}
        return {
            name: PARSERS[name](value) if name in PARSERS else value
            for name, value in given.items()
            if value not in (None, "", getattr(PriceOptions, name))
        }

    def read(self) -> "Prices":
        """The files and Yahoo's symbols together."""
        for file in self.files or ():
            if not file.exists() and weights_in(str(file)) and not file.suffix[1:].isalpha():
                raise ParameterError(
                    f"{file} is no file. Join weights with commas and no spaces, as in "
                    "--weights VTI=60,AGG=40."
                )
        options = self.keywords(*READING, "splits")
        return self.combine([*(self.files or ()), *self.download()], **options)

    def download(self, warm_up: bool = True) -> list["Prices"]:
        from backtester.data import yahoo

        if self.yahoo is None:
            return []
        return [yahoo(self.yahoo, warm_up=warm_up, **self.keywords(*DOWNLOADING))]

    def combine(self, sources: list[Any], **options: Any) -> "Prices":
        """Loaded together, converted, and lengthened in the order of --extend."""
        from backtester.data import load

        if not sources:
            raise ParameterError("Name price files or a folder, or symbols with --yahoo SPY,TLT.")
        options |= self.keywords(*CONVERTING, "quoted_in")
        prices = load(sources[0] if len(sources) == 1 else sources, **options)
        for symbol, proxy in self.keywords("extend").get("extend", {}).items():
            prices = prices.extend(symbol, using=proxy)
        return prices


def read_splits(text: str) -> dict[str, dict[str, str]]:
    splits: dict[str, dict[str, str]] = {}
    for entry in text.split(","):
        if not (found := re.fullmatch(r"(.+)@([^=]+)=(.+)", entry)):
            raise ParameterError(
                f"--splits takes a list such as AAPL@2020-08-31=4,GE@2021-08-02=1:8, not {text!r}."
            )
        symbol, date, ratio = map(str.strip, found.groups())
        splits.setdefault(symbol, {})[date] = ratio
    return splits


PARSERS: dict[str, Callable[[str], Any]] = {
    "columns": lambda text: pairs("--columns", text, "Tag=date,Kurs=close"),
    "extend": lambda text: pairs("--extend", text, "VOO=SPY"),
    "fx": one_or_pairs,
    "quoted_in": one_or_pairs,
    "returns": lambda text: False if text == "no" else text,
    "splits": read_splits,
}
