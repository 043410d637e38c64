"""Compiling at install, and importing by name. .ci/check_install.py tries a whole install."""

import subprocess
import sys
from pathlib import Path

import numba
import pytest

from scripts import build_backend, everyday

ROOT = Path(__file__).parent.parent
FAILING_JOB = """
import os, pathlib, sys
pathlib.Path(os.environ["NUMBA_CACHE_DIR"], f"backtester.{sys.argv[1]}.nbc").touch()
raise SystemExit(1)
"""


@pytest.fixture(autouse=True)
def wanted(monkeypatch):
    monkeypatch.setattr(build_backend, "IS_WANTED", True)


def test_a_build_goes_on_with_what_was_compiled_before_a_failure(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("scripts").mkdir()
    Path("scripts/__init__.py").touch()
    Path("scripts/everyday.py").write_text(FAILING_JOB)
    build_backend.precompile()  # with no folder to put them in
    assert "The kernels will be compiled on first use" in capsys.readouterr().err
    Path("backtester").mkdir()
    build_backend.precompile()
    shipped = {file.name for file in Path("backtester/precompiled").iterdir()}
    assert shipped == {f"backtester.{job}.nbc" for job in everyday.JOBS}


def test_a_build_asks_for_the_numba_that_is_installed(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert f"numba=={numba.__version__}" in build_backend.get_requires_for_build_wheel()


@pytest.mark.parametrize(
    ("use", "unneeded"),
    [
        ("bt.backtest(prices, {'KO': 1})", {"backtester.sizers.kelly", "backtester.research"}),
        ("str(bt.evaluate_pair(prices, 'KO', 'PEP'))", {"backtester.research.sweeps.sweep"}),
    ],
)
def test_a_run_imports_only_what_it_uses(use, unneeded):
    start = "import sys, backtester as bt, backtester.data as d; prices = d.sample('KO', 'PEP')"
    said = subprocess.check_output([sys.executable, "-c", f"{start}; {use}; print(*sys.modules)"])
    imported = set(said.decode().split())
    assert "backtester.run.result" in imported
    assert not imported & {"statsmodels", "scipy.stats", *unneeded}
