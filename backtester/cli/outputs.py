"""Options that name a file to write. Each is checked before the work begins."""

from pathlib import Path
from typing import Any

import typer

from backtester.writing import FileKind, check_replaceable


def output_file(kind: FileKind, help: str, *names: str) -> Any:
    def check(path: Path | None) -> Path | None:
        if path:
            check_replaceable(path, kind)
        return path

    return typer.Option(*names, metavar="FILE", help=help, callback=check)
