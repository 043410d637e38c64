"""What vendors call things. A new vendor needs words here, not a reader of its own."""

import re
import unicodedata
from functools import lru_cache

# Headers, without case, accents, spaces or punctuation. Within a field, earlier words win.
HEADERS = {
    "date": "date datetime tradedate tradingdate tradingday observationdate timestamp opentime "
    "timeopen datadate dlycaldt mthcaldt caldt pricedate dates day dt gmttime localtime unix "
    "unixtime unixtimestamp windowstart fecha datum 日期 交易日期 日付 month period year "
    "monat jahr quarter week weekday",
    "time": "time hour hora uhrzeit zeit",
    "symbol": "symbol ticker symbols tickers tic tscode sym asset instrument security stock code "
    "permno gvkey name",
    "currency": "currency ccy",
    "open": "open openprice openingprice opening pxopen apertura eroffnung eroffn erster "
    "ouverture ouv abertura otwarcie 开盘 开盘价 始値",
    "high": "high highprice pxhigh maximo maxima massimo hoch plushaut najwyzszy 最高 最高价 高値",
    "low": "low lowprice pxlow minimo minima tief plusbas najnizszy 最低 最低价 安値",
    "close": "close closeprice closingprice closing closelast pxlast settle last lastprice price "
    "nav navpershare value cierre ultimo schlusskurs schluss zuletzt cloture dernier zamkniecie "
    "kurs 收盘 收盘价 收盤價 終値",
    "adj_open": "adjopen adjustedopen",
    "adj_high": "adjhigh adjustedhigh",
    "adj_low": "adjlow adjustedlow",
    "adj_close": "adjclose adjustedclose closeadj closeadjusted adjcloseprice adjustedcloseprice "
    "adjustedclosingprice adjprice adjustedprice adjusted adjlast cierreajustado "
    "totalreturnindex totreturnindexgrossdvds",
    "volume": "volume vol totalvolume sharestraded pxvolume tickvol tickvolume stucke "
    "stuecke volumen wolumen umsatz 成交量 出来高",
    "dividends": "dividends dividend dividendamount divcash cashdividend cashdividends exdividend "
    "dividendpaid dividendpershare distribution distributions div divs divamt exdividends "
    "dividende dividendo",
    "capital_gains": "capitalgains capitalgain",
    "splits": "splits split stocksplits stocksplit splitcoefficient splitfactor splitratio",
    "return": "totalreturn return returns ret dlyret mthret dailyreturn dailyreturns weeklyreturn "
    "monthlyreturn monthlyreturns annualreturn logreturn grossreturn rendite pctchange "
    "changepercent percentchange",
    "asset": "",  # only in `columns=`: the header is a symbol, and the column holds its closes
    "ignore": "ignore change marketcap sharesoutstanding totalnetassets netassets",
}


def ranked(headers: dict[str, str]) -> dict[str, tuple[str, int]]:
    """Each word's field, and its place among that field's words."""
    return {
        word: (field, rank)
        for field, words in headers.items()
        for rank, word in enumerate(words.split())
    }


FIELDS = ranked(HEADERS)
PARTS_OF_A_BAR = ("open", "high", "low", "volume", "dividends", "capital_gains", "splits")
ROW_NUMBERS = ("", "index", "row", "no", "nr", "id", "obs")
LABELS = ("date", "time", "symbol", "currency")  # the fields that hold no amount

# Unknown headers on which returns may depend.
ADJUSTMENTS = r"(^div|dividend)(?!.*(yield|yld|date))|split|(?<!un)adj(?!.*vol)"
RETURN_WORDS = r"(?i)return|(?<![a-z])(ret|pct)(?![a-z])|%"
BREAK = r"[_.,:|\s]+"  # between a symbol and a field in one header

# Alone these are tickers: Citigroup, Realty Income, Visa.
INITIALS = {"t": "date", "o": "open", "h": "high", "l": "low", "c": "close", "v": "volume"}

# Beside other prices, these name an asset: Value and Growth, or Navistar. The next may or may not.
ASSET_NAMES = ("value", "Value", "VALUE", "NAV")
AMBIGUOUS_CLOSES = {"last", "price", "nav", "settle", *HEADERS["return"].split()}

