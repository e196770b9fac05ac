"""The Changes page in Chromium, with a diff of 300 files and 20,000 lines.

It is usable once it names every file and shows the first one's lines. That time runs from the start of its
navigation, with an empty cache. The reader then clicks the last file in the tree, and waits for its lines.
"""

import statistics
import time

from tests.benchmarks.console import LOADS, SHOWN
from tests.web.browsers import launch, sign_in

# Every line of a file is rewritten, so each is coloured and has its changed words marked.
_CHANGED_LINES_PER_FILE = 68
_AGENT = """
from pathlib import Path
for path in Path("src").rglob("*.py"):
    path.write_text(path.read_text().replace("old", "new"))
"""
_USABLE = """async ([first, last]) => {
  await customElements.whenDefined("diff-view");
  await shown("file-tree a > .clip", last);
  return shown(".diff .code", first);
}"""
_JUMP = """async (line) => {
  const began = Date.now();
  [...document.querySelectorAll("file-tree a")].at(-1).click();
  return await shown(".diff:last-of-type .code", line) - began;
}"""


def _line(word, file, number):
    return f"value_{number} = {word}(items[{file}], 'line {number}')  # A comment."


def measure(bench):
    count, workspace = bench.scaled(300), bench.cluster().workspace()
    lines = range(_CHANGED_LINES_PER_FILE // 2)
    files = {
        f"src/part_{file // 20:02}/file_{file:03}.py": "".join(f"{_line('old', file, n)}\n" for n in lines)
        for file in range(count)
    }
    workspace.agent(source=_AGENT)
    workspace.runtime()
    workspace.create_issue(assignee="coder", repositories=[{"url": str(workspace.repository(files=files))}])
    changes = workspace.settled("1").work.repositories[0].total_changes

    usable, jumps = [], []
    with launch(workspace) as browser:
        page = browser.new_page(base_url=workspace.cluster.gateway.url)
        page.add_init_script(SHOWN)
        sign_in(page, workspace.token)
        devtools = page.context.new_cdp_session(page)
        for _ in range(LOADS):
            page.goto("about:blank")
            devtools.send("Network.clearBrowserCache")
            began = time.time() * 1000
            page.goto("/issues/1/changes", wait_until="commit")
            usable.append(page.evaluate(_USABLE, [_line("new", 0, 0), f"file_{count - 1:03}.py"]) - began)
            jumps.append(page.evaluate(_JUMP, _line("new", count - 1, 0)))
    return {
        "files": changes.files_changed,
        "lines": changes.insertions + changes.deletions,
        "usable_p50_ms": statistics.median(usable),
        "usable_max_ms": max(usable),
        "last_file_p50_ms": statistics.median(jumps),
        "last_file_max_ms": max(jumps),
    }
