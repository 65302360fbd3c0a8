"""The pages, in Chromium, on the demo's library."""

import re

import pytest
from PIL import ImageOps
from playwright.sync_api import expect

from sameframe.demo.scenes import scene
from tests.pictures import encoded, episode
from tests.web.conftest import TOKEN


def titles(page):
    return page.locator(".card h3").all_inner_texts()


def drawn(image):
    """Whether it holds a real picture, and not the notice that there is none."""
    image.scroll_into_view_if_needed()
    expect(image).to_have_js_property("complete", True)
    return (
        image.page.request.get(image.get_attribute("src")).headers["content-type"] == "image/jpeg"
    )


def test_the_feed_has_tabs_and_pages(page, demo):
    page.goto("/")
    first = titles(page)
    page.get_by_role("link", name="Next page").click()
    page.wait_for_url(re.compile("cursor"))
    assert first + titles(page) == [card["title"] for card in demo.read("feed")["cards"]]
    page.get_by_role("link", name="KR", exact=True).click()
    page.wait_for_url(re.compile("region=KR"))
    assert titles(page) == [card["title"] for card in demo.read("feed", region="KR")["cards"]]
    expect(page.locator(".also").first).to_have_text(
        re.compile(r"Also available in\s+English\s+Japanese\s+Chinese\s+JP\s+TW\s+US")
    )
    assert drawn(page.locator(".card img").first)


def test_the_feed_is_live_and_a_title_stays_text(page, demo):
    title = '<img src=x onerror="alert(1)"> & more'
    page.goto("/?region=JP")
    demo.add("new/one?&#", encoded(scene(900)), title=title, region="JP", rank=0)
    expect(page.locator(".card h3").first).to_have_text(title)
    page.locator(".card a").first.click()
    expect(page.locator("h1")).to_have_text(title)
    demo.tell("removals", {"video_ids": ["new/one?&#"]})
    assert page.reload().status == 404


def test_search(page):
    page.goto("/status")
    for word in ("料理", "요리", "<i>diary"):
        page.get_by_role("searchbox").fill(word)
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text(f"Titles with “{word}”")
        found = titles(page)
        assert len(found) > 5 or (found, word) == ([], "<i>diary")
        assert [title for title in found if word not in title] == []


def test_a_cluster_shows_pictures_and_a_timeline(page):
    page.goto("/cluster?id=trip-0-subtitled")
    expect(page.locator(".pair")).to_have_count(3)
    expect(page.locator(".reason").first).to_contain_text("the same picture, overlaid")
    assert [drawn(image) for image in page.locator(".pair").first.locator("img").all()] == [
        True
    ] * 3
    page.goto("/cluster?id=best-flights")
    expect(page.locator(".timeline")).to_contain_text(re.compile("its 0:06.0:12 is the earlier"))


def test_a_cluster_outlines_where_two_episodes_differ(page, demo):
    for number in (17, 18):
        demo.add(f"part-{number}", encoded(episode(number, seed=77)))
    page.goto("/cluster?id=part-18")
    frame, outline = (page.locator(f".sides {part}").first for part in (".frame", ".outlines rect"))
    expect(outline).to_have_class("characters")
    whole, box = frame.bounding_box(), outline.bounding_box()
    place = (box["x"] - whole["x"]) / whole["width"], (box["y"] - whole["y"]) / whole["height"]
    assert place == pytest.approx((0.88, 0.08), abs=0.08)
    demo.tell("removals", {"video_ids": ["part-17", "part-18"]})


@pytest.mark.parametrize("place", [0, 30], ids=["related", "hidden"])
def test_a_review_by_keyboard_and_its_undo(page, demo, place):
    page.goto(f"/review?place={place + 1}")
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".heading")).to_contain_text(re.compile(rf"\b{place + 1} of"))
    same = page.get_by_role("button", name="Same")
    own, other = (same.get_attribute(f"data-{name}")[1:-1] for name in ("video", "other"))
    before, counter = [demo.standing(own), demo.standing(other)], page.locator(".heading p")
    assert before[0] == (other if place else "related")
    count = counter.inner_text()
    for key, notice, hidden in [
        ("s", "Marked the same", {own: other}),
        ("d", "Marked different", {}),
        ("o", "Made the original", {other: own}),
    ]:
        page.keyboard.press(key)
        expect(page.locator("#notice")).to_have_text(notice)
        now = {v: demo.read("verdict", video_id=v)["duplicate_of"] for v in (own, other)}
        assert now == {own: None, other: None} | hidden
        expect(same).not_to_have_attribute("data-video", f'"{own}"')
        page.keyboard.press("u")
        expect(page.locator("#notice")).to_have_text("Undone")
        assert [demo.standing(own), demo.standing(other)] == before
        expect(counter).to_have_text(count)


def test_a_retune(page, demo):
    hidden = demo.read("status")["library"]["duplicate"]
    page.goto("/tuning")
    expect(page.locator(".plot rect").first).to_be_visible()
    expect(page.get_by_role("button", name="Apply")).to_be_disabled()
    page.get_by_role("slider").fill("0")
    restored = int(page.locator("#restored").inner_text())
    assert (restored > 20, demo.read("status")["library"]["duplicate"]) == (True, hidden)
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".heading")).to_contain_text("Tolerance 0 is in force")
    assert demo.read("status")["library"]["duplicate"] == hidden - restored
    assert demo.tell("policy", {"tolerance": 10})["revised"] >= restored


def test_search_by_picture_adds_nothing(page, demo):
    entries = demo.read("status")["library"]["ledger"]
    page.goto("/find")
    file = {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": b"not a picture"}
    page.set_input_files("#file", file)
    expect(page.locator("#found")).to_contain_text("is not a picture")
    page.set_input_files("#file", file | {"buffer": encoded(ImageOps.flip(scene(200)))})
    expect(page.locator("#found .badge").first).to_have_text("duplicate")
    page.get_by_role("slider").fill("0")
    expect(page.locator("#found .badge").first).to_have_text("related")
    assert demo.read("status")["library"]["ledger"] == entries


def test_a_spam_flag_is_shown_and_cleared(page, demo):
    page.goto("/channels")
    expect(page.locator("section h2")).to_have_text("viral-now-24 spam")
    page.get_by_role("button", name="Clear flag").click()
    expect(page.locator(".empty")).to_have_text("No channel is flagged.")
    assert demo.read("channels")["channels"] == []


def test_status_names_failures_and_every_page_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    for path in ("/", "/review", "/cluster?id=best-flights", "/find", "/tuning", "/status"):
        assert page.goto(path).ok
        assert page.locator("html").evaluate("html => html.scrollWidth") == 360, path
    expect(page.locator("table").last).to_contain_text("truncated")


def test_signing_in(page, api):
    page.goto(f"{api.url}/review")
    for token, then in [("wrong", "That is not the token"), (TOKEN, "Latest")]:
        page.get_by_label("token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text(then)


def test_another_site_cannot_drive_it(page, demo, site):
    site.routes["/"] = lambda r: r.answer(200, b"<p>Hello", {"Content-Type": "text/html"})
    page.goto(site.url)
    removal = """url => fetch(url, {
        method: "POST", mode: "no-cors", body: '{"video_ids": ["trip-2"]}'
    }).catch(() => {})"""
    page.evaluate(removal, f"{demo.url}/api/removals")
    assert demo.standing("trip-2") == "unique"
