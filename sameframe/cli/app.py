"""The `sameframe` command.

`commands/` declares each subcommand's options. The work is in the modules beside this one, and is
imported only when it runs, so that `--help` is quick.
"""

import atexit
import gc
import os
from typing import Annotated

from typer import Exit, Option, Typer

from sameframe.cli.address_space import reserve_little
from sameframe.cli.commands import adding, asking, history, services, writing
from sameframe.cli.configurable import Configurable
from sameframe.cli.ending import ending_cleanly
from sameframe.media import open_files

app = Typer(
    cls=Configurable,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"sameframe {version('sameframe')}")
        raise Exit


@app.callback()
def _about(
    _: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Spot re-uploaded videos as they arrive."""


for group in (adding, asking, history, writing, services):
    app.add_typer(group.commands)


def main() -> None:
    # The matrices here are tiny, and the cores belong to the workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)  # new objects; a batch makes thousands, and none in a cycle
    reserve_little()
    open_files.raise_limit()
    atexit.register(gc.freeze)  # or leaving walks every object of every library
    with ending_cleanly():
        app(prog_name="sameframe")
