import numpy as np
import pandas as pd
import pytest

from backtester import DataError, Weights, backtest
from backtester.data import load, read_membership, read_table, sample
from backtester.data.readers.groups import read_groups

HOLDINGS = {"Symbol": ["SPY", "NA"], "Shares": [1200.5, -3.0], "Weight": [0.25, 0.75]}


def read(tmp_path, text, **options):
    path = tmp_path / "table.csv"
    path.write_text(text, encoding="utf-8")
    return read_table(path, **options)


@pytest.mark.parametrize(
    "text",
    [
        "Symbol,Shares,Weight\nSPY,1200.5,0.25\nNA,-3,0.75",
        '\ufeffSymbol, Shares, Weight\r\n SPY ,"1,200.50",25%\r\n\r\nNA,-3,75%\r\n',
        "Symbol;Shares;Weight;\nSPY;1.200,5;25 %;\nNA;-3;75 %;\n;;;\n",
        "My account\nNumber,12345\n\nSymbol,Shares,Weight\nSPY,1200.5,.25\nNA,-3,.75\nTotal,,1\n",
        "Symbol\tShares\tWeight\nSPY\t$1200.5\t.25\nNA\t-$3\t.75\n\nFigures may be late.\n",
        ",Symbol,Shares,Weight\n0,SPY,1200.5,0.25\n1,NA,-3,0.75\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text).to_dict("list") == HOLDINGS


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_workbooks_and_parquet(tmp_path, suffix):
    frame, path = pd.DataFrame(HOLDINGS), tmp_path / f"table.{suffix}"
    (frame.to_excel if suffix == "xlsx" else frame.to_parquet)(path, index=False)
    assert read_table(path).to_dict("list") == HOLDINGS


def test_rows_keep_their_numbers_and_the_first_may_lack_an_amount(tmp_path):
    table = read(tmp_path, "Races\nhorse,odds\nArkle,\n\nNijinsky,3.5\n")
    assert list(table.index) == [3, 5]
    np.testing.assert_array_equal(table["odds"], [np.nan, 3.5])


def test_codes_and_mixed_columns_stay_text(tmp_path):
    table = read(tmp_path, "code,odds,won\n0700,5/2,1\n0005,3,0\n")
    assert table.to_dict("list") == {"code": ["0700", "0005"], "odds": ["5/2", "3"], "won": [1, 0]}


def test_numbered_columns_and_fractional_odds(tmp_path):
    table = read(tmp_path, "Races\n1,2,winner\n1,2,A\n5/2,3.5,B\n")
    assert table.to_dict("list") == {"1": ["1", "5/2"], "2": [2, 3.5], "winner": ["A", "B"]}
    assert read(tmp_path, "winner,A,B\nA,5/2,1/3\n")["B"].tolist() == ["1/3"]


def test_one_column(tmp_path):
    assert read(tmp_path, "net gain\n1.5\n-2\n").to_dict("list") == {"net gain": [1.5, -2]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("SPY,10\nTLT,20\n", "with a header"),
        ("a,a\n1,2\n", "two columns headed 'a'"),
        ('Symbol,Shares\nSPY,"1,200"\n', "row 2, column 'Shares'.*decimal="),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "Fund,Kind\nKO,Food and drink\nPEP,Food and drink\nXOM,Oil\n",
        "My sectors,\n,\nsymbol,sector\nKO,Food and drink\nPEP,Food and drink\nXOM,Oil\n",
        "sep=;\n# Source: me\nSector;Ticker\nFood and drink;KO\nFood and drink;PEP\nOil;XOM\n",
        "symbol,kind,Notes\nKO,Food\xa0and drink,\nPEP,Food and drink,x\nXOM,Oil,\n",
        "Symbol,Security,GICS Sector,CIK\nKO,A,Food and drink,1\nPEP,,Food and drink,\nXOM,,Oil,",
    ],
)
def test_groups_as_people_save_them(save, text):
    drinks = "Food and drink"
    assert read_groups(save(text)) == [("KO", drinks), ("PEP", drinks), ("XOM", "Oil")]


def test_groups_in_unnamed_columns_are_refused(save):
    with pytest.raises(DataError, match="under the headers symbol and group"):
        read_groups(save("symbol,size,style\nKO,large,value\n"))


@pytest.mark.parametrize(
    "text",
    [
        "date,symbol\n2020-01-15,KO\n,\n2020-01-15,PEP\n2020-02-15,pep\n2020-02-15,PEP\n",
        "date,KO,PEP\n2020-01-15,1,1\n,,\n2020-02-15,0,1\n",
        "symbol,start,end\nKO,2020-01-15,2020-02-14\n  \nPEP,2020-01-15,\n",
    ],
)
def test_membership_with_an_empty_row_or_another_spelling(save, text):
    members = (read_membership(save(text)) > 0).rename(index=lambda day: f"{day:%d %b}")
    assert members.to_dict("index") == {
        "15 Jan": {"KO": True, "PEP": True},
        "15 Feb": {"KO": False, "PEP": True},
    }


def test_a_total_under_a_long_table_is_no_bar(save):
    text = "symbol,date,close\nKO,2020-01-15,50\nKO,2020-01-16,51\nTotal,,101\n"
    assert load(save(text)).close.to_dict("list") == {"KO": [50, 51]}


@pytest.mark.parametrize("weight", ["0,55", "0.55", "55 %", "5.5e-1", ".5"])
def test_a_member_s_weight_in_any_spelling(save, weight):
    text = f"date;symbol;weight\n2020-01-15;KO;{weight}\n2020-01-15;PEP;0,00\n2020-01-15;X;n/a\n"
    assert list(read_membership(save(text))) == ["KO"]


def test_a_spell_needs_its_symbol(save):
    with pytest.raises(DataError, match=r"row 3.*the symbol is missing"):
        read_membership(save("symbol,start,end\nKO,2020-01-15,\n,2020-01-15,\n"))


@pytest.mark.parametrize(
    "text",
    [
        "symbol,weight\nKO,0.6\nPEP,0.4\n",
        "Ticker;Name;Price;Allocation\nKO;Coca-Cola;60,5;60 %\nPEP;PepsiCo;170;40 %\n",
        "Details,Values\nsymbol,weight\nKO,0.6\nPEP,0.4\n",
        "symbol,percent\nKO,60\nPEP,40\nTotal,100\n",
        "date,symbol,weight\n2014-01-02,JPM,1\n2020-01-15,PEP,0.4\n2020-01-15,KO,0.6\n",
    ],
)
def test_weights_by_symbol(save, text):
    targets = backtest(sample("JPM", "KO", "PEP"), Weights(save(text))).targets.iloc[-1]
    assert targets[targets != 0].to_dict() == {"KO": 0.6, "PEP": 0.4}


@pytest.mark.parametrize(
    "text",
    [
        "symbol,weight\nKO,0.6\nKO,0.4\n",
        "symbol,weight\nKO,0.6\nPEP,\n",
        "date,symbol,weight\n2020-01-15,KO,0.6\n2020-01-15,ko,0.4\n",
    ],
)
def test_each_symbol_needs_one_weight(save, text):
    with pytest.raises(DataError, match=r"row 3.*give each symbol one row"):
        backtest(sample("KO", "PEP"), Weights(save(text)))


@pytest.mark.parametrize(
    "text",
    [
        "Date,KO,PEP,\n2020-01-15,50,130,\n2020-01-16,51,131,x\n2020-01-17,52,132,\n",
        "Price,Close,Close,\nTicker,KO,PEP,\nDate,,,\n2020-01-15,50,130,\n2020-01-17,52,132,\n",
    ],
)
def test_a_column_without_a_header_or_prices_is_no_asset(save, text):
    assert load(save(text)).close.iloc[-1].to_dict() == {"KO": 52, "PEP": 132}


def test_dates_that_were_saved_as_floats(save):
    prices = load(save("Date,Close\n20200115.0,50\n20200116.0,51\n"))
    assert prices.time.strftime("%d %b %Y").tolist() == ["15 Jan 2020", "16 Jan 2020"]


def test_the_sample_takes_symbols_as_yahoo_does():
    assert sample("KO, PEP").symbols == sample(["KO", "PEP"]).symbols == ("KO", "PEP")
