import numpy as np
import pandas as pd
import pytest
from pytest import approx

from backtester import BacktestError, Costs, Result, backtest

DAYS = pd.bdate_range("2015-01-01", "2020-12-16")
RANDOM = np.random.default_rng(0)
FACTORS = pd.DataFrame(RANDOM.normal(0, 0.006, (len(DAYS), 2)), DAYS, ["Mkt-RF", "SMB"])
FACTORS = FACTORS.round(4).assign(RF=0.0001)
RETURNS = FACTORS @ [1.2, -0.4, 1] + 0.05 / 261 + RANDOM.normal(0, 0.0003, len(DAYS))


def holding(close):
    return backtest(close.to_frame("A"), {"A": 1}, costs=Costs.none(), fill="close")


def french(path, table, dates):
    rows = (table * 100).to_csv(date_format=dates, float_format="%8.4f")
    annual = " Annual Factors: January-December \n,Mkt-RF,SMB,RF\n  2016,   9.0,  1.0,  2.0\n"
    path.write_text(f"This file was created using CRSP.\n\n{rows}\n{annual}\nCopyright 2021\n")
    return path


@pytest.fixture(scope="module")
def result():
    return holding(100 * (1 + RETURNS).cumprod())


def test_the_daily_file_gives_the_planted_loadings(result, tmp_path):
    path = french(tmp_path / "f.csv", FACTORS, "%Y%m%d")
    found = Result.load(result.save(tmp_path / "r")).factors(path)
    assert found.loadings.tolist() == approx([1.2, -0.4], abs=0.004)
    assert found.alpha == approx(0.05, abs=0.005)
    assert found.table.loc["alpha", "std_error"] == approx(0.0003 * 261 / 39.4, rel=0.15)
    assert "differs from zero" in " ".join(str(found).split())
    assert result.factors([FACTORS[["Mkt-RF", "RF"]], FACTORS["SMB"]]).alpha == approx(found.alpha)


def test_the_monthly_file_is_matched_to_whole_months(result, tmp_path):
    months = (1 + FACTORS).resample("ME").prod().sub(1).round(6)
    months.loc["2017-03-31", "SMB"] = -0.9999  # missing
    found = result.factors(french(tmp_path / "f.csv", months, "%Y%m"))
    own = (1 + RETURNS).resample("ME").prod() - 1 - months["RF"]
    kept = months[1:-1].drop(pd.Timestamp("2017-03-31"))
    x = np.column_stack([np.ones(len(kept)), kept[["Mkt-RF", "SMB"]]])
    expected = np.linalg.lstsq(x, own[kept.index])[0]
    assert [found.alpha / 12, *found.loadings] == approx(expected)
    assert (found.frequency, len(found.dates)) == ("monthly", 69)


def test_a_hole_in_the_factors_is_left_out(result):
    found = result.factors(FACTORS.drop(DAYS[300:700]))
    assert (found.alpha, found.r_squared) == approx((0.05, 1), abs=0.006)


def test_daily_factors_are_compounded_for_a_monthly_run():
    market = 100 * (1 + FACTORS["Mkt-RF"] + FACTORS["RF"]).cumprod()
    found = holding(market.resample("ME").last()).factors(FACTORS)
    assert [found.alpha, *found.loadings] == approx([0, 1, 0], abs=1e-9)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (FACTORS[:5], "share 4 daily returns"),
        (FACTORS.shift(9000, "D"), "share 0 daily returns"),
        (FACTORS.assign(Twice=FACTORS["SMB"] * 2), "a sum of the others"),
        (100 * (1 + FACTORS).cumprod(), "does not hold returns"),
        (3, "a file or a DataFrame"),
    ],
)
def test_useless_factors_are_refused(result, table, message):
    with pytest.raises(BacktestError, match=message):
        result.factors(table)


def test_spy_is_the_market(real_prices):
    (spy,), (file,) = real_prices.rglob("core/SPY.csv"), real_prices.rglob("ken_french_daily.csv")
    found = backtest(spy, {"SPY": 1}).factors(file)
    assert (found.loadings["Mkt-RF"], found.r_squared) == approx((1, 1), abs=0.03)
