"""The `sameframe` command: its list of subcommands, and the setting up of the process.

Each subcommand is the function of its name in the file of its name under `commands/`. Only the one
that is run is imported, so that `sameframe --help` is quick.
"""

import atexit
import gc
import keyword
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from importlib import import_module
from inspect import Parameter, Signature, iscoroutine, signature
from pathlib import Path
from typing import Annotated, Any, cast

from typer import Context, Exit, Option, Typer
from typer.core import TyperCommand, TyperGroup
from typer.main import get_command

from sameframe.cli.ending import ending_cleanly, run
from sameframe.cli.settings import defaults_for
from sameframe.media import open_files

# The first sentence of each command's own help.
SUMMARIES = {
    "demo": "Make some pictures and re-uploads, and show what is caught.",
    "ingest": "Judge uploads, and keep them in the library.",
    "poll": "Follow YouTube's charts.",
    "import": "Move over from a table of imagehash's pHash and dHash.",
    "compare": "Explain how two pictures or videos are related.",
    "find": "List the stored videos that a file matches, adding nothing.",
    "verdicts": "Print every video's current verdict.",
    "status": "Count the videos; with --broker, show each stage's lag.",
    "replay": "Show what another policy would change, and switch to it.",
    "policies": "List the policies that have been in force.",
    "correct": "Overrule a verdict, for good.",
    "remove": "Erase videos, or take their clusters down.",
    "channels": "List the channels that are flagged as spam, or clear a flag.",
    "rebuild": "Make a library again from its ledger; with --broker, on Kafka.",
    "backup": "Copy the library as it is now, even while it is in use.",
    "export": "Write verdicts or clusters as CSV or JSON Lines.",
    "gallery": "Make a page of a folder's duplicates, and which to keep.",
    "tune": "Recommend a tolerance from labels, or pick pairs to label.",
    "serve": "Serve the feed, the review desk and the HTTP API.",
    "worker": "Judge the uploads on a Kafka topic, with any other workers.",
    "reshard": "Change the number of shards, while the workers are stopped.",
}
M_ARENA_MAX = -8  # from glibc's malloc.h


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
    """Makes a Click command from a function. To what Typer does, it adds three things.

    1. A parameter whose type is a dataclass is an option group: each of its fields is an option,
       and the function receives them as one object. A group may hold other groups.
    2. Every command takes `--config`, and gets its defaults from the settings.
    3. An `async` function is run in an event loop, where Ctrl-C and SIGTERM cancel it.
    """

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


class LazyCommands(Mapping[str, TyperCommand]):
    """The subcommands by name, each imported when it is first looked up."""

    def __init__(self) -> None:
        self._loaded: dict[str, TyperCommand] = {}

    def __getitem__(self, name: str) -> TyperCommand:
        if name not in SUMMARIES:
            raise KeyError(name)
        if name not in self._loaded:
            identifier = f"{name}_" if keyword.iskeyword(name) else name
            module = import_module(f"sameframe.cli.commands.{identifier}")
            self._loaded[name] = build_command(name, getattr(module, identifier))
        return self._loaded[name]

    def __iter__(self) -> Iterator[str]:
        return iter(SUMMARIES)

    def __len__(self) -> int:
        return len(SUMMARIES)


class LazyGroup(TyperGroup):
    """A Click group that can list its subcommands without importing any."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands: Any = LazyCommands()

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([*SUMMARIES.items()])


app = Typer(
    cls=LazyGroup,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version  # slow to import

        print(f"sameframe {version('sameframe')}")
        raise Exit


@app.callback()
def _about(
    _: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Spot re-uploaded videos as they arrive."""


def main() -> None:
    # The matrices here are tiny, and the cores belong to the workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)  # new objects; a batch makes thousands, and none in a cycle
    _limit_reserved_memory()
    open_files.raise_limit()
    atexit.register(gc.freeze)  # or leaving walks every object of every library
    with ending_cleanly():
        app(prog_name="sameframe")


def _limit_reserved_memory() -> None:
    """Under `ulimit -v`, space that is only reserved counts as memory, and libraries reserve a lot.

    Call this before any thread starts. The workers inherit the environment.
    """
    if sys.platform != "linux":
        return
    import resource

    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        import ctypes

        os.environ.setdefault("OMP_NUM_THREADS", "1")  # FAISS's BLAS takes 128 MB for each
        os.environ.setdefault("MALLOC_ARENA_MAX", "1")  # and glibc 64 MB for each thread
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(M_ARENA_MAX, 1)
