import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

from backtester import sweep, walk_forward
from backtester.errors import BacktestWarning, ParameterError
from backtester.research.parallel import as_finished, dispatcher, workers
from backtester.signals import Vectorized
from backtester.sizers import Threshold
from tests.markets import walks

PRICES = walks(200, 2, 1)
GRID = {"lookback": [3, 30, 5, 0, 9, 14], "level": [0, 0.01, 0.02]}
HOME = os.getpid()
SCALE = 1
LOCAL = {  # no dashboard, and the scheduler's health check on any free port
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}

pytestmark = pytest.mark.filterwarnings("ignore:3 of 18 settings failed")


def build(lookback, level):
    1 / lookback
    return Vectorized(lambda close: close.pct_change(lookback)), Threshold(level)


def assert_same_as_serial(executor, build=build):
    with ThreadPoolExecutor(1) as core:
        serial = sweep(PRICES, build, GRID, executor=core)
    swept = sweep(PRICES, build, GRID, executor=executor)
    pd.testing.assert_frame_equal(swept.table, serial.table, check_exact=True)
    assert swept.overfitting_probability == serial.overfitting_probability


def assert_same_walk(executor):
    with ThreadPoolExecutor(1) as core:
        serial = walk_forward(PRICES, build, GRID, 50, 25, executor=core)
    result = walk_forward(PRICES, build, GRID, 50, 25, executor=executor)
    pd.testing.assert_frame_equal(result.choices, serial.choices, check_exact=True)
    pd.testing.assert_frame_equal(result.settings, serial.settings, check_exact=True)
    assert result.equity.equals(serial.equity)


def test_threads_give_the_same_answers():
    with ThreadPoolExecutor(3) as pool:
        assert_same_as_serial(pool)
        assert_same_walk(pool)


def test_a_process_pool_takes_lambdas():
    lock = threading.Lock()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same_as_serial(pool, lambda **setting: build(**setting))
        with pytest.raises(ParameterError, match="cannot be sent to another process"):
            sweep(PRICES, lambda **setting: lock and build(**setting), GRID, executor=pool)


def first_to_create(path):
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def test_dask_gives_the_same_answers_though_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")

    def fatal(lookback, level):
        if os.getpid() != HOME and lookback == 9 and first_to_create(tmp_path / "killed"):
            os.kill(os.getpid(), signal.SIGKILL)
        return build(lookback, level)

    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOCAL) as cluster,
        distributed.Client(cluster) as client,
    ):
        before = set(client.run(os.getpid).values())
        assert_same_as_serial(client, fatal)
        assert (tmp_path / "killed").exists()
        assert_same_walk(client.get_executor())
        client.wait_for_workers(2)
        assert len(before & set(client.run(os.getpid).values())) == 1
        assert not [name for name in cluster.scheduler.worker_plugins if "backtester" in name]


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(dispatcher, "core_count", lambda: 2)
    monkeypatch.setattr(dispatcher.Dispatcher, "delay", 0)


def wait_for_a_worker(flag):
    """A worker raises the flag, and this process waits for it."""
    if os.getpid() != HOME:
        flag.touch()
    deadline = time.monotonic() + 120
    while not flag.exists() and time.monotonic() < deadline:
        time.sleep(0.01)


def answers(work, count):
    return [outcome.result() for _, outcome in sorted(as_finished(work, range(count), None))]


@pytest.mark.usefixtures("two_cores")
def test_workers_run_a_user_s_code_as_it_now_stands_on_one_thread_each(tmp_path, monkeypatch):
    def work(task):
        wait_for_a_worker(tmp_path / str(SCALE))
        return os.getpid(), SCALE * task, max(pool["num_threads"] for pool in threadpool_info())

    for scale in 1, 10:
        monkeypatch.setitem(globals(), "SCALE", scale)
        processes, products, threads = zip(*answers(work, 4), strict=True)
        assert len(set(processes)) == 2
        assert products == tuple(scale * np.arange(4))
        assert set(threads) == {1}


@pytest.mark.usefixtures("two_cores")
def test_a_dead_worker_s_tasks_are_done_here(tmp_path):
    def work(task):
        wait_for_a_worker(tmp_path / "flag")
        return task if os.getpid() == HOME else os._exit(1)

    with pytest.warns(BacktestWarning, match="went on in one process"):
        assert answers(work, 9) == list(range(9))


def test_a_short_job_starts_no_worker(monkeypatch):
    workers.POOL.shut_down()
    monkeypatch.setattr(dispatcher.Dispatcher, "delay", 60)
    assert answers(lambda task: os.getpid(), 9) == [HOME] * 9
    assert not workers.POOL.executors


SCRIPT = """
import os, signal, time
from pathlib import Path
from backtester import sweep
from backtester.data import sample

home, flag = os.getpid(), Path("flag")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts deaf to it

def trend(n):
    if os.getpid() != home:
        print("from a worker", flush=True)

    def signal_of(bars):
        if len(bars) == 1:
            if os.getpid() == home:
                time.sleep(0.05)
            elif len(list(Path().glob("*.ran"))) < 300:
                Path(f"{n}.ran").touch()
            elif not flag.exists():
                flag.touch()
                os.killpg(home, signal.SIGINT)
        return [n / 1e4]
    return signal_of

print("top")
swept = sweep(sample()[["KO"]], trend, {"n": range(1, 5000)}, end=sample().time[20])
print(swept.interrupted, len(swept.table), swept.table["sharpe"].count())
"""


@pytest.mark.skipif(
    workers.core_count() < 2 or os.name == "nt", reason="needs two cores, and POSIX"
)
def test_a_script_without_a_guard_uses_all_cores_and_survives_ctrl_c(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    ended = subprocess.run(
        [sys.executable, "script.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
        capture_output=True,
        text=True,
        start_new_session=True,  # its Ctrl-C reaches its own processes alone
        timeout=300,
    )
    top, interrupted, rows, scored = ended.stdout.split()
    assert (top, interrupted, ended.returncode) == ("top", "True", 0)
    assert 0 < int(rows) == int(scored) < 4999
    assert "Traceback" not in ended.stderr


KILLED = """
import os, signal, time
from pathlib import Path
from backtester.research.parallel import as_finished, dispatcher

dispatcher.core_count, dispatcher.Dispatcher.delay, home = lambda: 3, 0, os.getpid()

def work(task):
    Path(f"{os.getpid()}.ran").touch()
    while os.getpid() != home or len(list(Path().glob("*.ran"))) < 3:
        time.sleep(0.02)
    os.kill(home, signal.SIGKILL)

list(as_finished(work, range(9), None))
"""


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX")
def test_busy_workers_end_with_a_parent_that_is_killed_and_leave_no_file(tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    ended = subprocess.run(  # it returns when every process that shares its output has ended
        [sys.executable, "-c", KILLED],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "TMPDIR": str(scratch)},
        capture_output=True,
        timeout=120,
    )
    assert ended.returncode == -signal.SIGKILL
    assert len(list(tmp_path.glob("*.ran"))) == 3
    assert not list(scratch.iterdir())
