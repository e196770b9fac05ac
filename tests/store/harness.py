"""The store's real handlers on a real database, in this process, with a clock that tests can move.

The test plays the scheduler: it ticks, rules with the scheduler's own judge, and relays what its pretended
runtimes say.
"""

import asyncio
import copy
import hashlib
import itertools
import uuid
from datetime import timedelta
from types import SimpleNamespace

from taskyard.core import capabilities, enums, times
from taskyard.core.errors import error_for
from taskyard.internal.v1 import store_pb2
from taskyard.rpc.auth import call_metadata
from taskyard.scheduler.verdicts import Judge
from taskyard.task_store.access.first_start import first_start
from taskyard.task_store.api.batches import Batches
from taskyard.task_store.api.internal import internal_routes
from taskyard.task_store.api.routes import public_routes
from taskyard.task_store.api.wiring import WIRING
from taskyard.task_store.db import schema
from taskyard.task_store.main import open_database
from taskyard.task_store.settings import StoreSettings
from taskyard.v1 import runtime_stream_pb2 as stream_pb2

OPERATOR, MEMBER, RUNTIME, SERVICE = (f"{kind}-token-for-tests" for kind in ("op", "me", "rt", "sv"))
SECONDS = {
    "heartbeat_interval": 15,
    "offline_after": 45,
    "dispatch_timeout": 300,
    "run_timeout": 9000,
    "stall_timeout": 1800,
    "retry_backoff": 5,
}
TIMINGS = store_pb2.Timings(**{name: timedelta(seconds=value) for name, value in SECONDS.items()})
TICK_SECONDS = 15
LIVE = ["files", *capabilities.COMMANDS]  # The capabilities of a runtime that obeys commands.


def word(record, field="status"):
    return enums.word(record.DESCRIPTOR.fields_by_name[field].enum_type, getattr(record, field))


def work(head, start="0" * 40, checkpoint_id="c" * 32):
    repository = {"name": "app", "base_commit": "0" * 40, "start_commit": start, "head_commit": head}
    return {"commit": head, "checkpoint_id": checkpoint_id, "repositories": [repository]}


