"""setuptools' build backend, which first compiles the everyday kernels into the package.

BACKTESTER_PRECOMPILE=0 skips that. Whatever is not compiled here is compiled on first use.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403

PRECOMPILED = Path("backtester/precompiled")  # a backend runs in the project's root
JOBS = ("account_rules", "netting", "trades", "sizing", "pages", "research")  # of everyday.py
JOB_SECONDS = 600
# Dependencies that the jobs do not import, and that a build need not wait for.
NOT_USED = {"babel", "exchange-calendars", "python-calamine", "statsmodels", "typer", "yfinance"}
IS_WANTED = os.environ.get("BACKTESTER_PRECOMPILE") != "0"


def get_requires_for_build_wheel(config_settings=None):
    project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
    needs = map(Requirement, project["dependencies"] if IS_WANTED else [])
    return [as_installed(need) for need in needs if need.name not in NOT_USED]


get_requires_for_build_editable = get_requires_for_build_wheel


def as_installed(need):
    """Machine code serves one version of Numba, and pip keeps the one that it finds installed."""
    if need.name == "numba":
        for found in distributions(name="numba", path=[sysconfig.get_path("platlib")]):
            if found.version in need.specifier and found.version.replace(".", "").isdigit():
                return f"numba=={found.version}"
    return str(need)


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    precompile()
    shutil.rmtree("build/lib" / PRECOMPILED, ignore_errors=True)  # an earlier build's
    return build_meta.build_wheel(wheel_directory, config_settings, metadata_directory)


def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    precompile()
    return build_meta.build_editable(wheel_directory, config_settings, metadata_directory)


def precompile():
    if not IS_WANTED:
        return
    try:
        with tempfile.TemporaryDirectory() as cache:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                list(pool.map(partial(run_job, cache), JOBS))
            PRECOMPILED.mkdir(exist_ok=True)
            for file in Path(cache).rglob("backtester.*.nbc"):
                shutil.copyfile(file, PRECOMPILED / file.name)
    except OSError as error:
        print(f"The kernels will be compiled on first use: {error}", file=sys.stderr)


def run_job(cache, job):
    command = [sys.executable, "-B", "-m", "scripts.everyday", job]
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    try:
        subprocess.run(command, env=environment, timeout=JOB_SECONDS, check=True)
    except subprocess.SubprocessError as error:
        print(f"Some kernels will be compiled on first use: {error}", file=sys.stderr)
