import numpy as np
import pandas as pd
import pytest

from backtester.errors import ParameterError
from backtester.models.growth import growth_cone
from backtester.report import blocks, charts, formats
from backtester.report.page import Page, Section, Table
from tests.report.browser import check_page

HOSTILE = "</script><img src=x onerror=alert(1)><b>%{x}&amp;"


def every_chart(name):
    time = pd.date_range("2020-01-01", periods=3000, tz="Asia/Tokyo")
    walk = pd.Series(np.random.default_rng(0).normal(0, 0.01, 3000).cumsum(), time)
    table = pd.DataFrame([[1, -2], [np.nan, 3]], [name, "2020"], [name, "b"])
    cone = growth_cone(np.zeros(3000), np.full(3000, 1e-4))
    return [
        charts.lines(name, {name: walk, "b": -walk}, bands={name: (walk - 0.1, walk + 0.1)}),
        charts.scatter(name, {name: pd.Series([1, 2], [3, 4])}, x_title=name),
        charts.cone(name, {name: walk}, cone, marks={name: time[900]}),
        charts.growth_curve(name, 0.08, 0.04, {name: 3}, mean_interval=(0.02, 0.14)),
        blocks.bars(name, table, margins=table.abs() / 2),
        blocks.waterfall(name, table["b"], "Total", formats.signed),
        blocks.heat_map(name, table),
    ]


def page_of(name):
    items = [*every_chart(name), Table(name, pd.DataFrame({name: [name]}, [name]), caption=name)]
    texts = {name: name}
    return Page(name, name, [name], texts, [name], texts, [Section(name, items, name)])


def test_every_kind_of_chart_draws_and_users_text_stays_text(tmp_path):
    seen = check_page(page_of(HOSTILE).write(tmp_path / "page.html"), width=390)
    assert seen.charts == 7
    assert seen.text.count("onerror") == seen.text.count(HOSTILE) > 25


def test_the_notebook_form_escapes_too():
    assert "<img" not in page_of(HOSTILE)._repr_html_()


def test_every_chart_is_a_valid_figure():
    assert [chart.figure().layout.title.text for chart in every_chart("a<b")] == ["a&lt;b"] * 7


def test_a_century_of_days_is_drawn_whole():
    values = pd.Series(np.arange(26_000.0), pd.bdate_range("1926", periods=26_000))
    chart = charts.lines("", {"a": values})
    np.testing.assert_array_equal(chart.traces[0]["x"], values.index)
    assert chart.full_caption == ""


@pytest.mark.parametrize("start", [0, 300_001])
def test_longer_lines_keep_their_peaks_and_ends_on_shared_dates_and_say_so(start):
    a, b = (pd.Series(row) for row in np.random.default_rng(1).normal(size=(2, 1_000_003)))
    a[[123_457, 123_458, 500_000]] = 50, -60, np.nan
    b[700_001] = 70
    chart = charts.lines("", {"a": a, "b": b[start:]}, caption="Mine.")
    first, second = chart.traces
    assert len(first["x"]) < 5100
    assert {0, 123_457, 123_458, 700_001, 1_000_002} <= set(first["x"])
    np.testing.assert_array_equal(second["x"], first["x"][first["x"] >= start])
    np.testing.assert_array_equal(first["y"], a[first["x"]])
    np.testing.assert_array_equal(second["y"], b[second["x"]])
    assert chart.full_caption.startswith(f"Mine. Thinned to {len(first['x']):,} of 1,000,003")


@pytest.mark.parametrize("assets", [4, 45])
def test_stacked_holdings_add_up_to_the_long_and_the_short_side(assets):
    time = pd.bdate_range("2020", periods=50)
    weights = pd.DataFrame(np.random.default_rng(2).normal(size=(50, assets)), time)
    traces = charts.holdings("", weights).traces
    for side, held in (("long", weights.clip(lower=0)), ("short", weights.clip(upper=0))):
        stack = sum(trace["y"] for trace in traces if trace["stackgroup"] == side)
        np.testing.assert_allclose(stack, held.sum(axis=1))


@pytest.mark.parametrize(
    ("high", "ticks"), [(1.3, [1, 1.05, 1.1, 1.15, 1.2, 1.25, 1.3]), (4, np.arange(1, 4.1, 0.5))]
)
def test_a_narrow_log_axis_has_a_few_round_ticks(high, ticks):
    chart = charts.lines("", {"a": pd.Series([1, high])}, log_y=True)
    assert chart.layout["yaxis"]["tickvals"] == pytest.approx(ticks)


def test_nights_are_cut_out_of_a_chart_of_a_few_days():
    hours = pd.date_range("2024-01-08", "2024-01-10", freq="h", tz="America/New_York")
    session = pd.Series(1.0, hours).between_time("10:00", "16:00")
    (night,) = charts.lines("", {"a": session}).layout["xaxis"]["rangebreaks"]
    assert [bound[:13] for bound in night["bounds"]] == ["2024-01-08T17", "2024-01-09T10"]


def test_a_failed_write_keeps_the_old_page(tmp_path):
    path = Page("Old").write(tmp_path / "new folder" / "page.html")
    with pytest.raises(ValueError, match="format code"):
        Page("New", sections=[Section("", [Table("", pd.DataFrame([0.5]), "{:d}".format)])]).write(
            path
        )
    assert "<h1>Old</h1>" in path.read_text("utf-8")
    assert list(path.parent.iterdir()) == [path]


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(ParameterError, match="is a folder"):
        Page("A").write(tmp_path)
