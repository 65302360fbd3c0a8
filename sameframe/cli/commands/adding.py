"""The commands that take uploads in."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option, Typer

from sameframe.cli.ending import run
from sameframe.cli.libraries import judge_for
from sameframe.cli.options import (
    DEFAULT_DATA,
    DEFAULT_ENCODING,
    DEFAULT_PREFIX,
    PORT,
    AllowHosts,
    Broker,
    Columns,
    Data,
    DateOrder,
    Decimal,
    Encoding,
    Json,
    KafkaSettings,
    Model,
    NewTolerance,
    Overwrite,
    Port,
    Prefix,
    Query,
    column_choices,
)

API_ROOT = "https://youtube.googleapis.com"  # the discovery document's `rootUrl`

commands = Typer()


@commands.command()
def demo(
    data: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the library and its pictures here.")
    ] = None,
    serving: Annotated[bool, Option("--serve", help="Show a larger one in the browser.")] = False,
    port: Port = PORT,
    json: Json = False,
) -> None:
    """Make some pictures and re-uploads, and show what is caught.

    Example: sameframe demo
    """
    from sameframe.cli.demo import run_demo, serve_demo

    run(serve_demo(data, port) if serving else run_demo(data, json))


@commands.command()
def ingest(
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE...", help="Media, folders, JSON, CSV, SQLite, or - for stdin."),
    ],
    watch: Annotated[bool, Option("--watch", help="Go on reading the folders' new files.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the uploads as read; fetch and keep nothing.")
    ] = False,
    column: Columns = None,
    query: Query = None,
    encoding: Encoding = DEFAULT_ENCODING,
    date_order: DateOrder = None,
    decimal: Decimal = None,
    data: Data = DEFAULT_DATA,
    tolerance: NewTolerance = None,
    allow_host: AllowHosts = None,
    model: Model = None,
    broker: Broker = None,
    prefix: Prefix = DEFAULT_PREFIX,
    kafka_settings: KafkaSettings = None,
    json: Json = False,
) -> None:
    """Judge uploads, and keep them in the library.

    Example: sameframe ingest uploads.jsonl --json
    """
    from sameframe.cli.ingest import run_ingest, show_uploads
    from sameframe.sources.reading import Reading

    reading = Reading(
        columns=column_choices(column),
        query=query,
        encoding=encoding,
        date_order=date_order,
        decimal=decimal,
    )
    if dry_run:
        rejected = show_uploads(sources, reading, watch)
    else:
        library = judge_for(data, tolerance, model, allow_host, broker, prefix, kafka_settings)
        rejected = run(run_ingest(library, sources, reading, watch, json))
    if rejected:
        raise Exit(1)


@commands.command()
def poll(
    service: Annotated[str, Argument(metavar="SERVICE", help="youtube.")],
    regions: Annotated[
        list[str], Option("--regions", metavar="CODES", help="Countries, such as JP,TW,HK,KR.")
    ],
    every: Annotated[str, Option(metavar="PERIOD", help="From one round to the next.")] = "4h",
    once: Annotated[bool, Option("--once", help="One round, as for cron.")] = False,
    api_url: Annotated[str, Option(metavar="URL", help="Of the API, or a gateway.")] = API_ROOT,
    data: Data = DEFAULT_DATA,
    tolerance: NewTolerance = None,
    allow_host: AllowHosts = None,
    model: Model = None,
    broker: Broker = None,
    prefix: Prefix = DEFAULT_PREFIX,
    kafka_settings: KafkaSettings = None,
    json: Json = False,
) -> None:
    """Follow YouTube's charts. The key is $YOUTUBE_API_KEY.

    Example: sameframe poll youtube --regions JP,TW,HK,KR --every 4h
    """
    from sameframe.cli.poll import run_poll
    from sameframe.cli.times import period

    if service.lower() != "youtube":
        raise BadParameter("the only service is youtube; another's fetcher can send charts")
    pause = None if once else period(every)
    library = judge_for(data, tolerance, model, allow_host, broker, prefix, kafka_settings)
    if not run(run_poll(library, api_url, regions, pause, json)):
        raise Exit(1)


@commands.command("import")
def import_table(
    table: Annotated[str, Argument(metavar="TABLE", help="An SQLite database, or CSV.")],
    report: Annotated[
        Path | None, Option(metavar="FILE", help="List where our verdicts differ, as CSV.")
    ] = None,
    overwrite: Overwrite = False,
    trust: Annotated[
        bool, Option("--trust", help="Hide what the table hid, verified or not.")
    ] = False,
    column: Columns = None,
    query: Query = None,
    encoding: Encoding = DEFAULT_ENCODING,
    date_order: DateOrder = None,
    decimal: Decimal = None,
    data: Data = DEFAULT_DATA,
    tolerance: NewTolerance = None,
    allow_host: AllowHosts = None,
    model: Model = None,
    json: Json = False,
) -> None:
    """Move over from a table of imagehash's pHash and dHash.

    Example: sameframe import old.db --report differences.csv
    """
    from sameframe.api.library import AsyncLibrary
    from sameframe.cli.importing import run_import
    from sameframe.hash_import.table import NAMES, read_old_table
    from sameframe.sources.files import check_source
    from sameframe.sources.reading import Reading

    if report and report.suffix.lower() != ".csv":
        raise BadParameter("--report must end in .csv")
    check_source(table)
    columns = column_choices(column)
    own = {name: columns.pop(name) for name in NAMES if name in columns}
    reading = Reading(
        columns=columns, query=query, encoding=encoding, date_order=date_order, decimal=decimal
    )
    library = AsyncLibrary(data, tolerance=tolerance, model=model, allow_hosts=allow_host or ())
    rows = read_old_table(table, reading, own)
    if run(run_import(library, table, rows, report, overwrite, trust, json)):
        raise Exit(1)
