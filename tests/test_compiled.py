"""The cache of kernels, across processes, on a package of three small modules."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import backtester
from backtester import compiled
from backtester.compiled.backend import LINKS_WITHOUT_NUMBA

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
def total(values, start):
    if not len(values):
        raise ValueError("There are no values.")
    for row in range(len(values)):
        for column in range(values.shape[1]):
            start += (column + 1) * values[row, column]
    return start
""",
    "report": "",
}


@pytest.fixture
def package(tmp_path):
    (folder := tmp_path / "backtester").mkdir()
    shutil.copy(Path(backtester.__file__).with_name("lazy.py"), folder)
    shutil.copytree(compiled.__path__[0], folder / "compiled")
    for name, text in MODULES.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def in_new_process(package, code, **settings):
    home = str(package.parent / "home")
    environment = os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""}
    done = subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=package.parent,
        env=environment | settings,
        capture_output=True,
        text=True,
        timeout=120,  # a deadlock must fail, not hang
    )
    assert done.returncode == 0, done.stderr
    return done.stdout, done.stderr


def grow_ten(package, before="", **settings):
    """What the kernel makes of 10 in a new process, and what that says on the way."""
    code = before + "import backtester.report, backtester.kernels as k; print(k.grow(10))"
    grown, said = in_new_process(package, code, **settings)
    return int(grown), said


VARIANTS = """
import sys, numpy as np
from backtester.compiled import FEW_CALLS
from backtester.kernels import total

table = np.arange(6.0).reshape(2, 3)
def check():
    for values in table, table.T, table[:, ::2], table.astype("f4"):
        for start in 0.5, np.float64(0.5):
            weighted = values @ np.arange(1, values.shape[1] + 1)
            assert total(values, start) == start + weighted.sum()
    try:
        total(table[:0], 0.5)
    except ValueError as error:
        return str(error)

total(table, 0.5), total(table.T, np.float64(0.5))
print("numba" in sys.modules, check())
for _ in range(FEW_CALLS):
    total(table, 0.5)
print(type(total.__call__).__module__, check(), total(start=1.0, values=table))
import numba
print(numba.njit(lambda n: np.ones(n).sum())(3), total(table, 0.5))
"""


def test_saved_code_runs_without_numba_and_each_type_gets_its_own(package):
    later = "There are no values.\nnumba.core.registry There are no values. 35.0\n3.0 34.5\n"
    assert in_new_process(package, VARIANTS) == (f"True {later}", COMPILING)
    assert len(list(package.rglob("*.nbc"))) == 4
    assert in_new_process(package, VARIANTS) == (f"{not LINKS_WITHOUT_NUMBA} {later}", "")


def test_on_other_systems_numba_supplies_the_symbols_of_saved_code(package):
    grow_ten(package)
    code = """
import sys, backtester.kernels as k
from backtester.compiled import backend
backend.LINKS_WITHOUT_NUMBA = False
print(k.grow(10), sys.modules["numba"].core.externals.c_math_functions._installed)
"""
    assert in_new_process(package, code) == ("21 True\n", "")


def test_a_user_may_turn_off_numba_for_their_own_functions(package):
    code = """
import numba, backtester.kernels as k
print(k.grow(10), type(numba.njit(lambda: 0)).__name__)
"""
    for said in (COMPILING, ""):
        assert in_new_process(package, code, NUMBA_DISABLE_JIT="1") == ("21 function\n", said)


THREADS = """
import pickle, sys
from concurrent.futures import ThreadPoolExecutor
from backtester.compiled import FEW_CALLS
from backtester.kernels import grow

assert pickle.loads(pickle.dumps(grow)) is grow
sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(4) as pool:
    print(*pool.map(lambda x: {grow(x) for _ in range(FEW_CALLS)}, [1, 1.25, 2, 2.25]))
"""


def test_threads_share_a_kernel_while_it_is_compiled_loaded_and_handed_to_numba(package):
    for said in (COMPILING, ""):
        assert in_new_process(package, THREADS) == ("{3} {3.5} {5} {5.5}\n", said)


BESIDE_NUMBA = """
import threading, time, numba
from numba.core.cpu import CPUContext
from backtester.compiled import specialised
from backtester.kernels import grow

start, has_begun = CPUContext.__init__, threading.Event()
def start_slowly(*arguments):
    has_begun.set()
    time.sleep(0.5)
    start(*arguments)

CPUContext.__init__ = start_slowly
threading.Thread(target=numba.njit, args=[lambda: 0]).start()
has_begun.wait()
print(specialised(grow, 10)(10))
"""


def test_a_kernel_compiles_while_another_thread_starts_numba(package):
    assert in_new_process(package, BESIDE_NUMBA) == ("21\n", COMPILING)


def test_code_that_was_loaded_before_an_edit_is_not_saved_as_the_edited_code(package):
    edit = (
        "import backtester.compiled, backtester.rates as rates, pathlib, time; time.sleep(0.02); "
        "pathlib.Path(rates.__file__).write_text('RATE = 3'); "
    )
    assert grow_ten(package, before=edit) == (21, COMPILING)
    assert grow_ten(package) == (31, COMPILING)


def test_code_that_needs_a_missing_symbol_is_compiled_again(package):
    grow_ten(package)
    missing = "import llvmlite.binding as llvm; llvm.address_of_symbol = lambda name: None; "
    assert grow_ten(package, before=missing) == (21, COMPILING)


def test_a_kernel_refuses_what_it_cannot_tell_apart():
    with pytest.raises(TypeError, match="cannot take a list"):
        compiled.type_of((1.0, [2.0]))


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
    grown, said = grow_ten(package, before=full)
    assert grown == 21
    assert "on a disk with room" in said
    assert list(package.rglob("*.nb*")) == []
