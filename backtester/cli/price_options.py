"""The options by which every command gets its prices."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.errors import ParameterError, one_of

if TYPE_CHECKING:
    from backtester.data import Prices


def _option(names: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(
        names, help=help, metavar=metavar, show_default=False, rich_help_panel="Reading prices"
    )


Files = Annotated[
    list[Path] | None,
    typer.Argument(help="CSV, Excel or Parquet files, or folders of them.", show_default=False),
]
Yahoo = Annotated[str | None, _option("--yahoo", "Download these, as in SPY,TLT.", "SYMBOLS")]
Interval = Annotated[str, _option("--interval", "Yahoo's bars: 1d (default), 1h, 5m...", "LENGTH")]
Start = Annotated[str | None, _option("--start", "The first date of Yahoo's bars.", "DATE")]
End = Annotated[str | None, _option("--end", "The last date of Yahoo's bars.", "DATE")]
Repair = Annotated[
    bool, _option("--repair/--no-repair", "Whether yfinance corrects Yahoo's bars (default).")
]
Refresh = Annotated[bool, _option("--refresh", "Download even what is cached.")]
Columns = Annotated[
    str | None, _option("--columns", "Unknown headers, as in Tag=date,Kurs=close.", "PAIRS")
]
Adjusted = Annotated[
    bool | None,
    _option("--adjusted/--unadjusted", "Whether the closes are adjusted."),
]
Returns = Annotated[
    str | None,
    _option("--returns", "The files hold returns: fraction, percent, gross, log, or no.", "UNIT"),
]
Splits = Annotated[
    str | None,
    _option("--splits", "Unlisted splits, as in AAPL@2020-08-31=4; 1 for a real move.", "LIST"),
]
DayFirst = Annotated[bool | None, _option("--dayfirst/--monthfirst", "How to read 01/02/2024.")]
Decimal = Annotated[str | None, _option("--decimal", "The decimal mark: . or ,", "MARK")]
AcceptJumps = Annotated[
    bool, _option("--accept-jumps", "Take hundredfold and split-sized moves as real.")
]
Timezone = Annotated[
    str | None, _option("--timezone", "The zone of intraday times that state none.", "ZONE")
]
Sheet = Annotated[str | None, _option("--sheet", "The sheet of a workbook to read.", "NAME")]
Encoding = Annotated[
    str | None, _option("--encoding", "Of text that is not UTF-8, UTF-16 or Windows-1252.", "NAME")
]
Currency = Annotated[
    str | None, _option("--currency", "Convert the prices to this, as in EUR.", "CODE")
]
Fx = Annotated[
    str | None, _option("--fx", "A file of exchange rates, or pairs such as USD=usd.csv.", "RATES")
]
QuotedIn = Annotated[
    str | None, _option("--quoted-in", "Of prices that state none: USD, or VOD.L=GBp.", "CODES")
]
TrimToFx = Annotated[bool, _option("--trim-to-fx", "Leave out bars outside the rates' dates.")]
Extend = Annotated[
    str | None, _option("--extend", "Lengthen funds with proxies, as in VOO=SPY.", "PAIRS")
]
CONVERTING = ("currency", "fx", "quoted_in", "trim_to_fx")


def read_prices(
    files: list[Path] | None,
    yahoo: str | None = None,
    *,
    start: str | None = None,
    end: str | None = None,
    interval: str = "1d",
    repair: bool = True,
    refresh: bool = False,
    warm_up: bool = True,
    accept_jumps: bool = False,
    extend: str | None = None,
    **options: Any,
) -> "Prices":
    """The files and Yahoo's symbols together. `start` to `warm_up` are options of `yahoo`.

    The other options are those of `load`, with None for any that was not given.
    """
    from backtester import data

    if not files and yahoo is None:
        raise ParameterError("Name price files or a folder, or symbols with --yahoo SPY,TLT.")
    sources: list[Any] = list(files or [])
    arguments = load_arguments(options)
    if yahoo is not None:
        sources.append(
            data.yahoo(
                yahoo,
                start,
                end,
                interval,
                repair=repair,
                warm_up=warm_up,
                accept_jumps=accept_jumps,
                refresh=refresh,
                **{k: v for k, v in arguments.items() if k in CONVERTING and k != "quoted_in"},
            )
        )
    source = sources[0] if len(sources) == 1 else sources
    return extended(data.load(source, accept_jumps=accept_jumps, **arguments), extend)


def extended(prices: "Prices", pairs: str | None) -> "Prices":
    """In the order given, so a proxy may itself have been lengthened."""
    for symbol, proxy in _pairs(pairs, "--extend", "VOO=SPY").items() if pairs else ():
        prices = prices.extend(symbol, using=proxy)
    return prices


def load_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, as `load` takes them."""
    parsers: dict[str, Callable[[str], Any]] = {
        "columns": _pairs,
        "splits": _splits,
        "returns": _unit,
    }
    parsers |= dict.fromkeys(("fx", "quoted_in"), _one_or_pairs)
    given = {name: value for name, value in options.items() if value not in (None, "")}
    return {name: parsers[name](v) if name in parsers else v for name, v in given.items()}


def _unit(text: str) -> str | bool:
    return text != "no" and one_of("--returns", text, ("fraction", "percent", "gross", "log"))


def _splits(text: str) -> dict[str, dict[str, str]]:
    splits: dict[str, dict[str, str]] = {}
    for entry in text.split(","):
        if not (found := re.fullmatch(r"(.+)@([^=]+)=(.+)", entry)):
            raise ParameterError(
                f"--splits takes a list such as AAPL@2020-08-31=4,GE@2021-08-02=1:8, not {text!r}."
            )
        symbol, date, ratio = map(str.strip, found.groups())
        splits.setdefault(symbol, {})[date] = ratio
    return splits


def _one_or_pairs(text: str) -> str | dict[str, str]:
    """A name may hold an equals sign of Yahoo's, as EURUSD=X.csv and GC=F do."""
    pairs = [re.split(r"=(?![XF]\b)", pair, maxsplit=1) for pair in text.split(",")]
    if min(map(len, pairs)) < 2 or os.path.exists(os.path.expanduser(text)):
        return text
    return {key.strip(): value.strip() for key, value in pairs}


def _pairs(
    text: str, flag: str = "--columns", example: str = "Tag=date,Kurs=close"
) -> dict[str, str]:
    pairs = [pair.rpartition("=") for pair in text.split(",")]
    if not all(equals for _, equals, _ in pairs):
        raise ParameterError(f"{flag} takes pairs such as {example}, not {text!r}.")
    return {header.strip(): field.strip() for header, _, field in pairs}
