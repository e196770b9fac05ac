"""The Changes page tells the truth about any patch."""

import pytest
from playwright.sync_api import expect

from taskyard.v1.work_pb2 import GetChangedFilesRequest


def reviewed_issue(workspace, source, files=None, **fields):
    """An issue that waits for review, with the script of its agent and its repository."""
    script = workspace.agent(source=source)
    workspace.runtime()
    repository = workspace.repository(files=files or {"README": "Hello\n"})
    issue = workspace.create_issue(assignee="coder", repositories=[{"url": str(repository)}], **fields)
    workspace.settled(issue.id)
    return script, repository


def file_named(page, path):
    return page.locator(".diff").filter(has=page.locator("summary").get_by_text(path, exact=True))


def test_odd_names_line_endings_long_and_binary_files_are_shown_as_they_are(workspace, page):
    source = r"""
        from pathlib import Path
        write("a.lock", "".join(f"entry {n}\n" for n in range(6000)))
        write("plan b/notes.txt", "plan\n")
        write('say "hi".txt', "hi \u202e there")
        Path("ends.txt").write_bytes(b"same\r\n")
        Path("logo.png").write_bytes(bytes(range(256)))
    """
    _, repository = reviewed_issue(workspace, source, {"ends.txt": "same\n"})
    page.goto("/issues/1/changes")

    expect(page.locator("diff-view > header")).to_contain_text("5 files changed +6,003 −1")  # noqa: RUF001
    names = ["plan b/notes.txt", "a.lock", "ends.txt", "logo.png", 'say "hi".txt']
    expect(page.locator(".diff .path")).to_have_text(names)
    expect(file_named(page, "ends.txt").locator(".ending")).to_have_text(["LF", "CRLF"])
    expect(file_named(page, names[4]).locator(".code")).to_have_text(
        "hi U+202E thereno line break at the end"
    )
    expect(file_named(page, "logo.png")).to_contain_text("binary")
    expect(page.get_by_text("entry 0", exact=True)).to_have_count(0)
    file_named(page, "a.lock").locator("summary").click()
    expect(page.get_by_text("entry 5999", exact=True)).to_have_count(1)

    with page.expect_download() as download:
        page.get_by_role("link", name="Download the patch").click()
    repository.git("apply", download.value.path())
    assert (repository.path / "logo.png").read_bytes() == bytes(range(256))
    assert (repository.path / "ends.txt").read_bytes() == b"same\r\n"


@pytest.mark.both_browsers
def test_every_one_of_many_files_is_named_and_reached_through_the_tree(workspace, page):
    reviewed_issue(workspace, "for n in range(260): write(f'src/deep/{n:03}.py', f'value = {n}\\n' * 5)")
    page.goto("/issues/1/changes")
    expect(page.get_by_role("heading", name="260 files changed")).to_be_visible()
    tree = page.get_by_role("navigation", name="Changed files")
    expect(tree.locator("summary")).to_have_text("src/deep")
    tree.get_by_label("Filter files").fill("DEEP/259")
    tree.get_by_role("link").click()
    expect(page.locator(".diff .code").get_by_text("259").first).to_be_in_viewport()
    expect(page.locator(".diff .added")).to_have_count(1300)

    assert len(workspace.client.work.GetChangedFiles(GetChangedFilesRequest(issue="1")).files) == 260
    assert "src/deep/259.py" in workspace.cli("issue", "diff", "1", "--stat").stdout
