"""No credential in an address is shown to anyone. The addresses of other hosts are only parsed."""

import json
import logging

import pytest

from sameframe.cli.services import start_logging
from sameframe.demo.scenes import scene
from sameframe.schemas.credentials import masked_address, public_id, redacted, redacted_bytes
from sameframe.schemas.feed import web_address
from sameframe.schemas.upload import upload_from
from tests.pictures import encoded

SECRET = "Zq7sEcReT9"
SIGNED = [
    f"https://user:{SECRET}@cdn.example/a.jpg",
    f"https://{SECRET}@cdn.example/a.jpg",
    f"https://user:{SECRET}/more@cdn.example/a.jpg",
    f"https://user:a@{SECRET}@cdn.example/a.jpg",
    f"https://s3.example/a.jpg?X-Amz-Expires=60&X-Amz-Signature={SECRET}",
    f"https://gcs.example/a.jpg?GoogleAccessId=me&Expires=1&Signature={SECRET}%2F",
    f"https://azure.example/a.jpg?sv=2024-11-04&sp=r&sig={SECRET}%3D",
    f"https://cloudfront.example/a.jpg?Policy=e30_&Signature={SECRET}~&Key-Pair-Id=K",
    f"https://akamai.example/a.jpg?hdnts=exp=1~acl=/*~hmac={SECRET}",
    f"https://akamai.example/exp=1~acl=%2F*~hmac={SECRET}/a.jpg",
    f"https://cloudflare.example/a.jpg?verify=1700000000-{SECRET}",
    f"https://cloudflare.example/eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJhIn0.{SECRET}/thumbnail.jpg",
    f"https://imgix.example/a.jpg?w=480&s={SECRET}",
    f"https://home.example/a.jpg?w=480&door={SECRET}",
    f"https://home.example/a.jpg?w={SECRET}",
    f"https://home.example/a.jpg?{SECRET}",
    f"https://home.example/a.jpg#access_token={SECRET}",
    f"https://home.example/a.jpg;jsessionid={SECRET}",
    f"https://home.example/a.jpg?sqp=-oay&rs={SECRET}",
    f"https://i9.ytimg.com/vi/private/hq.jpg?sqp=CKj&rs={SECRET}",
    f"https://bots.example/file/bot12345:{SECRET * 3}-abcd/a.jpg",
    f"https://proxy.example/fetch/https://{SECRET}@cdn.example/a.jpg",
    f"https://proxy.example/https%3A%2F%2Fcdn.example%2Fa.jpg%3Fsig%3D{SECRET}",
    f"HTTP://[::1]:8080/a.jpg?t={SECRET}",
]
PUBLIC = [
    "https://i.ytimg.com/vi/dQ4w9WgXcQ_/mqdefault.jpg",
    "https://i.ytimg.com/vi/dQ4w9WgXcQ_/hq720.jpg?sqp=-oaymwEcCNAF==&rs=AOn4CLB-x_1",
    "https://www.youtube.com/watch?v=dQ4w9WgXcQ_&t=42s",
    "https://yt3.example/ytc/AIdro_kX4Ff0YqWz8Lr2Nn5Tt7Uu9Vv1=s88-c-k",
    "https://cdn.example/a.jpg?w=480",
    "https://cdn.example/a.jpg?width=480&fit=crop&auto=format%2Ccompress&dpr=1.5&v=1699999999",
    "https://cdn.example/media/Fx1?format=jpg&name=900x900",
    "https://cdn.example/cdn-cgi/image/width=80,quality=75/a.jpg",
    "https://cdn.example/@name/旅行%201@2x.png",
    "http://[::1]:8080/a.mp4#t=10,20",
]


@pytest.mark.parametrize("address", SIGNED)
def test_an_address_with_a_credential_is_never_shown_whole(address):
    escaped = json.dumps({"url": address}).replace("/", "\\/").replace("&", "\\u0026")
    shown = [
        masked_address(address),
        redacted(f"cannot read {address}: it is gone"),
        redacted(f"cannot read /videos/{address.replace('//', '/', 1)}"),  # taken for a path
        redacted_bytes(escaped.encode()).decode(),
        redacted_bytes(escaped.encode("utf-16")).decode(errors="replace").replace("\0", ""),
    ]
    assert (web_address(address), [text for text in shown if SECRET in text]) == (None, [])
    assert public_id(public_id(address)) == public_id(address)


