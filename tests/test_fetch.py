import asyncio
import socket
import threading
from base64 import b64encode
from contextlib import aclosing
from email.utils import formatdate

import pytest

from sameframe import InputError, MediaError
from sameframe.media.addresses import AllowedHosts, is_public
from sameframe.media.fetch import Fetcher, retry_after_s
from sameframe.media.limits import FetchLimits
from tests.support.site import cut_short, drip, endless, stall

QUICK = FetchLimits(back_off_s=0.01, silence_s=0.3, attempt_s=0.6, longest_wait_s=5)


async def body_of(fetcher, url):
    async with fetcher.fetch(url) as body:
        return body if isinstance(body, bytes) else body.read_bytes()


def get(*urls, allow=("127.0.0.1",), limits=QUICK):
    async def each():
        async with aclosing(Fetcher(AllowedHosts(allow), limits)) as fetcher:
            return [await body_of(fetcher, url) for url in urls]

    return asyncio.run(each())


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1"),
        *("0.0.0.0", "224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1", "fc00::1", "fec0::1"),
        *("ff02::1", "::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::10.0.0.1", "2002:7f00:1::"),
    ],
)
def test_addresses_that_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize(
    "address", ["8.8.8.8", "2a00:1450::1", "::ffff:8.8.8.8", "64:ff9b::808:808"]
)
def test_public_addresses(address):
    assert is_public(address)


def test_how_hosts_may_be_written():
    allowed = AllowedHosts(["CDN.internal", "10.0.0.5:8080", "::1", "http://box:81/"])
    places = [("cdn.internal", 443), ("10.0.0.5", 8080), ("::1", 80), ("box", 81), ("10.0.0.5", 80)]
    assert [allowed.admit(*place) for place in places] == [True, True, True, True, False]
    with pytest.raises(InputError, match="is not a host"):
        AllowedHosts(["10.0.0.0/8"])


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_loopback_is_refused_before_connecting(site, host):
    with pytest.raises(MediaError, match="--allow-host"):
        get(f"http://{host}:{site.server_port}/a", allow=())
    assert not site.hits


def test_a_redirect_is_judged_like_any_address(site, new_site):
    inner = new_site()
    inner.routes["/secret"] = b"secret"
    site.routes["/a"] = lambda r: r.answer(302, headers={"Location": f"{inner.url}/secret"})
    with pytest.raises(MediaError, match="--allow-host"):
        get(f"{site.url}/a", allow=[site.url])
    assert not inner.hits
    assert get(f"{site.url}/a") == [b"secret"]


@pytest.mark.parametrize(
    ("target", "cause"), [("/a", "redirected more than"), ("file:///a", "not a valid http")]
)
def test_bad_redirects(site, target, cause):
    site.routes["/a"] = lambda request: request.answer(302, headers={"Location": target})
    with pytest.raises(MediaError, match=cause):
        get(f"{site.url}/a")


def echo(request):
    request.answer(200, f"{request.path} {request.headers['Authorization']}".encode())


def redirect(target):
    return lambda request: request.answer(302, headers={"Location": target})


SIGNED = "/b/a%2Fb%7e%41/./c//d;e=[1]?X-Amz-Credential=k%2F1%2fs3&sig=a+b%3D%3a&list=a|b&bare"


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        (SIGNED, SIGNED),
        ("/a b/料.jpg?q=é %2F#part", "/a%20b/%E6%96%99.jpg?q=%C3%A9%20%2F"),
        ("/100%.jpg", "/100%25.jpg"),
    ],
)
def test_an_address_is_sent_as_given(site, given, sent):
    site.routes[sent] = echo
    site.routes["/moved"] = redirect((site.url + given).encode().decode("latin-1"))
    assert get(site.url + given, f"{site.url}/moved") == [f"{sent} None".encode()] * 2


@pytest.mark.parametrize(
    ("target", "sent"),
    [
        ("c%2Fd?s=%2F", "/a%2Fb%20/in/c%2Fd?s=%2F"),
        ("../c%7E", "/a%2Fb%20/c%7E"),
        ("/c%2F", "/c%2F"),
        ("?s=%2F", "/a%2Fb%20/in/x?s=%2F"),
        ("caf\xe9", "/a%2Fb%20/in/caf%E9"),
    ],
)
def test_relative_redirects(site, target, sent):
    site.routes |= {"/a%2Fb%20/in/x?old": redirect(target), sent: echo}
    assert get(f"{site.url}/a%2Fb%20/in/x?old") == [f"{sent} None".encode()]


def test_an_international_host_name_is_looked_up_and_judged(site, monkeypatch):
    look_up, hosts = socket.getaddrinfo, {"xn--bcher-kva.test": "127.0.0.1"}
    monkeypatch.setattr(socket, "getaddrinfo", lambda h, *a, **k: look_up(hosts[h], *a, **k))
    site.routes["/a%2F"] = lambda request: request.answer(200, request.headers["Host"].encode())
    address = f"HTTP://Bücher.test:{site.server_port}/a%2F"
    assert get(address, allow=["bücher.test"]) == [b"xn--bcher-kva.test:%d" % site.server_port]
    with pytest.raises(MediaError, match="--allow-host"):
        get(address, allow=())


def test_a_password_goes_only_to_its_own_host(site, new_site):
    other = new_site()
    site.routes["/b"] = other.routes["/b"] = echo
    targets = ["b", f"{site.url}/b", f"{other.url}/b", f"{other.url.removeprefix('http:')}/b"]
    site.routes |= {f"/{n}": redirect(target) for n, target in enumerate(targets)}
    signed_in = site.url.replace("//", "//ann:p%40ss@")
    assert get(*(f"{signed_in}/{n}" for n in range(4))) == [
        *[b"/b Basic " + b64encode(b"ann:p@ss")] * 2,
        *[b"/b None"] * 2,
    ]


