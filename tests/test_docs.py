import re

import pytest

from tests.manual import PAGES, ROOT


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_links_lead_somewhere(page):
    def leads(path, _, anchor):
        target = page.parent / path if path else page
        if not (target.exists() and anchor):
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
        return anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]

    links = re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())
    assert [link for link in links if not leads(*link.partition("#"))] == []


def test_the_contents_list_every_page():
    contents = ROOT / "docs/README.md"
    listed = re.findall(r"\]\(([\w/-]+\.md)\)", contents.read_text())
    assert {contents.parent / path for path in listed} == {*PAGES} - {ROOT / "README.md", contents}
