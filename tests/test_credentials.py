"""No credential in an address is shown to anyone. The addresses of other hosts are only parsed."""

import json
import logging
from itertools import product
from random import Random
from string import ascii_letters, ascii_lowercase, digits

import msgspec
import pytest

from sameframe.cli.services import start_logging
from sameframe.demo.scenes import scene
from sameframe.schemas.credentials import masked_address, public_id, redacted, redacted_bytes
from sameframe.schemas.feed import web_address, withheld
from sameframe.schemas.random_names import is_random
from sameframe.schemas.upload import upload_from
from tests.conftest import write_lines
from tests.histories import table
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


@pytest.mark.parametrize(
    "address",
    [
        *SIGNED,
        f"https://b.example/a.jpg?oh={SECRET}",
        f"https://b.example/my file.jpg?oh={SECRET}",
        f"https://b.example/?utm_source=x&oh={SECRET}#top",
        f"https://b.example/#{SECRET}",
        f"ftp://me:two {SECRET}@b.example/a.jpg",
        f"//b.example/a.jpg?oh={SECRET}",
        f"b.example/a.jpg?oh={SECRET}",
        f"me:{SECRET}@b.example/a.jpg",
    ],
)
def test_no_id_and_no_part_of_the_metadata_keeps_a_credential(address):
    texts = [address, f"See ({address}).", f'<a href="{address}">x</a>', f"a\n{address}, b"]
    for text in texts:
        metadata = {"k": [text], "deep": ({text: text},)}
        given = {"video_id": text, "channel_id": text, "video_url": "a", "metadata": metadata}
        upload = upload_from(given)
        assert SECRET not in repr(upload)
        assert upload_from(msgspec.to_builtins(upload)) == upload  # as a Kafka worker reads it


@pytest.mark.parametrize(
    "text",
    [
        *PUBLIC,
        "https://www.youtube.com/watch?v=dQw4w9WgXcQ&list=PLx0sYbCqOb8TBPRdm&index=2",
        "https://youtu.be/dQw4w9WgXcQ?si=B_RZg_I-lLaa7UU-",
        "https://site.example/watch?id=5",
        "https://site.example/list?page=2&lang=pt-BR#comments",
        "https://site.example/?utm_source=News%20letter&utm_campaign=Spring_2026",
        "https://site.example/8f14e45fceea167a5a36dedd4bea2543/a.mp4",
        "Watch https://site.example/?id=5! Or [this](https://site.example/?page=2), today.",
        "<a href='https://site.example/?id=5&amp;page=2'>more</a>",
        "mailto:me@site.example, why?x=1 or 12:30@home",
    ],
)
def test_harmless_ids_and_metadata_come_back_as_they_were_sent(text):
    upload = upload_from({"video_id": text, "video_url": "a", "metadata": {text: [text]}})
    assert (upload.video_id, upload.metadata) == (text, {text: [text]})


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


def test_ids_and_keys_that_differ_only_in_what_is_masked_stay_apart():
    parts = product(("", "me:1@", "me:2@", "you:1@"), ("a", "a" * 990), ("oh=1", "oh=2"))
    ids = [f"https://{user}a.example/{path}?{query}" for user, path, query in parts]
    uploads = [upload_from({"video_id": each, "video_url": "a"}) for each in ids]
    assert len({upload.video_id for upload in uploads}) == len(ids)
    keyed = upload_from({"video_id": "a", "video_url": "a", "metadata": dict.fromkeys(ids, 1)})
    assert len(keyed.metadata) == len(ids)


@pytest.mark.parametrize(
    "name",
    [
        *("thumbnails", "wp-content", "2026-03-31", "20260331T180000Z", "1699999999", "hq720"),
        *("1920x1080p60", "MyHolidayVideo2024", "Show.S01E02.1080p.x264", "IMG_20260331_180000"),
        *("maxresdefault", "w_480,h_270,c_fill", "Geschwindigkeit", "screenshots", "旅行の動画"),
        *("big_buck_bunny_720p_30mb", "ForBiggerBlazes", "gtv-videos-bucket", "video000123"),
    ],
)
def test_a_name_that_a_person_or_a_camera_gave_is_not_random(name):
    assert not is_random(name)


