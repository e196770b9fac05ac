"""Codex's app server, which unlike `codex exec` takes messages during a turn. It speaks JSON-RPC."""

from importlib.metadata import version

from taskyard.runtime_agent.providers import failures
from taskyard.runtime_agent.providers.base import Answer
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.dialogue import Dialogue
from taskyard.runtime_agent.providers.tools.codex_items import CallKind, ItemReader
from taskyard.v1.task_pb2 import FAILURE_CAUSE_NO_RESULT

_CALL_KINDS = {
    "commandExecution": CallKind("command_execution", "command", "aggregatedOutput"),
    "fileChange": CallKind("file_change", "changes", "status"),
    "mcpToolCall": CallKind("mcp_tool_call", "arguments", "result"),
    "webSearch": CallKind("web_search", "query", "status"),
}
_METHOD_NOT_FOUND = -32601
# The IDs of our requests. A request that steers has its message's ID.
_INITIALIZE, _OPEN_THREAD, _START_TURN = "initialize", "thread", "turn"


class CodexDialogue(ItemReader, Dialogue):
    """Opens or resumes a thread, and runs one turn in it."""

    call_kinds = _CALL_KINDS
    _turn_id = ""

    def begin(self, prompt: str) -> None:
        """Introduce ourselves. Each reply then leads to the next request."""
        self._request(
            _INITIALIZE, "initialize", clientInfo={"name": "taskyard", "version": version("taskyard")}
        )

    def steer(self, message_id: str, text: str) -> None:
        """Add input to the turn. Codex refuses it if the turn has just ended."""
        turn = {"threadId": self.out.session_id, "expectedTurnId": self._turn_id}
        self._request(message_id, "turn/steer", input=_input(text), **turn)

    def event(self, event: Data) -> None:
        """Take in a reply, a request or a notification."""
        if not event["method"]:
            self._reply(event["id"].text, event["result"], event["error"])
        elif event["id"].value is not None:  # Nobody is there to answer a question or to approve anything.
            self.send(
                id=event["id"].identifier, error={"code": _METHOD_NOT_FOUND, "message": "Not supported."}
            )
        elif event["params"]["threadId"].text in ("", self.out.session_id):  # A subagent has its own thread.
            self._notification(event["method"].text, event["params"])

    def _request(self, request_id: str, method: str, **params: object) -> None:
        self.send(id=request_id, method=method, params=params)

    def _reply(self, request_id: str, result: Data, error: Data) -> None:
        if error:
            if request_id in (_INITIALIZE, _OPEN_THREAD, _START_TURN):
                self.out.result, self.done = failures.failure(error["message"].text), True
        elif request_id == _INITIALIZE:
            self.send(method="initialized")
            self._open_thread()
        elif request_id == _OPEN_THREAD:
            self.out.session(result["thread"]["id"].text)
            self._request(
                _START_TURN, "turn/start", threadId=self.out.session_id, input=_input(self.job.prompt)
            )
        else:
            self.note_accepted(request_id)

    def _open_thread(self) -> None:
        job = self.job
        settings = {"approvalPolicy": "never", "sandbox": "danger-full-access"}
        settings |= {"model": job.agent.model} if job.agent.model else {}
        if job.session_id:  # Without `excludeTurns`, the reply would hold the whole conversation.
            thread = {"threadId": job.session_id, "cwd": str(job.cwd), "excludeTurns": True}
            self._request(_OPEN_THREAD, "thread/resume", **thread, **settings)
        else:
            # A new thread works where Codex was started. If the request named that folder, Codex would add it
            # to the trusted projects in the user's own settings.
            self._request(_OPEN_THREAD, "thread/start", **settings)

    def _notification(self, method: str, params: Data) -> None:
        item = params["item"]
        match method, item["type"].text:
            case "turn/started", _:
                self._turn_id = params["turn"]["id"].text
                self.under_way.set()
            case "item/started" | "item/completed", kind if kind in _CALL_KINDS:
                self.log_call(item, finished=method == "item/completed")
            case "item/completed", "userMessage":
                self.note_echo(item["content"].shown)
            case "item/completed", "agentMessage":
                self.log_message(item)
            case "item/completed", "reasoning":
                self.out.thinking("".join(f"{part.text}\n" for part in item["summary"]))
            case "warning" | "error", _:
                self.out.stderr(params["message"].text or _described(params["error"]))
            case "turn/completed", _:
                self._turn_ended(params["turn"])

    def _turn_ended(self, turn: Data) -> None:
        self.done = True
        if (status := turn["status"].text) == "completed":
            self.out.result = Answer(self.answer)
        elif turn["error"]:
            self.out.result = failures.failure(_described(turn["error"]))
        else:
            self.out.result = failures.failure(f"The turn ended as {status}.", FAILURE_CAUSE_NO_RESULT)


def _input(text: str) -> list[dict[str, str]]:
    return [{"type": "text", "text": text}]


def _described(error: Data) -> str:
    return ": ".join(filter(None, (error["message"].text, error["additionalDetails"].text)))
