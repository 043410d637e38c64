"""`--strategy mine.toml`: a file of flags, which become the defaults of any command."""

import difflib
import inspect
import re
import tomllib
from collections.abc import Iterator, Mapping
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from backtester.cli.option_groups import Command, with_parameters
from backtester.cli.specs import IN_FILE, INNER_FILE
from backtester.cli.values import PERCENT, QUOTED
from backtester.errors import ParameterError

MOST_BYTES = 10**6
CALLS = ("signal", "sizer", "rule", "rebalance", "learner")  # keys whose values may be calls
FILE_NAME = re.compile(r".*(\.(csv|tsv|txt|xls[xmb]?|ods|parquet|zip|gz|run)|/)", re.IGNORECASE)
# Two ways to say one thing. A flag for either overrules the file's key for the other.
ALTERNATIVES = ({"signal", "weights"}, {"prices", "yahoo"})


def takes_strategy_file(command: Command) -> Command:
    """Give a command --strategy."""
    own = inspect.signature(command).parameters

    @wraps(command)
    def wrapped(strategy: object, **given: Any) -> Any:
        context = given["context"] if "context" in own else given.pop("context")
        return command(**given | {name: own[name].default for name in overruled(context)})

    help = "A TOML file of these options. A flag overrules it."
    option = typer.Option(metavar="FILE", help=help, callback=set_defaults, is_eager=True)
    keyword = inspect.Parameter.KEYWORD_ONLY
    added = [
        inspect.Parameter("context", keyword, annotation=typer.Context),
        inspect.Parameter(
            "strategy", keyword, default=None, annotation=Annotated[list[Path] | None, option]
        ),
    ]
    return with_parameters(wrapped, {each.name: each for each in (*added, *own.values())}.values())


def key_of(parameter: Any) -> str:
    """The flag's name. The price files have no flag, and are `prices`."""
    return "prices" if parameter.name == "files" else str(parameter.opts[0]).lstrip("-")


def overruled(context: typer.Context) -> list[str]:
    """The parameters whose values from the file give way to another flag, or to a sweep's grid."""
    names = {key_of(each): str(each.name) for each in context.command.params}
    sources = {key: getattr(context.get_parameter_source(names[key]), "name", "") for key in names}
    grid = [text.partition("=")[0].strip() for text in context.params.get("grid") or ()]
    keys = {key for key in names if names[key] in grid or key in grid} - {"weights"}
    for group in ALTERNATIVES:
        keys |= group if "COMMANDLINE" in map(sources.get, group) else set()
    return [names[key] for key in keys if sources.get(key) == "DEFAULT_MAP"]


def set_defaults(context: typer.Context, paths: list[Path] | None) -> list[Path]:
    if not paths:
        return []  # older versions of Typer take no None from a list's callback
    if len(paths) > 1:
        raise ParameterError(
            "Give one --strategy. To compare several, `backtester run --save` each, then name the "
            "saved runs in `backtester compare`."
        )
    path, commands = Path(paths[0]).expanduser(), vars(context.find_root().command)["commands"]
    every = [each for one in commands.values() for each in one.params if each.name != "strategy"]
    own = {key_of(each): each for each in context.command.params}
    context.default_map = {}
    for key, value in settings(path, every).items():
        if (parameter := own.get(key)) is not None:
            try:
                value = as_flag(parameter, value, path.parent)
                parameter.process_value(context, value)
            except (ParameterError, typer.BadParameter) as error:
                raise ParameterError(f"{path}, {key}: {error}") from None
            context.default_map[str(parameter.name)] = value
    return paths


def read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise ParameterError(f"There is no file {path}.")
    if path.stat().st_size > MOST_BYTES:
        raise ParameterError(f"{path} is past the limit of 1 MB for a strategy file.")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise ParameterError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise ParameterError(
            f'{path} is not TOML: {error}. Text needs straight quotes, as in rebalance = "monthly"'
            ", and a path with backslashes needs single ones."
        ) from None


