"""What a reader can do with a page: hover, zoom, resize, change its theme and print it."""

import numpy as np
import pandas as pd
import pytest

from backtester.report import blocks, charts, formats, style
from backtester.report.page import Page, Section, Table
from tests.report.browser import check_layout, opened, wait_until_drawn

DAYS = pd.bdate_range("2019", periods=1500)
EQUITY = pd.Series(1000 * 1.003 ** np.arange(1500), DAYS)
LATE = (2 * EQUITY).where(DAYS > "2020-03-10")
WEIGHTS = pd.DataFrame(np.random.default_rng(0).uniform(-0.3, 0.3, (1500, 5)), DAYS, list("ABCDE"))
WEIGHTS["E"] *= DAYS.year > 2020
RUNS = pd.DataFrame(1e6 + np.arange(27).reshape(3, 9), columns=[f"Run {n}" for n in range(9)])
MONTHS = pd.DataFrame(np.arange(-26.0, 0).reshape(2, 13), [2019, 2020])


@pytest.fixture(scope="module")
def browser_page(tmp_path_factory):
    lines = {"Early": EQUITY, "white": LATE}
    items = [
        charts.lines("Equity", lines, log_y=True, y_format=",~r", wide=True),
        charts.holdings("Holdings", WEIGHTS),
        blocks.heat_map("Months", MONTHS, show=formats.decimal, best=(1, 12), wide=True),
        Table("Runs", RUNS, formats.decimal),
        Table("Trades", pd.DataFrame({"Profit": range(40)}), shown=5),
    ]
    path = tmp_path_factory.mktemp("page") / "page.html"
    Page("Title", sections=[Section("Performance", items)]).write(path)
    with opened(path, timezone_id="America/Los_Angeles") as page:
        yield page


@pytest.fixture
def page(browser_page):
    yield browser_page
    browser_page.emulate_media(color_scheme="light")
    resize(browser_page, 1280)


def resize(page, width):
    page.set_viewport_size({"width": width, "height": 900})
    wait_until_drawn(page)


def figure(page, title):
    return page.locator("figure", has=page.get_by_role("heading", name=title))


def point_at(page, date):
    plot = page.locator(".plot").first
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    x = plot.evaluate("(p, x) => p._fullLayout.xaxis._offset + p._fullLayout.xaxis.d2p(x)", date)
    page.mouse.move(box["x"] + x, box["y"] + box["height"] / 2, steps=2)


def tooltip(page, title):
    return figure(page, title).locator(".tooltip").inner_text().split()


def ranges(page, axis):
    return page.locator(".plot").evaluate_all(f"all => all.map(p => p._fullLayout.{axis}.range)")


def test_a_tooltip_has_one_date_and_the_arrow_keys_reach_every_bar(page):
    point_at(page, "2020-03-04")
    page.locator(".plot").first.focus()
    start = DAYS.get_loc(tooltip(page, "Equity")[0])
    assert abs(start - DAYS.get_loc("2020-03-04")) <= 2
    for _ in range(DAYS.get_loc("2020-03-10") - start):
        page.keyboard.press("ArrowRight")
    assert tooltip(page, "Equity") == ["2020-03-10", "Early", f"{EQUITY['2020-03-10']:,.2f}"]
    page.keyboard.press("ArrowRight")
    assert tooltip(page, "Equity")[3:] == ["white", f"{LATE['2020-03-11']:,.2f}"]


def test_the_readers_time_zone_does_not_move_the_dates(page):
    assert ranges(page, "xaxis")[0][0] == "2019-01-01"


def test_holdings_are_read_on_any_date_and_a_sunday_has_fridays(page):
    figure(page, "Holdings").locator("input").fill("2020-03-15")
    held = WEIGHTS.loc["2020-03-13"].drop("E").sort_values(ascending=False)
    rows = [text for name, weight in held.items() for text in (name, f"{weight:.2%}")]
    assert tooltip(page, "Holdings") == ["2020-03-13", *rows]


def test_zoom_fits_the_other_axis_moves_every_chart_and_is_reset(page):
    whole = ranges(page, "xaxis"), ranges(page, "yaxis")
    point_at(page, "2019-05-01")
    page.mouse.down()
    point_at(page, "2019-07-01")
    page.mouse.up()
    reset = figure(page, "Holdings").get_by_text("Reset zoom")
    reset.wait_for()
    dates, others = ranges(page, "xaxis")
    assert dates == others
    seen = EQUITY[dates[0] : dates[1]]
    assert len(seen) == pytest.approx(44, abs=3)
    assert 10 ** np.array(ranges(page, "yaxis")[0]) == pytest.approx(seen.iloc[[0, -1]], rel=0.02)
    assert figure(page, "Equity").locator(".ytick").count() >= 3
    reset.click()
    assert (ranges(page, "xaxis"), ranges(page, "yaxis")) == whole
    assert reset.is_hidden()


@pytest.mark.parametrize(("width", "scheme"), [(1280, "dark"), (390, "light"), (390, "dark")])
def test_every_number_is_legible_at_any_width_in_either_theme(page, width, scheme):
    page.emulate_media(color_scheme=scheme)
    resize(page, width)
    text = check_layout(page).text
    assert all(formats.decimal(x) in text for frame in (RUNS, MONTHS) for x in frame.values.flat)
    assert page.inner_text(".best") == "-1.00"
    sizes = "cells => cells.map(cell => parseFloat(getComputedStyle(cell).fontSize))"
    assert min(page.locator("td, svg text").evaluate_all(sizes)) >= 11
    paper = style.DARK[style.PAPER] if scheme == "dark" else style.PAPER
    for part in ("body", ".main-svg"):
        colour = page.locator(part).first.evaluate("x => getComputedStyle(x).backgroundColor")
        assert colour == "rgb({}, {}, {})".format(*bytes.fromhex(paper[1:]))
    assert "white" in figure(page, "Equity").inner_text()


def test_paper_gets_every_row_of_a_folded_table(page):
    page.evaluate("""addEventListener("beforeprint", () => window.unprinted =
        document.querySelectorAll("tr[hidden]").length)""")
    page.pdf(format="A4")
    assert page.evaluate("unprinted") == 0
    wait_until_drawn(page)
    assert figure(page, "Trades").locator("td:visible").count() == 5


def test_a_long_table_unfolds_and_the_contents_lead_to_it(page):
    page.locator("nav").get_by_text("Trades").click()
    trades = figure(page, "Trades")
    assert trades.bounding_box()["y"] < 900
    assert trades.locator("td:visible").count() == 5
    trades.get_by_text("Show all").click()
    assert trades.locator("td:visible").count() == 40
    trades.get_by_text("Show fewer").click()


def test_charts_are_redrawn_in_light_colours_at_the_papers_width(page):
    page.emulate_media(color_scheme="dark")
    wait_until_drawn(page)
    page.evaluate("""addEventListener("beforeprint", () => window.printed =
        [...document.querySelectorAll(".plot .main-svg:first-child")]
        .map(svg => [svg.clientWidth, svg.style.backgroundColor]))""")
    assert page.pdf(format="A4").startswith(b"%PDF")
    assert page.evaluate("printed") == [[700, "rgb(255, 255, 255)"]] * 2
    wait_until_drawn(page)
    assert page.locator(".main-svg").first.bounding_box()["width"] > 900
