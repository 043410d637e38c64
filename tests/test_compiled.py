"""The cache of kernels, across processes, on a package of three small modules."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import backtester

COMPILING = "Compiling the engine; later runs reuse it.\n"
MODULES = {
    "__init__": "",
    "rates": "RATE = 2\n",
    "steps": """
from backtester import rates
from backtester.compiled import step

@step
def scale(x):
    return rates.RATE * x
""",
    "kernels": """
from backtester.compiled import kernel
from backtester.steps import (
    scale,
)

@kernel
def grow(x):
    return scale(x) + 1

@kernel
def unused(x):
    return x
""",
    "report": "",
}


@pytest.fixture
def package(tmp_path):
    (folder := tmp_path / "backtester").mkdir()
    for name in ("compiled.py", "errors.py"):
        shutil.copy(Path(backtester.__file__).with_name(name), folder)
    for name, text in MODULES.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def grow_ten(package, before="", **settings):
    """What the kernel makes of 10 in a new process, and what that says on the way."""
    home = str(package.parent / "home")
    environment = os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""}
    environment |= {"NUMBA_CACHE_LOCATOR_CLASSES": "", **settings}
    code = before + "import backtester.report, backtester.kernels as k; print(k.grow(10))"
    done = subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=package.parent,
        env=environment,
        capture_output=True,
        text=True,
        check=True,
    )
    return int(done.stdout), done.stderr


def test_a_kernel_is_compiled_again_only_when_something_it_imports_changes(package):
    assert grow_ten(package) == (21, COMPILING)
    (package / "report.py").write_text("TITLE = 'new'\n")
    assert grow_ten(package) == (21, "")
    (package / "rates.py").write_text("RATE = 3\n")
    (package / "__pycache__/kernels.grow_0123456789ab-7.py311.nbi").touch()
    assert grow_ten(package) == (31, COMPILING)
    assert len(list(package.rglob("*.nb*"))) == 1


def test_shipped_code_serves_a_read_only_copy_but_no_other_processor_or_text(package, tmp_path):
    grow_ten(package)
    (package / "__pycache__").rename(package / "precompiled")
    copy = tmp_path / "elsewhere/backtester"
    shutil.copytree(package, copy, copy_function=shutil.copyfile)  # with new times
    (copy / "__pycache__").touch()
    assert grow_ten(copy) == (21, "")
    assert grow_ten(copy, NUMBA_CPU_NAME="generic") == (21, COMPILING)
    (copy / "rates.py").write_text("RATE = 3\n")
    assert grow_ten(copy) == (31, COMPILING)
    assert list(copy.rglob("*.nbc")) == []


@pytest.mark.skipif(os.name == "nt", reason="Windows does not take its cache folder from HOME")
def test_with_nowhere_to_write_it_runs_and_says_once_what_to_set(package):
    (package / "__pycache__").touch()  # files in the folders' places stop even root
    (package.parent / "home").touch()
    grown, said = grow_ten(package)
    assert grown == 21
    assert said.count("Set NUMBA_CACHE_DIR") == 1


def flip_machine_code(data):
    place = data.index(b"ELF") + 70 if b"ELF" in data else len(data) // 2
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


def test_a_damaged_cache_is_rebuilt(package):
    grow_ten(package)
    for damage in (lambda data: data[:40], flip_machine_code):
        (file,) = package.rglob("*.nbc")
        file.write_bytes(damage(file.read_bytes()))
        assert grow_ten(package) == (21, COMPILING)
    assert grow_ten(package) == (21, "")


def test_a_full_disk_costs_only_the_cache(package):
    pytest.importorskip("resource")
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); "
    assert grow_ten(package, before=full) == (21, COMPILING)
    assert list(package.rglob("*.nb*")) == []