def settings(path: Path, parameters: list[Any]) -> dict[str, Any]:
    """The file's values by `key_of`, each of which some command has."""
    keys = {key_of(each): key_of(each) for each in parameters} | {"files": "prices"}
    keys |= {f"{key_of(each)}s": key_of(each) for each in parameters if each.multiple}
    opposites = {flag[2:]: key_of(each) for each in parameters for flag in each.secondary_opts}
    keys |= opposites
    found: dict[str, Any] = {}
    for written, value in read_toml(path).items():
        name = written.lower().replace("_", "-")
        if name not in keys:
            close = difflib.get_close_matches(name, keys, 1)
            mend = f"Did you mean {close[0]}?" if close else "The keys are the flags of --help."
            raise ParameterError(f"{path} has the key {written!r}, which no command takes. {mend}")
        if (key := keys[name]) in found:
            raise ParameterError(f"{path} sets {key} twice. Keep one.")
        if isinstance(value, dict) and key not in ("grid", "columns"):
            for stray in {inner.replace("_", "-") for inner in value} & (keys.keys() - {"cash"}):
                raise ParameterError(
                    f"{path}: {stray} comes after [{written}], so TOML reads it as part of that "
                    "table. Move it above the first table."
                )
        found[key] = not value if name in opposites and isinstance(value, bool) else value
    return found


def as_flag(parameter: Any, value: Any, folder: Path) -> Any:
    """What would be typed for this value: a switch, a text, or a list of texts."""
    key, repeats = key_of(parameter), parameter.multiple or parameter.nargs != 1
    if getattr(parameter, "is_flag", False):
        if not isinstance(value, bool) and key != "yahoo":  # which is a switch in `pair` alone
            raise ParameterError(f"it takes true or false, without quotes, not {value!r}.")
        return bool(value)
    items = value if isinstance(value, list) else [value]
    texts = [text for item in items for text in texts_of(key, item, folder)]
    if key in CALLS:
        texts = [with_paths(text, folder) for text in texts]
    elif key == "prices" or parameter.metavar in ("FILE", "FOLDER"):
        if any(not isinstance(item, str) for item in items):
            raise ParameterError(f"it takes the name of a file, in quotes, not {value!r}.")
        texts = [str(folder / Path(text).expanduser()) for text in texts]
    elif not isinstance(value, dict):
        texts = [located(text, folder) for text in texts]
    if repeats:
        return texts
    if len(texts) != 1 and (key in ("signal", "sizer") or parameter.metavar in ("FILE", "FOLDER")):
        raise ParameterError(f"this command takes one, not {len(texts)}.")
    return ",".join(texts)


def texts_of(key: str, value: Any, folder: Path) -> list[str]:
    if not isinstance(value, dict):
        return [text_of(value)]
    if key in CALLS:
        return [call(name, given) for name, given in value.items() if given is not False]
    if key == "costs":
        return [call("Costs", value)]
    if key == "grid":
        return [f"{name}={text_of(values)}" for name, values in value.items()]
    pairs = [(name, located(text_of(item), folder)) for name, item in flattened(value)]
    if key == "splits":
        pairs = [("@".join(name.rsplit(".", 1)), item) for name, item in pairs]
    return [",".join(f"{name}={item}" for name, item in pairs)]


def text_of(value: Any) -> str:
    return ",".join(map(text_of, value)) if isinstance(value, list) else str(value)


def flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads the symbol in `VWCE.DE = 60` as a table within a table."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def call(name: str, given: Any) -> str:
    """`Kelly = {fraction = 0.5}`, `StopLoss = 0.1` and `WholeShares = true`, as calls."""
    if name.islower() and name.isidentifier():
        raise ParameterError(
            f'{name} names no class. Write it as in "Kelly(fraction=0.5)", or as in '
            "{Kelly = {fraction = 0.5}}."
        )
    if isinstance(given, dict) and all(word.islower() for word in given):
        return f"{name}({', '.join(f'{word}={literal(x)}' for word, x in given.items())})"
    return name if given is True else f"{name}({literal(given)})"


def literal(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{name!r}: {literal(x)}' for name, x in flattened(value))}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    is_number = isinstance(value, int | float) or re.fullmatch(f"-?{PERCENT}", str(value))
    return str(value) if is_number else repr(str(value))


def located(text: str, folder: Path) -> str:
    """Text that names a file is relative to the strategy file. Any other, a symbol say, is kept."""
    return str(folder / Path(text).expanduser()) if FILE_NAME.fullmatch(text) else text


def with_paths(spec: str, folder: Path) -> str:
    """Locate the file in `my.py:Trend`, and any among the arguments."""

    def argument(found: re.Match[str]) -> str:
        return repr(located(found[2], folder)) if FILE_NAME.fullmatch(found[2]) else found[0]

    if (in_file := IN_FILE.fullmatch(spec.strip())) and not INNER_FILE.fullmatch(spec.strip()):
        file = folder / Path(in_file["path"]).expanduser()
        return f"{file}:{QUOTED.sub(argument, in_file['call'] or '')}"
    return QUOTED.sub(argument, spec)
