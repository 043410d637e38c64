"""Every Python example in the manual runs, and every link in it leads somewhere."""

import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

from backtester.cli import app_for
from backtester.engine.ledger_events import LedgerEvent
from backtester.options import OPTIONS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!http)([^)#]*)#?([^)]*)\)")


@pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_a_page_runs_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "example.py"
    script.write_text("\n".join(BLOCK.findall(page.read_text("utf-8"))), "utf-8")
    assert runpy.run_path(str(script), run_name="__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = LINK.findall(BLOCK.sub("", page.read_text("utf-8")))
    for file, anchor in links:
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_reference_has_every_public_name_and_command():
    modules = ["", ".data", ".signals", ".sizers", ".rules", ".schedules", ".testing"]
    names = [name for module in modules for name in import_module(f"backtester{module}").__all__]
    names += [command.name for command in app_for().registered_commands]
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [name for name in names if f"`{name}`" not in reference] == []


def test_the_accounting_page_has_every_line_of_the_ledger():
    page = (ROOT / "docs/reference/accounting.md").read_text("utf-8")
    assert [event for event in LedgerEvent if f"`{event.name.lower()}`" not in page] == []


def test_the_readme_or_the_reference_links_every_page():
    indexes = [ROOT / "README.md", ROOT / "docs/reference.md"]
    linked = {x.parent / file for x in indexes for file, _ in LINK.findall(x.read_text("utf-8"))}
    assert [page for page in PAGES[1:] if page not in linked] == []


def test_the_reference_has_every_option_of_a_run():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [name for name in OPTIONS if f"`{name}`" not in reference] == []
