"""The manual's links, and the files that it names, exist."""

import re

from tests.support.manual import ROOT

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    anchors = {page: anchors_of(page) for page in PAGES}
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^:)]+)\)", prose_of(page))]

    def leads_somewhere(page, link):
        path, _, anchor = link.partition("#")
        target = (page.parent / path).resolve() if path else page
        return target.exists() and (not anchor or anchor in anchors[target])

    assert links
    assert [f"{page.name}: {link}" for page, link in links if not leads_somewhere(page, link)] == []


def test_every_page_is_in_the_readmes_table_or_one_link_from_it():
    linked = set(re.findall(r"([\w-]+\.md)", (ROOT / "README.md").read_text()))
    for page in [page for page in PAGES if page.name in linked]:
        linked |= set(re.findall(r"([\w-]+\.md)", page.read_text()))

    assert {page.name for page in PAGES} - linked <= {"README.md"}


def test_the_guide_for_contributors_names_real_files():
    paths = re.findall(r"`([\w/]+/[\w/]*\w\.py)`", (ROOT / "CONTRIBUTING.md").read_text())
    folders = (ROOT, ROOT / "services/taskyard")

    assert paths
    assert [path for path in paths if not any((folder / path).exists() for folder in folders)] == []
