"""Replay, corrections and removal for a library on Kafka."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

from sameframe.api.desk import Desk, PolicyLike
from sameframe.schemas.ledger import Act, Event
from sameframe.schemas.messages import Appended
from sameframe.schemas.policy import Policy
from sameframe.schemas.reports import PolicyRecord, ReplayReport
from sameframe.schemas.verdict import Verdict
from sameframe.store.videos import Videos
from sameframe.streams.kafka import wire
from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.client import patiently
from sameframe.streams.kafka.local import LocalState, catch_up
from sameframe.streams.kafka.reader import Reader
from sameframe.streams.kafka.scan import Scan
from sameframe.streams.kafka.settings import Settings

NEARLY = 0.85  # copying an outcome costs about seven times what scanning it does


class KafkaDesk(Desk):
    """Reads the outcomes topic into a copy under `data`. It moves no offset."""

    def __init__(self, settings: Settings, data: Path) -> None:
        self._settings, self._data = settings, data
        self._closers = AsyncExitStack()
        self._turn = asyncio.Lock()
        self._scan: Scan | None = None

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            self._broker = await stack.enter_async_context(Broker.connect(self._settings))
            local = LocalState(self._data, await self._broker.opening())
            self._replica, _ = await stack.enter_async_context(
                local.replica("desk", lambda _: False)
            )
            self._closers = stack.pop_all()
        return self

    async def __aexit__(self, *failure: Any) -> None:
        await self._closers.__aexit__(*failure)

    async def policies(self) -> list[PolicyRecord]:
        scan = await self._scanned()
        return scan.policies if scan else await super().policies()

    async def replay(
        self, *policies: PolicyLike, since: datetime | None = None, until: datetime | None = None
    ) -> list[ReplayReport]:
        if scan := await self._scanned():
            return await scan.dry_run([await self._whole(p) for p in policies], since, until)
        return await super().replay(*policies, since=since, until=until)

    async def _in_force(self) -> Policy:
        return await self._broker.policy()

    async def _scanned(self) -> Scan | None:
        """None once the local copy is far enough along to be the quicker way."""
        end = (await self._broker.span(self._broker.partition("outcomes"))).stop
        if self._replica.outcomes_offset >= end * NEARLY:
            return None
        if not self._scan or self._scan.end != end:
            await (scan := Scan(self._broker, end)).read_all()
            self._scan = scan
        return self._scan

    @asynccontextmanager
    async def _history(self) -> AsyncIterator[Videos]:
        async with self._turn:
            await catch_up(self._replica, self._broker)
            yield self._replica.videos

    async def _submit(self, events: Sequence[Event]) -> list[Verdict]:
        """An entry's number is not known until it is resolved, so each is known by its time."""
        broker, replica, now = self._broker, self._replica, datetime.now(UTC)
        records = [Appended(now + timedelta(microseconds=n), e) for n, e in enumerate(events)]
        # A recheck has no step to be known by. It is resolved before the change that follows it.
        waiting = {r.at for r in records if not isinstance(r.event, Act) or r.event.video_ids}
        verdicts = list[Verdict]()
        async with self._history():
            await broker.send(broker.internal("ledger", record) for record in records)
            async with Reader(
                self._settings, {broker.partition("outcomes"): replica.outcomes_offset}
            ) as topic:
                while waiting:
                    messages = await patiently(topic, broker)
                    for outcome in await replica.record(
                        wire.outcomes(messages), messages[-1].offset + 1
                    ):
                        made = outcome.policy or next(iter(outcome.steps), None)
                        if made and made.at in waiting:
                            waiting.remove(made.at)
                            verdicts += outcome.verdicts
        return verdicts
