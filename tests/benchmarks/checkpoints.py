"""A checkpoint of ten files in a repository of 50,000, and the memory that one of 200 MiB takes.

The first is timed from the change to the store's answer, in a folder that was just checked out and then
again. The second goes up from one runtime and down to another, while each service's resident memory is
sampled. The git programs that the runtimes start are counted apart.
"""

import asyncio
import threading
import time
from contextlib import contextmanager, suppress

import psutil

from taskyard.core.limits import MIB
from taskyard.rpc.channels import Endpoint
from taskyard.runtime_agent.files import WorkFolders
from taskyard.runtime_agent.system.processes import guarded
from taskyard.v1.runtime_stream_pb2 import Assignment

CHANGED_FILES = 10
SAMPLE_SECONDS = 0.02
WRITES_NOISE = """
    import hashlib
    if attempt == 1:
        with open("noise", "wb") as file:
            for _ in range({mebibytes}):
                file.write(os.urandom(2**20))
    with open("noise", "rb") as file:
        note("digest", hashlib.file_digest(file, "sha256").hexdigest())
    gate(str(attempt))
"""


def measure(bench):
    cluster = bench.cluster(drain_timeout="100ms", checkpoint_interval="1h")
    return _small_change(cluster.workspace(), bench.scaled(50_000)) | _large_checkpoint(
        cluster.workspace(), bench.scaled(200)
    )


def _small_change(workspace, file_count):
    files = {f"package{n // 100}/module{n}.py": f"VALUE = {n}\n" * 50 for n in range(file_count)}
    project = workspace.repository(files=files)
    # The store takes checkpoints only of a real attempt, so one waits while this stands in for its runtime.
    script = workspace.agent("waiter", "gate()")
    workspace.runtime()
    task = workspace.submit("waiter")
    script.wait_at()
    runtime_id = workspace.task(task.id).attempts[0].runtime_id
    assignment = Assignment(
        attempt={"task_id": task.id, "number": 1},
        files={
            "line_id": task.line_id,
            "branch": "work",
            "repositories": [{"name": "big", "url": str(project)}],
        },
    )

    async def take_two():
        figures = {"repository_files": file_count}
        async with Endpoint(workspace.cluster.address).aio_channel() as channel:
            work_folders = WorkFolders(
                workspace.folder / "files", runtime_id, channel, workspace.runtime_token
            )
            folder = await work_folders.open(assignment)
            for turn in ("first", "second"):
                for name in list(files)[:: max(file_count // CHANGED_FILES, 1)][:CHANGED_FILES]:
                    (folder.cwd / name).write_text(f"{files[name]}TURN = {turn!r}\n")
                began = time.monotonic()
                checkpoint = await folder.pack(None, final=False, max_bytes=256 * MIB)
                await work_folders.upload(checkpoint.id)
                figures[f"{turn}_checkpoint_s"] = time.monotonic() - began
        changed = checkpoint.work.repositories[0].task_changes.files_changed
        return figures | {"changed_files": changed, "checkpoint_bytes": sum(p.size for p in checkpoint.parts)}

    with guarded():
        figures = asyncio.run(take_two())
    workspace.close()
    return figures


def _large_checkpoint(workspace, mebibytes):
    script = workspace.agent("writer", WRITES_NOISE.format(mebibytes=mebibytes))
    sender = workspace.runtime("sender")
    workspace.submit("writer")
    script.wait_at("1")
    receiver = workspace.runtime("receiver")
    cluster = workspace.cluster
    services = {
        "store": cluster.store,
        "scheduler": cluster.scheduler,
        "sender": sender,
        "receiver": receiver,
    }
    with _memory_growth(services) as growth:
        began = time.monotonic()
        sender.terminate()
        script.wait_at("2")
        elapsed = time.monotonic() - began
    first, second = script.runs
    assert first.notes["digest"] == second.notes["digest"], "the file changed on its way"
    largest_git = growth.pop("git") / MIB
    figures = {f"{name}_growth_mib": size / MIB for name, size in growth.items()}
    return {
        "large_checkpoint_mib": mebibytes,
        "hand_over_s": elapsed,
        **figures,
        "largest_git_mib": largest_git,
    }


@contextmanager
def _memory_growth(services):
    """Gives the most that each service has grown by, and the size of the largest git."""
    processes = {name: psutil.Process(service.pid) for name, service in services.items()}
    before = {name: process.memory_info().rss for name, process in processes.items()}
    growth = dict.fromkeys([*processes, "git"], 0)
    done = threading.Event()

    def sample():
        while not done.wait(SAMPLE_SECONDS):
            for name, process in processes.items():
                with suppress(psutil.NoSuchProcess):
                    growth[name] = max(growth[name], process.memory_info().rss - before[name])
                    for child in process.children(recursive=True):
                        if child.cmdline()[:1] == ["git"]:
                            growth["git"] = max(growth["git"], child.memory_info().rss)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield growth
    finally:
        done.set()
        sampler.join()
