"""What brokers call things in their exports. A new broker needs words here, not a reader."""

import re

from backtester.data.readers.vocabulary import CURRENCY, plain, ranked

# Headers, without case, accents, spaces or punctuation. Within a field, earlier words win.
HEADERS = {
    "symbol": "symbol ticker tickersymbol securitysymbol stocksymbol symbool simbolo symbole "
    "asset instrument financialinstrument security stock code codice",
    "isin": "isin cusip wkn",
    "name": "description securitydescription investmentname fundname securityname name product "
    "produkt produit producto prodotto produto tuote naam bezeichnung",
    "quantity": "shares quantity qty units contracts sharequantity sharesheld numberofshares "
    "aantal anzahl stuck stucke quantite cantidad quantita quantidade quant antal antall ilosc "
    "liczba maara mnozstvi pocet position held holding",
    "price": "price lastprice shareprice closeprice markprice marketprice currentprice closing "
    "slotkoers schlusskurs kurs cloture preciode precio ultimo preco",
    "value": "marketvalue mktval currentvalue endingvalue totalvalue positionvalue value waarde "
    "wert valeur montant valor valore wartosc varde værdi verdi arvo hodnota",
    "amount": "amount suma",  # shares beside a price and a value, as at DEGIRO; else money
    "side": "side longshort ls buysell bs action transactiontype direction sign",
    "kind": "type positiontype securitytype assettype assetclass assetcategory putcall",
    "account": "accountnumber account accountname accountnamenumber clientaccountid accountid",
    "currency": "currency currencyprimary ccy",
    "detail": "datadiscriminator levelofdetail",
    "as_of": "reportdate asof asofdate todate",
    "date": "date",
    # These mark a table of trades, transfers or dividends.
    "activity": "tradedate datetime rundate settlementdate settledate exdate paydate proceeds "
    "tradeprice tradeid transactionid orderid",
    "balance": "endingcash cashbalance",
    "total": "total currenttotal",
    # Long and Short, or Buy and Sell, under these are no side.
    "other": "term holdingperiod rating ratings recommendation signal",
}
FIELDS = ranked(HEADERS)
ACTIVITY_SIDES = ("buysell", "bs", "action", "transactiontype")

SIDES = dict.fromkeys(["long", "l", "buy", "b", "bought", "bot", "kauf", "koop", "achat"], 1)
SIDES |= dict.fromkeys(["short", "s", "sell", "sold", "sld", "verkauf", "verkoop", "vente"], -1)
SIDES |= {"buytoopen": 1, "buytoclose": 1, "buytocover": 1, "cover": 1}
SIDES |= {"selltoopen": -1, "selltoclose": -1, "sellshort": -1, "shortsell": -1}
SHORT_HEADING = re.compile(r"(?i)shorts?(?: (?:positions?|stocks?|equities|holdings|sales))?:?")
SHORT_HEADER = re.compile(r"(?i)\bshort\b(?!\W*(?:term|name|interest|ratio|desc))")
OPTIONS = ("call", "put", "option", "options", "opt")

# The labels of rows.
CASH = re.compile(
    r"(?i)(?:(?:futures|uninvested|available|settled|[A-Z]{3}) )?cash"
    r"(?:\W+(?:cash|and|balance|sweep|account|investments|equivalents|fund|ftx|money|market"
    r"|[A-Z]{3}))*\W*|pending(?: activity)?|margin (?:balance|loan)"
)
MONEY_MARKET = re.compile(r"(?i)\b(money ?market|mmkt|sweep|insured deposit|core account)\b")
MONEY_MARKET_SYMBOL = re.compile(r"[A-Z]{3}XX|\w+\*\*")  # Fidelity stars the fund that holds cash
TOTAL = r"(?:sub-? ?)?(?:totals?|sum|summe|gesamt|totaal|totale)"
TOTAL_ALONE = re.compile(rf"(?i)(?:(?:grand|account|positions?|portfolio) )?{TOTAL}:?")
TOTAL_OF = re.compile(rf"(?i){TOTAL}\b.*|.*\b{TOTAL}:?")
CASH_BALANCES = ("endingcash", "cashbalance", "cash")  # in other tables; earlier words win
BASE_CURRENCY = ("basecurrencysummary", "basesummary", "basecurrency")

# Interactive Brokers tags each row with its section, and may frame the sections with records.
POSITION_SECTIONS = re.compile(r"(?i)^(?:(?:long |short )?open ?positions?|post)$")
FRAMING = ("BOF", "BOA", "BOS", "EOS", "EOA", "EOF")

IN_CURRENCY = re.compile(r"(?:\s+(?:in|en|em|w|i|v))?\s+\(?([A-Z]{3})\)?$")  # Value in EUR


def side_of(cell: str) -> int | None:
    """1 for a long and -1 for a short, in words or as those numbers."""
    return int(cell) if cell in ("1", "+1", "-1") else SIDES.get(plain(cell))


def field_of(header: str) -> tuple[str, int] | None:
    """A header's field and its rank there. `Qty (Quantity)` and `Symbol/ISIN` say it twice."""
    if "%" in header:
        return None
    found = FIELDS.get(plain(header))
    if found is None and IN_CURRENCY.search(header):
        field, _ = FIELDS.get(plain(IN_CURRENCY.sub("", header)), ("", 0))
        return (field, -1) if field == "value" else None
    if found is None:
        first, *others = [FIELDS.get(plain(part)) for part in re.split(r"[/(]", header)]
        same = first and all(other and other[0] in (first[0], "isin") for other in others)
        found = first if same else None
    if found and found[0] == "quantity" and re.search(CURRENCY, header):
        return None
    return found