class Store:
    """Each RPC is a method that takes its request's fields: `store.GetTask(task=...)`."""

    def __init__(self, database_url, wiring=WIRING):
        self.settings = StoreSettings(
            database_url=database_url,
            service_token=SERVICE,
            operator_token=OPERATOR,
            member_token=MEMBER,
            runtime_token=RUNTIME,
            max_checkpoint_size="3MiB",
        )
        self.database = open_database(self.settings, wiring)
        self.loop = asyncio.new_event_loop()
        routes = public_routes(self.database, self.settings)
        routes += internal_routes(self.database, self.settings, Batches(routes))
        self.routes = {route.method.name: route for route in routes}
        self.skew, self._exchange = 0, None
        dialect = self.database.dialect
        # A turn may read the time through `begin_without_turn`, which must not add the skew a second time.
        unskewed = copy.copy(dialect)

        def begin_turn_later(connection, workspace_id):
            now, number = unskewed.begin_turn(connection, workspace_id)
            return now + self.skew, number

        dialect.begin_read = lambda connection: unskewed.begin_read(connection) + self.skew
        dialect.begin_without_turn = lambda connection: unskewed.begin_without_turn(connection) + self.skew
        dialect.begin_turn = begin_turn_later

    def close(self):
        self.hang_up()
        self.loop.run_until_complete(self.database.idle())
        self.loop.close()
        self.database.close()

    def reset(self):
        self.hang_up()
        self.loop.run_until_complete(self.database.idle())
        with self.database.turn() as tx:
            for table in schema.metadata.tables.values():
                if table is not schema.workspace_turns:
                    tx.connection.execute(table.delete())
        with self.database.turn() as tx:
            first_start(tx, self.settings)
        self.routes |= {route.method.name: route for route in public_routes(self.database, self.settings)}
        self.skew, self.timings, self.judge = 0, TIMINGS, Judge(TIMINGS)
        self.runtimes, self.stream_numbers = [], itertools.count(1)
        for name in ("coder", "reviewer"):
            self.agent(name)

    async def call(self, method, fields, token=MEMBER, written=None):
        route = self.routes[method]
        metadata = call_metadata(token, fields.pop("in_workspace", ""), fields.pop("on_behalf_of", ""))

        async def write(data):
            written.put_nowait(route.method.response.FromString(data))

        async def pieces():
            while (piece := await fields["pieces"].get()) is not None:
                yield route.method.request(**piece).SerializeToString()

        request = (
            pieces() if route.method.client_streaming else route.method.request(**fields).SerializeToString()
        )
        answer = await route.handle(
            request, SimpleNamespace(invocation_metadata=lambda: metadata, write=write)
        )
        return None if answer is None else route.method.response.FromString(answer)

    def __getattr__(self, method):
        if not method[0].isupper():
            raise AttributeError(method)
        return lambda as_token=MEMBER, **fields: self.loop.run_until_complete(
            self.call(method, fields, as_token)
        )

    def watch(self, method, as_token=MEMBER, **fields):
        """Yields a stream's messages. Closing the generator leaves the stream."""
        written = asyncio.Queue()
        call = self.loop.create_task(self.call(method, fields, as_token, written))
        call.add_done_callback(lambda _: written.put_nowait(None))
        try:
            while (message := self.loop.run_until_complete(written.get())) is not None:
                yield message
            call.result()
        finally:
            call.cancel()
            self.loop.run_until_complete(asyncio.wait([call]))

    # The scheduler's part

    @property
    def now(self):
        return self.database.read_now(lambda tx: tx.now)

    def sync(self, *uplinks, dispatch=False):
        """Say this, and hand the runtimes all that the store has for them by then."""
        self.loop.run_until_complete(self.database.idle())
        if not self._exchange:
            self._requests = asyncio.Queue()
            self._exchange = self.watch("Sync", SERVICE, pieces=self._requests)
        self._requests.put_nowait({"timings": self.timings, "uplinks": uplinks, "dispatch": dispatch})
        refusal = None
        for response in self._exchange:
            for downlink in response.downlinks:
                refusal = downlink.refusal if downlink.HasField("refusal") else refusal
                for runtime in self.runtimes:
                    if runtime.stream == downlink.stream:
                        runtime.receive(downlink.message)
            if response.answered:
                break
        if refusal:
            raise error_for(refusal.code, refusal.message, refusal.reason)

    def hang_up(self):
        if self._exchange:
            self._exchange.close()
            self._exchange = None

    def unsaved_changes(self):
        """The records that differ between the writer and the database, because a rule did not save them."""
        self.loop.run_until_complete(self.database.idle())
        pairs = []
        for workspace_id in list(self.database._kept):
            with self.database.turn(workspace_id) as tx:
                caches = tx._caches.items()
                pairs += [
                    (kind, record) for kind, cache in caches for record in cache.records.values() if record
                ]
        return self.database.read_now(
            lambda tx: [record for kind, record in pairs if tx[kind].get(record.id) != record]
        )

    def tick(self, sweep=False):
        response = self.Tick(SERVICE, timings=self.timings, sweep=sweep)
        ruling = self.judge.consider(response)
        if ruling.request:
            self.propose(ruling.request)
        if ruling.next_in is not None and ruling.next_in < times.micros(response.next_in):
            response.next_in.CopyFrom(times.duration(ruling.next_in))
        self.sync(dispatch=sweep)
        return response

    def propose(self, request):
        """Take a scheduler's verdicts to the store, and return how many it committed."""
        return self.Judge(SERVICE, **{field.name: value for field, value in request.ListFields()}).committed

    def sweep(self):
        """Delete all that is past its retention, and empty the trash."""
        while self.tick(sweep=True).sweep_unfinished:
            pass
        self.tick(sweep=True)

    def wait(self, seconds):
        """Let time pass as it would with a healthy scheduler, whose runtimes beat unless they are silent."""
        self.tick()
        if seconds > 20 * TICK_SECONDS:  # skip the uneventful part
            self.skew += (seconds - 5 * TICK_SECONDS) * times.SECOND
            seconds = 5 * TICK_SECONDS
        for passed in range(0, seconds, TICK_SECONDS):
            self.skew += min(TICK_SECONDS, seconds - passed) * times.SECOND
            for runtime in self.runtimes:
                if not runtime.silent:
                    runtime.beat()
            self.tick()

    # Shorthand

    def runtime(self, name="a", token=RUNTIME, **hello):
        self.runtimes.append(runtime := Runtime(self, name, token, hello))
        runtime.connect()
        return runtime

    def agent(self, name, **fields):
        agent = {"name": name, "provider": "claude", **fields}
        return self.Apply(documents=[{"agent": agent}])

    def submit(self, prompt="Do it.", agent="coder", **fields):
        task = self.SubmitTask(agent=agent, prompt=prompt, **fields).task
        self.sync()
        return task

    def file_issue(self, title="Fix it", start=False, **fields):
        issue = self.CreateIssue(issue={"title": title, **fields}, start=start).issue
        self.sync()
        return issue

    def comment(self, issue, body, as_token=MEMBER, **fields):
        response = self.CreateComment(as_token, issue=issue.id, body=body, **fields)
        self.sync()
        return response

    def run_workflow(self, nodes, issue=None, **settings):
        nodes = [{"agent": "coder", **node} for node in nodes]
        self.Apply(documents=[{"workflow": {"name": "flow", "nodes": nodes, **settings}}])
        return self.file_issue(workflow="flow", start=True, **(issue or {}))

    def task(self, task):
        return self.GetTask(task=task.id).task

    def issue(self, issue):
        return self.GetIssue(issue=issue.id).issue

    def tasks(self, **filters):
        return list(self.ListTasks(page_size=1000, **filters).tasks)[::-1]

    def steps(self, issue):
        return {step.node: step for step in self.ListSteps(issue=issue.id, page_size=1000).steps}

    def inbox(self, kind=None):
        items = self.ListInboxItems(unread_only=True).items
        return [item for item in items if kind in (None, word(item, "kind"))]

    def history(self, record):
        """The statuses that a record has had."""
        events = self.ListEvents(filter={"record_id": record.id}, page_size=1000).events
        moves = (event for event in events if word(event, "action") in ("created", "moved"))
        return [event.status.partition("_STATUS_")[2].lower() for event in moves]


