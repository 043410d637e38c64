"""Install the last commit in a clean environment, and use it as a newcomer would.

python .ci/check_install.py [wheel | sdist | git]
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
UV = (sys.executable, "-m", "uv", "--quiet")
EVERYDAY = [
    "demo",
    "run prices.csv --signal Momentum --sizer Kelly --rule StopLoss(0.05)",
    "pair KO PEP prices.csv",
    "sweep prices.csv --signal RSI(n) --grid n=10,20",
    "orders prices.csv --signal RSI --cash 10000",
    "run prices.csv --signal Rank(Momentum(),top=2) --sizer MinVariance --rebalance monthly",
    "run prices.csv --signal sma_crossover.py:crossover --rule WholeShares",
    "compare prices.csv --signal RSI --sizer Proportional --sizer Kelly",
    "explain prices.csv --weights KO=60,PEP=40 --date 2020-04-01",
    "walk-forward prices.csv --signal RSI(n) --grid n=10,20 --train 504 --test 504",
    "simulate prices.csv --weights KO=60,PEP=40 --years 5 --paths 100",
    "screen prices.csv",
    "race --horses 3 --trials 10",
]
# Strict mypy refuses an ignore that hides nothing, so these fail if the types are lost.
MISTAKES = """
backtest(prices, Momentum("20"), Kelly())  # type: ignore[arg-type]
Kelly(fraction="half")  # type: ignore[arg-type]
prices.closes  # type: ignore[attr-defined]
result.decompose().term  # type: ignore[attr-defined]
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def install(source, clone, venv):
    """The package's folder. uv builds the wheel from the source archive, so it tries both."""
    if source == "git":
        requirement = f"git+{clone.as_uri()}"
    else:
        options, built = {"wheel": ([], "dist/*.whl"), "sdist": (["--sdist"], "dist/*.gz")}[source]
        run(*UV, "build", *options, clone)
        requirement = next(clone.glob(built))
    run(*UV, "venv", "--python", sys.executable, venv)
    run(*UV, "pip", "install", "--python", venv, requirement)
    return next(venv.glob("lib/*/site-packages/backtester"))


def check_nothing_is_left_out(clone, package):
    tracked = run("git", "ls-files", "backtester", "data", "signals", "sizers", cwd=clone).split()
    missing = [f for f in tracked if not (package / f.removeprefix("backtester/")).exists()]
    assert not missing, f"pyproject.toml does not ship {missing}"


def block_caches(package):
    """As if read-only. File modes do not stop root, but a file in the folder's place does."""
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()


def check_use(venv, home, example):
    for name in ("data", "signals", "sizers"):
        (home / f"{name}.py").write_text(f"raise SystemExit('{name}.py is not ours to import')")
    (home / "example.py").write_text(example, "utf-8")
    options = {"cwd": home, "env": {"HOME": str(home), "PATH": os.defpath, "PYTHONUTF8": "1"}}

    shutil.copy(ROOT / "data/sample.csv", home / "prices.csv")
    shutil.copy(ROOT / "examples/sma_crossover.py", home)
    for command in EVERYDAY:
        said = run(venv / "bin/backtester", *command.split(), **options)
        assert "Compiling" not in said, f"`{command}` compiled. Mend scripts/everyday.py."
    run(venv / "bin/python", "-m", "backtester", "--version", **options)
    run(venv / "bin/python", "example.py", **options)
    compiled = sorted({file.name.partition("-")[0] for file in home.rglob("*.nbc")})
    assert not compiled, f"A first use compiled kernels of {compiled}. Mend scripts/everyday.py."
    assert {page.name for page in home.glob("*.html")} == {"demo.html", "run.html"}

    (home / "typed.py").write_text(example + MISTAKES, "utf-8")
    mypy = (sys.executable, "-m", "mypy", "--strict", "--python-executable", venv / "bin/python")
    run(*mypy, "typed.py", **options)


def main(source="wheel"):
    with tempfile.TemporaryDirectory() as folder:
        clone, venv, home = (Path(folder, name) for name in ("clone", "venv", "home"))
        run("git", "clone", "--config", "core.symlinks=false", ROOT, clone)  # as on Windows
        package = install(source, clone, venv)
        check_nothing_is_left_out(clone, package)
        run(venv / "bin/python", "-c", "import backtester.data", cwd=clone)
        block_caches(package)
        home.mkdir()
        readme = (clone / "README.md").read_text("utf-8")
        check_use(venv, home, re.findall(r"```python\n(.*?)```", readme, re.DOTALL)[0])
    print(f"Installed from {source}: everyday use compiles nothing, and the types hold.")


if __name__ == "__main__":
    main(*sys.argv[1:])
