"""Bound the sockets that aiohttp holds beside those that carry a download.

It keeps every idle connection for 15 s, however many hosts there are. And while a host does not
answer, it dials one more of its addresses four times a second.
"""

import asyncio
import errno
import socket
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

from aiohttp import AddrInfoType, TCPConnector
from aiohttp.connector import Connection

MOST_DIALLING = 2  # for one connection: enough to race IPv6 against IPv4
# A download has those sockets, or one and a temporary file; and it may leave one idle.
FILES_FOR_A_DOWNLOAD = MOST_DIALLING + 1

_dialled = ContextVar[list[socket.socket]]("dialled")  # for the connection being made


class IdleConnections:
    """Closes the one that has been idle longest, when there are too many."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._transports: dict[asyncio.Transport, None] = {}  # the oldest first

    def add(self, transport: asyncio.Transport) -> None:
        self._transports[transport] = None
        if len(self._transports) > self._most:
            self.discard(oldest := next(iter(self._transports)))
            if not oldest.is_closing():
                oldest.abort()  # to close TLS in order, it would wait for the server

    def discard(self, transport: asyncio.Transport) -> None:
        self._transports.pop(transport, None)


class BoundedConnector(TCPConnector):
    """`check` is given each address about to be dialled, and refuses it with an `OSError`."""

    def __init__(self, idle: IdleConnections, check: Callable[[AddrInfoType], None] | None) -> None:
        super().__init__(limit=0, socket_factory=partial(_new_socket, check))
        self._idle = idle

    async def connect(self, *arguments: Any, **options: Any) -> Connection:
        _dialled.set([])
        connection = await super().connect(*arguments, **options)
        if transport := connection.transport:
            self._idle.discard(transport)
            connection.add_callback(partial(self._idle.add, transport))  # called on its release
        return connection


def _new_socket(
    check: Callable[[AddrInfoType], None] | None, target: AddrInfoType
) -> socket.socket:
    if check:
        check(target)
    dialled = _dialled.get()
    if sum(each.fileno() >= 0 for each in dialled) >= MOST_DIALLING:
        raise OSError(errno.EAGAIN, "its other addresses have not answered")
    dialled.append(socket.socket(*target[:3]))
    return dialled[-1]
