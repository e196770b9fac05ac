"""The work that is handed in while faults strike, and the record of what was accepted."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from taskyard.core.errors import FailedPrecondition, NotFound, ResourceExhausted
from taskyard.v1 import chat_pb2, comment_pb2, issue_pb2, runtime_pb2, task_pb2, workflow_pb2
from tests.chaos.rig import LONGEST_OUTAGE, RUNTIMES, SLOTS
from tests.support.manual import ROOT
from tests.support.waiting import eventually

AGENT = "worker"
LOG_LINES = ["line 1", "line 2", "line 3"]
DIAMOND = {"top": [], "left": ["top"], "right": ["top"], "bottom": ["left", "right"]}
_MESSAGES_PER_CHAT = 8

# An attempt leaves a mark in its files unless it is told not to, and answers with that mark's name.
_SCRIPT = f"""
    note("found", [path.name for path in Path().glob("*.mark")])
    session()
    if "<no files>" not in prompt:
        write(f"{{task_id}}-{{attempt}}.mark", "here")
        note("marked")
    for line in {LOG_LINES}:
        say(line)
    if "<until calm>" in prompt:
        gate("calm")
    if "<seconds " in prompt:
        time.sleep(float(prompt.rpartition("<seconds ")[2].partition(">")[0]))
    if "<fail>" in prompt:
        fail()
    result(f"{{task_id}}-{{attempt}}.mark")
"""


def mark_of(task_id, attempt):
    return f"{task_id}-{attempt}.mark"


@retry(
    retry=retry_if_exception_type(ResourceExhausted),
    stop=stop_after_delay(LONGEST_OUTAGE),
    wait=wait_fixed(0.5),
    reraise=True,
)
def _insist(method, request):
    """The SDK waits out an outage, but leaves a full disk to its caller."""
    request.request_id = request.request_id or uuid.uuid4().hex
    return method(request)


class Workload:
    def __init__(self, workspace):
        self.workspace = workspace
        self.client = workspace.cluster.client(
            workspace.token, timeout=LONGEST_OUTAGE, retry_for=LONGEST_OUTAGE
        )
        # These paths count only on a runtime that confines every task.
        paths = {"read": [str(ROOT / "tests/support")], "write": [str(workspace.folder / "scripts")]}
        self.script = workspace.agent(AGENT, _SCRIPT, max_concurrent=SLOTS * len(RUNTIMES), sandbox=paths)
        self.project = workspace.repository()
        nodes = [{"id": name, "agent": AGENT, "needs": needs} for name, needs in DIAMOND.items()]
        workflow = {"name": "diamond", "nodes": nodes, "max_parallel": 2}
        self.client.workflows.CreateWorkflow(workflow_pb2.CreateWorkflowRequest(workflow=workflow))
        self.chats = []
        # What was accepted.
        self.tasks, self.cancellations, self.messages, self.issues = [], [], [], []

    def start_lasting_tasks(self):
        """Give each runtime tasks that run until the faults are over, so that the first ones find victims."""
        # A store fills its own runtimes first, so the others are paused to give each one its share.
        for name in RUNTIMES:
            self._pause(set(RUNTIMES) - {name})
            for number in range(2):
                task = self._submit(f"<lasting {number} on {name}> <until calm>")
                eventually(lambda task=task: self.workspace.task(task.id).attempts)
        self._pause(set())
        return list(self.tasks)

    def _pause(self, paused):
        """Pause just these runtimes."""
        for name in RUNTIMES:
            runtime = {"name": name, "paused": name in paused}
            request = runtime_pb2.UpdateRuntimeRequest(runtime=runtime, update_mask={"paths": ["paused"]})
            self.client.runtimes.UpdateRuntime(request)

    def plan(self, chance, task_count, share_without_files=0):
        """Jobs that make at least so many tasks. Messages are not counted, since several may share one."""
        jobs, tasks = [], 0
        kinds = {self._submit: 80, self._fail: 2, self._cancel: 4, self._chat: 8, self._workflow: 6}
        while tasks < task_count:
            if chance.random() < share_without_files:
                jobs.append((self._submit, f"<job {len(jobs)}> <no files>"))
                tasks += 1
                continue
            [kind] = chance.choices(list(kinds), list(kinds.values()))
            seconds = chance.uniform(0.5, 6) if chance.random() < 0.15 or kind == self._cancel else 0
            jobs.append((kind, f"<job {len(jobs)}> <seconds {seconds:.1f}>"))
            tasks += {self._chat: 0, self._workflow: len(DIAMOND)}.get(kind, 1)
        for number in range(1 + sum(kind == self._chat for kind, _ in jobs) // _MESSAGES_PER_CHAT):
            request = chat_pb2.CreateChatRequest(chat={"name": f"chat-{number}", "agent": AGENT})
            self.chats.append(self.client.chats.CreateChat(request).chat.id)
        return jobs

    def hand_in(self, jobs, seconds):
        """Spread the jobs evenly over that time. A call is repeated until it is answered."""
        start, under_way = time.monotonic(), []
        with ThreadPoolExecutor(max_workers=8) as pool:
            for number, (kind, text) in enumerate(jobs):
                time.sleep(max(0, start + seconds * number / len(jobs) - time.monotonic()))
                under_way.append(pool.submit(kind, text))
        for future in under_way:
            future.result()

    def _submit(self, text):
        task = _insist(
            self.client.tasks.SubmitTask, task_pb2.SubmitTaskRequest(agent=AGENT, prompt=text)
        ).task
        self.tasks.append(task)
        return task

    def _fail(self, text):
        self._submit(f"{text} <fail>")

    def _cancel(self, text):
        task = self._submit(text)
        time.sleep(1)
        with suppress(FailedPrecondition, NotFound):  # it has finished; or it is lost, which a checker tells
            self.cancellations.append(
                _insist(self.client.tasks.CancelTask, task_pb2.CancelTaskRequest(task=task.id)).task
            )

    def _chat(self, text):
        chat = self.chats[len(self.messages) // _MESSAGES_PER_CHAT]
        request = comment_pb2.CreateCommentRequest(chat=chat, body=text)
        self.messages.append(_insist(self.client.comments.CreateComment, request).comment)

    def _workflow(self, text):
        issue = {"title": text, "workflow": "diamond", "max_retries": 20}
        request = issue_pb2.CreateIssueRequest(issue=issue, start=True)
        request.issue.repositories.add(url=str(self.project))
        self.issues.append(_insist(self.client.issues.CreateIssue, request).issue)
