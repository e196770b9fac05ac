"""How long a second issue takes to reach its agent, with 50,000 files and a set-up of a minute in the cache.

Each issue is timed from the call that files it to the start of the agent's program. The set-up waits for a
minute, and makes 10,000 files. `--scale` shrinks all three.
"""

import sys
import time

from taskyard.v1.repository_pb2 import CreateRepositoryRequest
from tests.support.waiting import eventually

INSTALL = """
import pathlib, time
time.sleep({seconds})
for n in range({files}):
    file = pathlib.Path(f"node_modules/package{{n // 20}}/module{{n}}.js")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"exports.value = {{n}};\\n" * 200)
"""


def measure(bench):
    file_count, cached_count, seconds = bench.scaled(50_000), bench.scaled(10_000), bench.scaled(60)
    workspace = bench.cluster().workspace()
    files = {f"package{n // 100}/module{n}.py": f"VALUE = {n}\n" * 50 for n in range(file_count)}
    files |= {".gitignore": "node_modules\n", "package.json": "{}\n"}
    files["install.py"] = INSTALL.format(seconds=seconds, files=cached_count)
    project = workspace.repository(files={})
    project.git("config", "gc.auto", "0")  # Git would otherwise pack the objects during the measurement.
    project.commit(files)
    project.git("gc", "--quiet")
    repository = {"name": "big", "url": str(project), "setup": f"{sys.executable} install.py"}
    workspace.client.repositories.CreateRepository(
        CreateRepositoryRequest(repository=repository | {"cache": ["node_modules"]})
    )
    script = workspace.agent("coder", "note('cached', sum(len(f) for *_, f in os.walk('node_modules')))")
    workspace.runtime()

    figures = {"repository_files": file_count, "cached_files": cached_count, "setup_s": seconds}
    for number, turn in enumerate(("first", "second")):
        began = time.time()
        issue = workspace.create_issue(assignee="coder", repositories=[{"name": "big"}])
        eventually(lambda issue=issue: workspace.issue(issue.id).settled, timeout=600)
        run = script.runs[number]
        assert run.notes["cached"] == cached_count, "the agent did not get what the set-up makes"
        figures[f"{turn}_issue_s"] = run.began - began
        project.commit({"package0/module0.py": f"AFTER = {turn!r}\n"})
    return figures
