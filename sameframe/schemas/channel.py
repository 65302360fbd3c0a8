"""Channels that upload one video again and again."""

from msgspec import Struct

MOST_COPIES = 5  # from one channel into one cluster; one more flags the channel


class Flood(Struct, frozen=True):
    cluster_id: str
    copies: int


class Channel(Struct, frozen=True):
    channel_id: str
    flagged: bool  # as spam
    copies: int  # its hidden uploads, in all clusters
    floods: list[Flood]  # the clusters that it is flagged for


class Flag(Struct, frozen=True):
    """The event: a channel was flagged as spam, or no longer is."""

    channel_id: str
    flagged: bool
