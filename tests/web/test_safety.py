"""Who is refused, and how bad requests are answered."""

import json

import pytest

from sameframe.demo.scenes import scene
from tests.pictures import encoded


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "localhost:1"}, 200),
        ({"host": "rebound.example"}, 403),
        ({"host": "127.0.0.1.example"}, 403),
        ({"origin": "https://elsewhere.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 403),
    ],
)
def test_hosts_and_origins(demo, headers, status):
    assert demo.post("/api/replay", json={"tolerance": 4}, headers=headers).status_code == status


def test_a_link_from_elsewhere_opens_a_page(demo):
    response = demo.get("/", headers={"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"})
    assert response.status_code == 200
    assert "frame-ancestors 'none'" in response.headers["content-security-policy"]


@pytest.mark.parametrize("path", ["/", "/api/status", "/picture?id=a", "/openapi.json", "/pulse"])
def test_a_token_guards_everything(api, path):
    assert api.get(path, headers={"host": "sameframe.example"}).status_code == 200
    for given in (None, "Bearer wrong", "Bearer \xe9"):
        assert api.get(path, headers={"authorization": given}).status_code == 401


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--host", "0.0.0.0"], "needs a token"),
        (["--host", "0.0.0.0", "--token", "short"], "16 or more"),
    ],
)
def test_another_address_needs_a_token(cli, tmp_path, words, cause):
    done = cli("serve", *words)
    assert (done.returncode, cause in done.stderr, [*tmp_path.iterdir()]) == (1, True, [])


def test_a_port_or_a_library_in_use(cli, api):
    assert "Address already in use" in cli("serve", "--port", api.url.rpartition(":")[2]).stderr
    assert "another server has" in cli("serve", "--port", 0, "--data", api.data).stderr


def test_requests_cannot_name_local_files(api, site, tmp_path):
    (file := tmp_path / "private.jpg").write_bytes(encoded(scene(60)))
    for address in (str(file), file.as_uri(), "private.jpg", "javascript:alert(1)", "http:/x"):
        fine = {"video_id": "local", "thumbnail_url": f"{site.url}/a"}
        for response in (
            api.post("/api/uploads", json={"video_id": "local", "Thumbnail URL": address}),
            api.post("/api/uploads", json=[fine, fine | {"video_url": address}]),
            api.post("/api/lookup", params={"url": address}),
        ):
            assert (response.status_code, "must start with http" in response.text) == (400, True)
    assert (api.get("/api/verdict?video_id=local").status_code, site.hits) == (404, {})


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("uploads", b"{", 400, "not UTF-8 JSON"),
        ("uploads", b"[" * 100_000, 400, "nest at most"),
        ("uploads", b"[]", 400, "1 to 1,000 uploads"),
        ("uploads", b'[{"video_id": "a"}]', 400, "upload 1: an upload needs"),
        ("uploads", b" " * (4 * 2**20 + 1), 413, "at most 4,194,304 bytes"),
        ("files?video_id=a", b"", 400, "the body is empty"),
        ("files?video_id=a", b"hello", 400, "not a picture"),
        ("files?video_id=a&rank=top", b"hello", 400, "`rank`"),
        ("files?video_id=a%00b", b"hello", 400, "NUL"),
        ("files", b"hello", 400, "video_id"),
        ("lookup?tolerance=51", b"hello", 400, "`tolerance`"),
        ("corrections", b'{"action": "same", "video_id": "absent"}', 404, "no video absent"),
        ("corrections", b'{"action": "merge", "video_id": "a"}', 400, "`action`"),
        ("corrections", b'{"video_id": "\xff"}', 400, ""),
        ("removals", b'{"video_ids": ["absent"]}', 400, "nothing was changed"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_bad_requests_name_their_cause(api, path, body, status, cause):
    response = api.post(f"/api/{path}", data=body)
    assert (response.status_code, cause in json.loads(response.text)["error"]) == (status, True)
