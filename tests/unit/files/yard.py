"""Work folders on real disks with real git, around a stand-in for the store, and driven without `await`."""

import asyncio
import inspect
import io
import os
import subprocess
from datetime import timedelta
from pathlib import Path

import grpc

from taskyard.core.errors import TaskyardError
from taskyard.core.limits import CHUNK_BYTES, MIB
from taskyard.rpc.errors import abort
from taskyard.runtime_agent.files import WorkFolders
from taskyard.v1 import work_pb2
from taskyard.v1.runtime_stream_pb2 import Assignment
from taskyard.v1.work_pb2_grpc import WorkServiceServicer, add_WorkServiceServicer_to_server


class MemoryStore(WorkServiceServicer):
    """Checks nothing, so that tests can hand a runtime what the real store would have refused."""

    def __init__(self):
        self.checkpoints = {}
        self.parts = {}
        self.sent = []  # how many bytes each upload took
        self.refusals = []  # the codes or errors that the next uploads get

    async def UploadCheckpoint(self, requests, context):
        first = await context.read()
        checkpoint, recipes = first.checkpoint, {each.name: each for each in first.reuse.parts}
        if self.refusals[:1] == [grpc.StatusCode.UNAVAILABLE]:  # an outage cuts the caller off in mid-write
            await context.abort(self.refusals.pop(0), "The store is away.")
        data = b""
        while (request := await context.read()) is not grpc.aio.EOF:
            data += request.data
        if self.refusals and isinstance(self.refusals[0], TaskyardError):
            await abort(context, self.refusals.pop(0))
        if self.refusals:
            await context.abort(self.refusals.pop(0), "The store says no.")
        self.sent.append(len(data))
        sent = io.BytesIO(data)
        pieces = {}
        for part in checkpoint.parts:
            recipe = recipes.setdefault(part.name, work_pb2.PartRecipe(stretches=[{"size": part.size}]))
            pieces[part.name] = [s if s.HasField("offset") else sent.read(s.size) for s in recipe.stretches]
        for name, recipe in sorted(recipes.items(), key=lambda item: item[1].source_part):
            source = (
                (checkpoint.id, recipe.source_part)
                if recipe.source_part
                else (first.reuse.checkpoint_id, name)
            )
            self.parts[checkpoint.id, name] = b"".join(
                each if isinstance(each, bytes) else self.parts[source][each.offset :][: each.size]
                for each in pieces[name]
            )
        checkpoint.create_time.GetCurrentTime()
        self.checkpoints[checkpoint.id] = checkpoint
        return work_pb2.UploadCheckpointResponse(checkpoint=checkpoint)

    async def GetCheckpoint(self, request, context):
        if request.checkpoint_id not in self.checkpoints:
            await context.abort(grpc.StatusCode.NOT_FOUND, "There is no such checkpoint.")
        return work_pb2.GetCheckpointResponse(checkpoint=self.checkpoints[request.checkpoint_id])

    async def DownloadCheckpoint(self, request, context):
        data = self.parts[request.checkpoint_id, request.part]
        for start in range(0, len(data), CHUNK_BYTES):
            yield work_pb2.DownloadCheckpointResponse(data=data[start : start + CHUNK_BYTES])


class Yard:
    def __init__(self, folder, runner):
        self.folder = folder
        self.run = runner.run
        self.store = MemoryStore()
        self.run(self._serve())

    async def _serve(self):
        self._server = grpc.aio.server()
        add_WorkServiceServicer_to_server(self.store, self._server)
        port = self._server.add_insecure_port("127.0.0.1:0")
        await self._server.start()
        self.channel = grpc.aio.insecure_channel(f"127.0.0.1:{port}")

    def close(self):
        self.run(self.channel.close())
        self.run(self._server.stop(None))

    def machine(self, name, root=None, run_as=None):
        """Asking for the same name again is a restart."""
        root = root or self.folder / name
        return Machine(self, WorkFolders(root, name, self.channel, "token", run_as), root)

    def together(self, *coroutines):
        async def gather():
            return await asyncio.gather(*coroutines)

        return self.run(gather())


def assignment(*repositories, line="line-1", task="task-1", attempt=1, **files):
    """Each repository is a path, or the fields of one."""
    fields = [r if isinstance(r, dict) else {"url": r} for r in repositories]
    fields = [{"name": Path(r["url"]).stem, **r, "url": str(r["url"])} for r in fields]
    return Assignment(
        attempt={"task_id": task, "number": attempt},
        title=f"Do {task}",
        files={"line_id": line, "branch": f"taskyard/{line}", "repositories": fields, **files},
    )


class _Blocking:
    def __init__(self, yard, target):
        self.yard = yard
        self.target = target

    def __getattr__(self, name):
        value = getattr(self.target, name)
        if inspect.iscoroutinefunction(value):
            return lambda *args, **options: self.yard.run(value(*args, **options))
        return value


class Machine(_Blocking):
    def __init__(self, yard, work_folders, root):
        super().__init__(yard, work_folders)
        self.root = root

    def start(self, *repositories, **options):
        return Attempt(self, self.open(assignment(*repositories, **options)))

    def work(self, script, *repositories, **options):
        """Run a whole task, and return its last checkpoint."""
        attempt = self.start(*repositories, **options)
        attempt.sh(script)
        return attempt.finish()

    def clean_all(self):
        return "\n".join(self.clean(timedelta(), 0))


class Attempt(_Blocking):
    def __init__(self, machine, folder):
        super().__init__(machine.yard, folder)
        self.machine = machine

    @property
    def told(self):
        return "\n".join(self.notices)

    def sh(self, script, **options):
        return sh(self.cwd, script, self.environment, **options)

    def save(self, session=None, *, final=False, max_bytes=256 * MIB):
        if checkpoint := self.pack(session, final=final, max_bytes=max_bytes):
            self.machine.upload(checkpoint.id)
            return self.yard.store.checkpoints[checkpoint.id]
        return None

    def finish(self):
        self.commit()
        self.published = "\n".join(self.publish(completed=True, answer="The answer."))
        checkpoint = self.save(final=True)
        self.close()
        return checkpoint


def sh(cwd, script, environment=None, **options):
    env = {**os.environ, **(environment or {})}
    done = subprocess.run(["sh", "-ec", script], cwd=cwd, env=env, capture_output=True, text=True, **options)
    assert not done.returncode, done.stdout + done.stderr
    return done.stdout.rstrip()


def changed(summary):
    return [file.path for file in summary.files]
