"""What a change of policy would do, and the changes so far."""

from datetime import datetime

from msgspec import Struct

from sameframe.schemas.policy import Policy
from sameframe.schemas.verdict import Verdict


class Changes(Struct, frozen=True):
    count: int
    examples: tuple[Verdict, ...]  # as they would be, spread over the history


class ReplayReport(Struct, frozen=True, kw_only=True):
    policy: Policy
    duplicates: int  # that there would be
    hidden: Changes  # visible now, and would not be
    restored: Changes  # hidden now, and would be visible
    moved: Changes  # would stay hidden, behind another original
    relinked: Changes  # would stay visible, and gain or lose `related`


class PolicyRecord(Struct, frozen=True):
    number: int  # from 1; the last is in force
    at: datetime
    policy: Policy
