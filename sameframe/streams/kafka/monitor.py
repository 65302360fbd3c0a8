"""A worker's /health and /metrics."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from aiohttp import web
from aiokafka.errors import KafkaError
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from sameframe.schemas.errors import BrokerError, InputError
from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.consumer import Consumer
from sameframe.streams.kafka.lag import kafka_status

ASK_S = 4  # within the time that probes and scrapers usually allow
UNANSWERED = (KafkaError, BrokerError, TimeoutError)


class Metrics:
    """What a worker counts, for Prometheus."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.events = Counter(
            "sameframe_events", "Events that this worker finished.", ["stage"], registry=registry
        )
        self.verdicts = Counter(
            "sameframe_verdicts", "Verdicts that this worker sent.", ["status"], registry=registry
        )
        self.retries = Counter(
            "sameframe_retries", "Fetches that this worker put off until later.", registry=registry
        )
        self.judging = Histogram(
            "sameframe_judging_seconds", "From the ledger to the verdict.", registry=registry
        )
        self.lag = Gauge(
            "sameframe_lag", "Events that a stage has yet to finish.", ["stage"], registry=registry
        )
        self.dead_letters = Gauge(
            "sameframe_dead_letters", "Messages in the dead-letter topic.", registry=registry
        )


@asynccontextmanager
async def monitor(
    address: str, broker: Broker, metrics: Metrics, consumers: Sequence[Consumer]
) -> AsyncIterator[str]:
    """Serves at `[HOST:]PORT`, on loopback unless a host is given. Yields its URL."""

    async def health(_: web.Request) -> web.Response:
        faults = [f"{each.group} has yet to join" for each in consumers if not each.joined]
        try:
            async with asyncio.timeout(ASK_S):
                await broker.span(broker.partition("ledger"))
        except UNANSWERED:
            faults.append("the broker does not answer")
        return web.Response(text="\n".join(faults or ["ok"]) + "\n", status=503 if faults else 200)

    async def scrape(_: web.Request) -> web.Response:
        try:
            async with asyncio.timeout(ASK_S):
                status = await kafka_status(broker)
        except UNANSWERED:
            status = None
        metrics.lag.clear()  # a lag that could not be measured is absent
        if status:
            metrics.dead_letters.set(status.dead_letters)
            for stage in status.stages:
                metrics.lag.labels(stage.stage).set(stage.lag)
        body = generate_latest(metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) >= 2**16:
        raise InputError(f"--monitor takes PORT or HOST:PORT, not {address!r}")
    app = web.Application()
    app.add_routes([web.get("/health", health), web.get("/metrics", scrape)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host.strip("[]") or "127.0.0.1", int(port)).start()
        except OSError as error:
            raise InputError(f"cannot listen on {address}: {error.strerror}") from None
        yield f"http://{host or '127.0.0.1'}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