@pytest.mark.parametrize("start", ["", "http:/", "http//", "//", "ftp://", "http://"])
def test_no_error_holds_a_credential(site, library, start):
    address = f"{start}ann:secret@127.0.0.1:{site.server_port}/a.jpg?sig=secret"
    [verdict] = library.ingest([{"video_id": "a", "thumbnail_url": address}])
    assert (verdict.status, "secret" in verdict.reason) == ("failed", False)


def test_long_headers(site):
    site.routes["/a"] = lambda request: request.answer(200, b"ok", {"Link": "x" * 60_000})
    assert get(f"{site.url}/a") == [b"ok"]
    site.routes["/b"] = redirect("/a?" + "x" * 70_000)
    with pytest.raises(MediaError) as caught:
        get(f"{site.url}/b")
    assert str(caught.value) == "the answer from 127.0.0.1 has a header of more than 64 kB"
    assert site.hits["/b"] == 1
    site.routes["/c"] = lambda request: request.answer(200, b"", {f"X{n}": n for n in range(999)})
    with pytest.raises(MediaError, match="has too many headers"):
        get(f"{site.url}/c")


def test_connections_are_reused(site):
    site.routes["/a"] = lambda request: request.answer(200, b"%d" % request.client_address[1])
    assert len(set(get(*[f"{site.url}/a"] * 4))) == 1


@pytest.mark.parametrize(("status", "tries"), [(404, 1), (403, 1), (500, 3), (429, 3)])
def test_only_transient_failures_are_retried(site, status, tries):
    site.routes["/a"] = lambda request: request.answer(status)
    with pytest.raises(MediaError, match=f"HTTP {status}") as caught:
        get(f"{site.url}/a")
    assert (site.hits["/a"], caught.value.transient) == (tries, tries > 1)


def test_retry_after_is_honoured(site):
    ready = threading.Event()

    def busy_at_first(request):
        if site.hits["/a"] == 1:
            threading.Timer(0.8, ready.set).start()
        request.answer(200 if ready.is_set() else 429, b"ok", {"Retry-After": 1})

    site.routes["/a"] = busy_at_first
    assert (get(f"{site.url}/a"), site.hits["/a"]) == ([b"ok"], 2)


def test_a_long_retry_after_fails_for_now(site):
    site.routes["/a"] = lambda request: request.answer(503, headers={"Retry-After": 3600})
    with pytest.raises(MediaError, match="HTTP 503"):
        get(f"{site.url}/a")
    assert site.hits["/a"] == 1


def test_retry_after_as_a_date():
    assert [retry_after_s(text) for text in ("7", formatdate(0), "soon", "")] == [7, 0, None, None]


@pytest.mark.parametrize(
    ("route", "cause"),
    [
        (stall, "timed out"),
        (drip, "timed out"),
        (cut_short, "cut short"),
        (lambda request: request.answer(200, headers={"Content-Length": 1 << 40}), "larger than"),
        (endless, "larger than"),
    ],
)
def test_servers_that_misbehave(site, route, cause):
    site.routes["/a"] = route
    with pytest.raises(MediaError, match=cause):
        get(
            f"{site.url}/a",
            limits=FetchLimits(most_bytes=2 << 20, attempts=1, silence_s=0.3, attempt_s=1.5),
        )


def test_a_long_download_must_keep_coming(site):
    def steady(request):
        request.answer(200, headers={"Content-Length": 8 << 20})
        for _ in range(8):
            request.wfile.write(bytes(1 << 20))
            site.closing.wait(0.2)

    site.routes |= {"/steady": steady, "/drip": drip}
    limits = FetchLimits(attempts=1, attempt_s=1800, megabyte_s=1)
    assert len(get(f"{site.url}/steady", limits=limits)[0]) == 8 << 20
    with pytest.raises(MediaError, match="timed out"):
        get(f"{site.url}/drip", limits=limits)


def test_a_large_body_arrives_whole(site):
    site.routes["/a"] = body = bytes(range(256)) * 12_000
    assert get(f"{site.url}/a") == [body]


def test_a_stalled_host_takes_only_its_own_slots(site, new_site):
    stalled = new_site()
    stalled.routes["/a"], site.routes["/a"] = lambda _: stalled.closing.wait(), b"ok"

    async def race():
        limits = FetchLimits(per_host=2, overall=3, silence_s=60)
        async with aclosing(Fetcher(AllowedHosts(["127.0.0.1"]), limits)) as fetcher:
            stuck = [asyncio.create_task(body_of(fetcher, f"{stalled.url}/a")) for _ in range(9)]
            bodies = await asyncio.gather(*(body_of(fetcher, f"{site.url}/a") for _ in range(9)))
            assert all(task.cancel() for task in stuck)
            await asyncio.wait(stuck)
            return bodies

    assert asyncio.run(race()) == [b"ok"] * 9
    assert stalled.hits["/a"] <= 2


def test_the_queue_of_a_dead_host_fails_without_waiting(site):
    site.routes["/a"] = lambda _: site.closing.wait()

    async def queue():
        limits = FetchLimits(per_host=2, silence_s=0.1, attempts=1, unanswered=4)
        async with aclosing(Fetcher(AllowedHosts(["127.0.0.1"]), limits)) as fetcher:
            fetches = (body_of(fetcher, f"{site.url}/a") for _ in range(50))
            return await asyncio.gather(*fetches, return_exceptions=True)

    assert str(asyncio.run(queue())[-1]) == "127.0.0.1 has stopped answering"
    assert site.hits["/a"] <= 6
