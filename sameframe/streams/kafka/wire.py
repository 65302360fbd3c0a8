"""Records as Kafka messages. Internal topics carry MessagePack, under a header with its format."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from types import UnionType
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from sameframe.schemas.errors import BrokerError
from sameframe.schemas.format_2 import OldOutcomes, upgraded_event
from sameframe.schemas.ledger import PolicySet
from sameframe.schemas.messages import Answers, Appended, Opening, Outcomes
from sameframe.schemas.policy import Policy
from sameframe.schemas.video import Outcome
from sameframe.store.admission import Sent
from sameframe.streams import topology

Record = TypeVar("Record")

FORMAT_HEADER = "sameframe-format"
FORMAT, FORMAT_2 = b"3", b"1"  # format 2 had a number of its own here
TICKET_HEADER, RECEIVED_HEADER = "sameframe-ticket", "sameframe-received"
PACK_BYTES = 512 * 1024
# One outcome can hold three videos' records, each with a few fields as long as a whole upload.
UPLOAD_VIDEOS = 3
MAX_MESSAGE_BYTES = 8_000_000


class Partition(NamedTuple):
    """One partition of a topic, which is named with its prefix."""

    topic: str
    partition: int = 0


class Message(NamedTuple):
    """A message as it was read, not yet decoded."""

    topic: str
    partition: int
    offset: int
    value: bytes
    headers: Mapping[str, bytes | None]
    time_ms: int = 0  # as its producer or the broker stamped it

    @property
    def foreign(self) -> bool:
        """Some other program wrote it."""
        return FORMAT_HEADER not in self.headers


def message_from(record: Any) -> Message:
    """From aiokafka's record or Faust's."""
    headers, time = dict(record.headers or ()), record.timestamp or 0
    time_ms = round(time * 1000) if isinstance(time, float) else time  # Faust's is in seconds
    value = record.value or b""
    return Message(record.topic, record.partition, record.offset, value, headers, time_ms)


class Codec(Generic[Record]):
    """Decodes one internal topic's records, in any format that a release has written."""

    def __init__(
        self, kind: type[Record] | UnionType, read_format_2: Callable[[bytes], Record] | None = None
    ) -> None:
        self.read: Callable[[bytes], Record] = msgspec.msgpack.Decoder(kind).decode
        self._readers: dict[bytes | None, Callable[[bytes], Record]] = {
            FORMAT: self.read,
            FORMAT_2: read_format_2 or self.read,
        }

    def decode(self, message: Message) -> Record:
        """To skip one of our own messages would change verdicts, so that stops the worker."""
        try:
            if read := self._readers.get(message.headers[FORMAT_HEADER]):
                return read(message.value)
            cause = "it has another format"
        except msgspec.DecodeError as error:
            cause = str(error)
        raise BrokerError(
            f"cannot read {message.topic} at offset {message.offset} ({cause}); "
            "run the release of sameframe that wrote it, or a later one"
        )

    def decode_all(self, messages: Iterable[Message]) -> list[Record]:
        return [self.decode(message) for message in messages if not message.foreign]


def _old_ledger_record(value: bytes) -> Opening | Appended:
    record = LEDGER.read(value)
    return (
        replace(record, event=upgraded_event(record.event))
        if isinstance(record, Appended)
        else record
    )


_old_outcomes = msgspec.msgpack.Decoder(OldOutcomes).decode

LEDGER = Codec[Opening | Appended](topology.LEDGER.record, _old_ledger_record)
RETRIES = Codec(topology.RETRIES.record)
# The shards answer again what they had answered in format 2.
ANSWERS = Codec(topology.ANSWERS.record, lambda _: Answers(0, 0, []))
SEARCHES = Codec(topology.SEARCHES.record)
OUTCOMES = Codec(topology.OUTCOMES.record, lambda value: _old_outcomes(value).upgraded())
RECEIPTS = Codec(topology.RECEIPTS.record)


def appended(messages: Iterable[Message]) -> list[Sent]:
    """The events in some of the ledger topic's messages. The opening sets the first policy."""
    records = []
    for message in messages:
        record = None if message.foreign else LEDGER.decode(message)
        if isinstance(record, Appended):
            records.append(Sent(record.at, record.event, message.offset, record.ticket))
        elif record and message.offset == 0:
            records.append(Sent(record.at, PolicySet(record.policy), 0))
    return records


def outcomes(messages: Iterable[Message]) -> list[Outcome]:
    return [outcome for pack in OUTCOMES.decode_all(messages) for outcome in pack.outcomes]


def outcome_packs(whole: Iterable[Outcome], policy: Policy) -> list[Outcomes]:
    return [Outcomes(pack, policy) for pack in packs(p for each in whole for p in _parts(each))]


def _parts(outcome: Outcome) -> list[Outcome]:
    """The first part has all that is not a list."""
    if max(len(outcome.videos), len(outcome.steps)) <= UPLOAD_VIDEOS and not outcome.rewritten:
        return [outcome]
    revised, seq = {verdict.video_id for verdict in outcome.verdicts}, outcome.seq
    parts = [replace(outcome, steps=(), rewritten=(), videos=(), verdicts=())]
    parts += [Outcome(seq, steps=tuple(steps)) for steps in packs(outcome.steps)]
    parts += [Outcome(seq, rewritten=tuple(steps)) for steps in packs(outcome.rewritten)]
    for videos in packs(outcome.videos):
        verdicts = (video.verdict for video in videos if video.verdict.video_id in revised)
        parts.append(Outcome(seq, videos=tuple(videos), verdicts=tuple(verdicts)))
    return [replace(part, part=number, parts=len(parts)) for number, part in enumerate(parts)]


def packs(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Splits by size. A record larger than a pack travels alone."""
    pack: list[Record] = []
    size = 0
    for record in records:
        length = len(msgspec.msgpack.encode(record))
        if pack and size + length > PACK_BYTES:
            yield pack
            pack, size = [], 0
        pack.append(record)
        size += length
    if pack:
        yield pack