class Runtime:
    def __init__(self, store, name, token, hello):
        self.token = token
        self.store, self.id, self.silent = store, f"runtime-{name}", False
        providers = [{"name": "claude", "state": "PROVIDER_STATE_READY"}]
        defaults = {"name": name, "host": f"host-{name}", "providers": providers, "capabilities": ["files"]}
        self.hello = defaults | hello | {"runtime_id": self.id}
        self.runs, self.cancels, self.owned, self.commands = [], [], [], []

    def connect(self, token=None):
        self.stream = next(self.store.stream_numbers)
        self.store.sync({"stream": self.stream, "hello": self.hello, "token": token or self.token})
        self.beat()

    def send(self, **uplink):
        self.store.sync({"stream": self.stream, "runtime_id": self.id, "epoch": self.epoch, **uplink})

    def beat(self, **fields):
        held = [
            {
                "attempt": run.attempt,
                "frozen": timedelta(seconds=run.frozen),
                "last_command": run.last_command,
            }
            for run in self.runs
        ]
        self.send(heartbeat={"held": held, **fields})

    def receive(self, message):
        match message.WhichOneof("message"):
            case "welcome":
                self.epoch = message.welcome.epoch
            case "heartbeat_ack":
                self.owned = list(message.heartbeat_ack.owned)
            case "cancel":
                self.cancels.append(message.cancel.attempt)
            case "command":
                self.commands.append(message.command)
            case "assignments":
                held = [run.attempt for run in self.runs]
                self.runs += [
                    Run(self, new) for new in message.assignments.assignments if new.attempt not in held
                ]

    @property
    def run(self):
        """The one attempt that it holds."""
        [run] = self.runs
        return run

    def run_of(self, node):
        [run] = [run for run in self.runs if run.task.node == node]
        return run

    def die(self):
        """Stay silent until it has been called offline."""
        self.silent = True
        self.store.wait(60)


class Run:
    """An attempt on a pretended runtime. It has its assignment's fields."""

    def __init__(self, runtime, assignment):
        self.runtime, self.assignment, self.frozen = runtime, assignment, 0
        self.sequence, self.started, self.last_command = 0, False, 0

    def __getattr__(self, name):
        return getattr(self.assignment, name)

    @property
    def task(self):
        return self.runtime.store.GetTask(task=self.attempt.task_id).task

    def report(self, sequence=None, **news):
        self.sequence = sequence or self.sequence + 1
        self.runtime.send(reports=[stream_pb2.Report(attempt=self.attempt, sequence=self.sequence, **news)])
        return self

    def start(self, session=None):
        self.started = True
        self.report(started={})
        session = session or self.session_id
        if session:
            self.report(session={"session_id": session, "resumed": session == self.session_id})
        return self

    def finish(self, outcome, **fields):
        if self in self.runtime.runs:
            self.runtime.runs.remove(self)
        return self.report(finished={"outcome": f"OUTCOME_{outcome.upper()}", **fields})

    def complete(self, output="Done.", **fields):
        if not self.started:
            self.start()
        return self.finish("completed", output=output, **fields)

    def fail(self, reason="agent_error", cause="unspecified", message="It broke.", **fields):
        reason, cause = f"FAILURE_REASON_{reason.upper()}", f"FAILURE_CAUSE_{cause.upper()}"
        return self.finish("failed", failure_reason=reason, failure_cause=cause, message=message, **fields)

    def upload(self, parts, /, **description):
        checkpoint = {
            "id": uuid.uuid4().hex,
            "attempt": self.attempt,
            "work": work("1" * 40) | {"runtime_id": self.runtime.id},
            "parts": [
                {"name": name, "size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
                for name, data in parts.items()
            ],
        } | description
        chunks = (data[at : at + 2**20] for data in parts.values() for at in range(0, len(data), 2**20))
        pieces = asyncio.Queue()
        for piece in [{"checkpoint": checkpoint}, *({"data": chunk} for chunk in chunks), None]:
            pieces.put_nowait(piece)
        return self.runtime.store.UploadCheckpoint(self.runtime.token, pieces=pieces).checkpoint
