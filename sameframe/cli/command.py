"""Makes a Click command from a function. To what Typer does, it adds three things.

1. A parameter whose type is a dataclass is an option group: each of its fields is an option, and
   the function receives them as one object. A group may hold other groups.
2. Every command takes `--config`, and gets its defaults from the settings.
3. An `async` function is run in an event loop, where Ctrl-C and SIGTERM cancel it.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from inspect import Parameter, Signature, iscoroutine, signature
from pathlib import Path
from typing import Annotated, Any, cast

from typer import Context, Option, Typer
from typer.core import TyperCommand
from typer.main import get_command

from sameframe.cli.ending import run
from sameframe.cli.settings import defaults_for


def _load_settings(context: Context, file: Path | None) -> None:
    context.default_map = defaults_for(context, file)


Config = Annotated[
    Path | None,
    Option(
        "--config",
        envvar="SAMEFRAME_CONFIG",
        metavar="FILE",
        help="Settings, in TOML. Default: sameframe.toml, if there is one.",
        callback=_load_settings,
        is_eager=True,
        expose_value=False,
    ),
]


def build_command(name: str, function: Callable[..., Any]) -> TyperCommand:
    def invoke(**values: Any) -> None:
        if iscoroutine(work := _call(function, values)):  # 3
            run(work)

    config = Parameter("config", Parameter.KEYWORD_ONLY, default=None, annotation=Config)  # 2
    invoke.__signature__ = Signature([*_flattened(function), config])  # type: ignore[attr-defined]
    typer = Typer(add_completion=False, rich_markup_mode=None)
    typer.command(name, help=function.__doc__)(invoke)
    return cast(TyperCommand, get_command(typer))


def _flattened(target: Any) -> Iterator[Parameter]:  # 1
    """The parameters of a function or a group, with each group replaced by its own."""
    for parameter in signature(target).parameters.values():
        if is_dataclass(parameter.annotation):
            yield from _flattened(parameter.annotation)
        else:
            yield parameter.replace(kind=Parameter.KEYWORD_ONLY)


def _call(target: Any, values: Mapping[str, Any]) -> Any:
    """Calls a function or a group with the parsed values, gathered into their groups again."""
    arguments = {}
    for name, parameter in signature(target).parameters.items():
        if is_dataclass(parameter.annotation):
            arguments[name] = _call(parameter.annotation, values)
        else:
            arguments[name] = values[name]
    return target(**arguments)