# The corner cells of a header of two rows.
LEVELS = {"", "price", "ticker", "attributes", "symbols", "symbol", "field"}

FOOTNOTE = r"(Adjusted c|C)lose price adjusted for.*"  # in the headers of Yahoo's pages
EVENT = r"^\s*[\d.,:/]+ (Dividend|Stock Splits?)\s*$"  # their rows, which Adj Close already counts
PRICE_ONLY_CLOSES = {"closelast"}  # Nasdaq.com leaves dividends out

MISSING = ["", ".", "-", "--", "–", "—", "NA", "N/A", "n/a", "n.a.", "#N/A", "#N/A N/A", "ND"]
MISSING += ["NaN", "nan", "null", "NULL", "None", "<NA>", "NaT"]

MULTIPLES = {"K": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}

# FRED's short rates and Yahoo's bill yield, all in percent a year.
RATES = {"dtb3", "dtb4wk", "dtb6", "dtb1yr", "dgs1mo", "dgs3mo", "dgs6mo", "dgs1", "dff", "effr"}
RATES |= {"sofr", "tb3ms", "tb4wk", "tb6ms", "gs1m", "gs3m", "fedfunds", "wtb3ms", "irx"}
FACTOR_RETURNS = "mktrf"  # the first column of Kenneth French's files

# The currencies that a sign or a minor unit may stand for.
CURRENCIES = {
    "$": "USD CAD AUD NZD HKD SGD MXN TWD",
    "US$": "USD",
    "C$": "CAD",
    "A$": "AUD",
    "HK$": "HKD",
    "R$": "BRL",
    "€": "EUR",
    "£": "GBP",
    "¥": "JPY CNY",
    "₹": "INR",
    "₩": "KRW",
    "₽": "RUB",
    "₺": "TRY",
    "₪": "ILS",
    "zł": "PLN",
    "kr": "SEK NOK DKK",
    "GBp": "GBP",
    "GBX": "GBP",
    "ZAc": "ZAR",
    "ZAC": "ZAR",
    "USX": "USD",
    "ILA": "ILS",
}
CURRENCY_CODES = {*" ".join(CURRENCIES.values()).split(), "CHF"}
CURRENCY = "|".join(map(re.escape, sorted([*CURRENCIES, *CURRENCY_CODES], key=len, reverse=True)))
HEADER_CURRENCY = re.compile(rf"[(\[]({CURRENCY}|p|pence)[)\]]")  # as in Close (EUR)

# Hours from UTC, for the abbreviations that mean one thing.
ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "EST": -5, "EDT": -4, "CDT": -5, "PST": -8, "PDT": -7}
ZONES |= {"BST": 1, "CET": 1, "CEST": 2, "HKT": 8, "JST": 9}


@lru_cache(maxsize=1 << 14)
def plain(header: str) -> str:
    """`"4. Close (USD)"`, `"<CLOSE>"` and `"Close*"` are all `"close"`."""
    if header.isascii() and header.isalnum():  # as most are, and the pattern is slow to compile
        return header.lower()
    bare = re.sub(rf"^\s*\d\w?\.\s|{HEADER_CURRENCY.pattern}|{FOOTNOTE}", "", header)
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", bare))).lower()


def currencies_of(sign: str) -> list[str]:
    """The codes that a sign, a minor unit or a code may stand for."""
    return (CURRENCIES.get(sign) or CURRENCIES.get(sign.upper(), sign.upper())).split()


def field_of(header: str) -> str | None:
    return FIELDS.get(plain(header), (None,))[0]


@lru_cache(maxsize=1 << 14)
def is_ticker(header: str) -> bool:
    """Whether a header can only be the name of an asset, whatever stands beside it."""
    if header != header.strip() or header in ("", *INITIALS):
        return False
    if header in ("LOW", "OPEN"):  # Lowe's and Opendoor; a bar's would have a CLOSE beside them
        return True
    if re.search(RETURN_WORDS, header) or HEADER_CURRENCY.search(header):
        return False
    words = [header, *re.split(BREAK, header)]
    special = {*RATES, "index", "unnamed"}
    return not any(plain(word) in FIELDS or plain(word) in special for word in words)