@pytest.mark.parametrize(
    ("alphabet", "length", "most_missed"),
    [
        ("0123456789abcdef", 12, 10),
        ("0123456789abcdef", 32, 0),
        (ascii_letters + digits, 11, 10),
        (ascii_letters + digits + "-_", 22, 0),
        (ascii_lowercase + digits, 16, 10),
        (ascii_lowercase + digits, 32, 0),
        (ascii_lowercase, 16, 152),
        (digits, 16, 0),
    ],
)
def test_few_of_a_thousand_tokens_pass_for_names(alphabet, length, most_missed):
    dice = Random(0)
    tokens = ("".join(dice.choices(alphabet, k=length)) for _ in range(1000))
    assert sum(not is_random(token) for token in tokens) <= most_missed


TOKEN = "3f2b8c1e-9d4a-4e7b-a6c5-0b1d2e3f4a5b"


@pytest.mark.parametrize(
    ("thumbnail", "video", "published"),
    [
        ("a.example/thumbs/a.jpg", "a.example/2026/holiday.mp4", (True, True)),
        (f"a.example/thumbs/{TOKEN}.jpg", "a.example/a.mp4", (True, True)),
        (f"a.example/{TOKEN}/a.jpg", f"a.example/{TOKEN}/a.mp4", (False, False)),
        (f"a.example/o/{TOKEN}%2Fa.jpg", f"a.example/watch/{TOKEN}", (False, False)),
        ("a.example/a.jpg", f"a.example/{TOKEN}.mp4", (True, False)),
        (f"a.example/{TOKEN}.jpg", f"a.example/{TOKEN}.mp4", (False, False)),
        ("i.ytimg.com/vi/dQw4w9WgXcQ/hq720.jpg", "youtu.be/dQw4w9WgXcQ", (True, True)),
        ("i9.ytimg.com/vi/dQw4w9WgXcQ/a.jpg", "youtu.be.example/dQw4w9WgXcQ", (False, False)),
    ],
)
def test_a_random_name_is_withheld_where_it_opens_more_than_the_card(thumbnail, video, published):
    hosts = withheld(f"https://{thumbnail}", f"https://{video}")
    assert tuple(host is None for host in hosts) == published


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


def test_json_output_has_no_credential_from_the_metadata(upload, cli, tmp_path):
    given = upload("a", scene(1), metadata={"x": f"https://b.example/a.jpg?oh={SECRET}"})
    ingested = cli("ingest", write_lines(tmp_path / "u.jsonl", [given]), "--json")
    for done in (ingested, cli("export", "verdicts", "--json")):
        assert [v["metadata"] for v in done.records] == [{"x": "https://b.example/a.jpg?***"}]


def test_feeds_publish_a_random_address_only_while_its_host_is_public(library, site, cli, tmp_path):
    def published():
        files = [file.read_text() for file in (tmp_path / "data/feeds/JP").iterdir()]
        [(address,)] = table(tmp_path / "data", "SELECT thumbnail_url FROM feeds")
        shown = {(TOKEN in text, "data:image/jpeg" in text) for text in files}
        return shown, address

    site.routes[path := f"/{TOKEN}/a.jpg"] = encoded(scene(1))
    url = site.url + path
    library.ingest([{"video_id": url, "thumbnail_url": url, "region": "JP"}])
    assert published() == ({(False, True)}, None)
    cli("replay", "--public-host", "127.0.0.1", "--apply", "--data", "data")
    library.apply(12)
    assert published() == ({(True, False)}, url)
    cli("replay", "--private-host", "127.0.0.1", "--apply", "--data", "data")
    assert published() == ({(False, True)}, None)
    refused = cli("replay", "--public-host", site.url, "--apply", "--data", "data")
    assert "write a public host like cdn.example" in refused.stderr