@pytest.mark.parametrize("address", [SIGNED[n] for n in (0, 1, 3, 4, 5, 6, 7, 8, 9, 16)])
def test_an_id_or_metadata_with_a_plain_credential_is_masked(address):
    upload = upload_from({"video_id": address, "video_url": "a", "metadata": {"k": [address]}})
    assert SECRET not in repr(upload)


def test_other_addresses_in_ids_and_metadata_come_back_unless_they_are_the_uploads_own():
    page, own = "https://site.example/watch?clip=intro&utm_source=x", SIGNED[13]
    given = {"video_id": page, "thumbnail_url": own, "metadata": {"page": page, "own": own}}
    upload = upload_from(given)
    assert (upload.video_id, upload.thumbnail_url) == (page, own)
    assert upload.metadata == {"page": page, "own": "https://home.example/a.jpg?***"}


@pytest.mark.parametrize("address", PUBLIC)
def test_a_public_address_is_left_as_it_is(address):
    assert (web_address(address), public_id(address)) == (address, address)
    assert redacted(text := f"cannot read {address}: it is gone") == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("no https://me:pw@a.example/b?sig=1: gone", "no https://***@a.example/b?***: gone"),
        ("`rank` is 'https://me:cut-sho", "`rank` is 'https://***"),
        ('{"a": "ftp://me:two words@a.example/b"}', '{"a": "ftp://***@a.example/b"}'),
        ("cannot read /in/a.example/b.jpg?sig=1", "cannot read /in/a.example/b.jpg?***"),
        ("me:pw@a.example/b is no file", "***@a.example/b is no file"),
        ("is /photos/day=1/why?.jpg at C:/x, 12:30?", "is /photos/day=1/why?.jpg at C:/x, 12:30?"),
    ],
)
def test_a_message_keeps_all_but_the_credential(text, shown):
    assert redacted(text) == shown


def test_ids_that_differ_only_in_what_is_masked_stay_apart():
    ids = [public_id(f"https://me:{n}@a.example/get?file={n // 2}&sig=x") for n in range(3)]
    assert ids[0] == ids[1] != ids[2]


@pytest.fixture
def signed(site):
    site.routes["/a.jpg"] = encoded(scene(1))
    return [f"{site.url}/a.jpg?door={SECRET}", f"{site.url}/a.jpg".replace("//", f"//me:{SECRET}@")]


def test_feeds_show_our_own_copy_and_exports_a_masked_address(library, signed, site, cli, tmp_path):
    library.ingest(
        {"video_id": f"v{n}", "thumbnail_url": url, "region": "JP", "metadata": {"from": [url]}}
        for n, url in enumerate(signed)
    )
    feeds = [file.read_text() for file in (tmp_path / "data/feeds/JP").iterdir()]
    assert [(SECRET in text, "data:image/jpeg" in text) for text in feeds] == [(False, True)] * 3
    table = cli("export", "verdicts", "--data", "data").stdout
    assert SECRET not in table
    assert f",{site.url}/a.jpg?***," in table and ",http://***@127.0.0.1:" in table


def test_an_address_on_the_command_line_is_not_repeated(signed, site, cli):
    compared = cli("compare", *signed, "--allow-host", "127.0.0.1")
    masked = f"{site.url}/a.jpg".replace("//", "//***@")
    assert f"{masked} against {site.url}/a.jpg?***:" in compared.stdout
    refused = cli("ingest", signed[0])
    assert refused.stderr.startswith(f"error: cannot read {site.url}/a.jpg?***: ")


def test_a_traceback_in_a_log_is_masked(capsys, monkeypatch):
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    start_logging()
    logging.getLogger("aiohttp").error("it failed", exc_info=ValueError(SIGNED[0]))
    assert capsys.readouterr().err.endswith("ValueError: https://***@cdn.example/a.jpg\n")


def test_ids_metadata_and_reasons_are_masked_as_they_come_in(library, signed):
    given = {
        "video_id": signed[1],
        "thumbnail_url": f"a.jpg?sig={SECRET}",
        "metadata": {"a": signed[1:]},
    }
    [verdict] = library.ingest([given])
    assert (verdict.video_id, verdict.status) == (public_id(signed[1]), "failed")
    assert SECRET not in repr(verdict)
