"""The faults of stock Faust that the driver prevents, with a bare agent in place of a stage."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from unittest.mock import AsyncMock

import pytest

from sameframe.schemas.errors import BrokerError
from sameframe.streams.kafka.broker import Outgoing
from sameframe.streams.kafka.consumer import Consumer
from sameframe.streams.kafka.driver import BUFFER, App
from sameframe.streams.topology import RESOLVER
from tests.kafka.conftest import transact

pytestmark = pytest.mark.kafka

PATIENCE_S = 40
IDLING_S = 6


@asynccontextmanager
async def consuming(broker):
    """Joins the ledger's group, and gives a queue of offsets. The agent waits while it is full."""
    offsets = asyncio.Queue(1)

    async def agent(stream, consumer):
        async for _, message in consumer.messages(stream):
            await offsets.put(message.offset)

    consumer = Consumer(broker, RESOLVER, agent)
    running = asyncio.create_task(consumer.run())
    try:
        async with asyncio.timeout(PATIENCE_S):
            while not consumer.joined:
                await asyncio.sleep(0.05)
            yield offsets
    finally:
        running.cancel()
        await consumer.leave()


def test_an_aborted_transaction_is_not_streamed(rig, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rig.send([])
    transact(rig, "ledger", (False, ["aborted"]), (True, ["committed"]))

    async def first(broker):
        async with consuming(broker) as offsets:
            return await offsets.get()

    assert rig.ask(first) == 2  # after the aborted message and its marker
    assert [*tmp_path.iterdir()] == []  # and Faust made no folders


def test_a_rebalance_drops_no_buffered_message(rig):
    count = 4 * BUFFER
    rig.send([Outgoing(f"{rig.prefix}.ledger", b"x")] * count)

    async def read(broker):
        async with consuming(broker) as offsets:
            first = await offsets.get()
            async with consuming(broker):  # it joins while the first one's buffer is full
                return [first] + [await offsets.get() for _ in range(count - 1)]

    assert rig.ask(read) == [*range(count)]


def test_an_agent_that_fails_is_not_restarted_past_its_message(rig):
    rig.send([Outgoing(f"{rig.prefix}.ledger", b"x")] * 2)
    given = []

    async def agent(stream, consumer):
        async for _, message in consumer.messages(stream):
            given.append(message.offset)
            raise OSError("the disk is full")

    async def run(broker):
        consumer = Consumer(broker, RESOLVER, agent)
        try:
            await asyncio.wait_for(consumer.run(), PATIENCE_S)
        finally:
            await consumer.leave()

    with pytest.raises(OSError, match="the disk is full"):
        rig.ask(run)
    assert given == [0]


@pytest.mark.parametrize("checked", [False, True])
def test_a_fatal_group_error_ends_the_worker(rig, monkeypatch, checked):
    rig.send([])
    rig.settings = replace(rig.settings, session_ms=400)  # shorter than the broker allows
    if not checked:  # Faust alone neither joins nor fails
        monkeypatch.setattr(App, "check", AsyncMock())

    async def run(broker):
        consumer = Consumer(broker, RESOLVER, lambda stream, _: asyncio.Event().wait())
        try:
            await asyncio.wait_for(consumer.run(), PATIENCE_S if checked else IDLING_S)
        finally:
            await consumer.leave()

    error, words = (BrokerError, "InvalidSessionTimeout") if checked else (TimeoutError, None)
    with pytest.raises(error, match=words):
        rig.ask(run)
