"""Listen, serve a library until told to stop, and let go of it in order."""

import asyncio
import socket
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass, field

import uvicorn

from sameframe.api.service import Service
from sameframe.schemas.errors import InputError
from sameframe.web.app import application
from sameframe.web.guard import check_exposure
from sameframe.web.previews import Previews
from sameframe.web.site import Site

FINISH_S = 5  # for requests in hand; an upload that was acknowledged is on disk already


@dataclass(frozen=True)
class Listener:
    """A bound socket, and the token that requests to it must show."""

    socket: socket.socket
    token: str | None = field(repr=False)

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def listen(host: str, port: int, token: str | None) -> Iterator[Listener]:
    """Comes before the library is opened, so that a mistake here leaves nothing behind."""
    check_exposure(host, token)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        bound = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise InputError(f"cannot listen on {host}, port {port}: {cause}") from None
    with bound:
        # Connections inherit it. Without it, an answer's body waits 40 ms behind its head.
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield Listener(bound, token)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would raise the signal again on leaving, before the library is closed."""
        yield


async def serve(
    service: Service,
    listener: Listener,
    ready: Callable[[Callable[[], object]], object],
) -> None:
    """Until the library fails, or until the function that `ready` is given is called."""
    async with service, aclosing(Previews(service.catalogue)) as previews:
        site = Site(service, previews, listener.token)
        config = uvicorn.Config(
            application(site),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=FINISH_S,
        )
        server = _Server(config)

        def stop(*_: object) -> None:
            site.closing.set()
            server.should_exit = True

        watching = asyncio.create_task(service.watch())
        watching.add_done_callback(stop)
        ready(stop)
        await server.serve([listener.socket])
        if not watching.cancel():
            watching.result()
