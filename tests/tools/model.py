"""A stand-in for a model's API, on loopback. A test plans its replies and reads what it was asked."""

import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.tools import dialects

MODEL = "stub-model"
_SHELL_TOOLS = ("bash", "exec_command", "shell_command", "run_shell_command", "shell", "terminal", "exec")


@dataclass
class Say:
    text: str


@dataclass
class Shell:
    """Call the coding tool's own shell tool."""

    command: str


@dataclass
class Call:
    """Call the offered tool whose name ends like this."""

    name: str
    arguments: dict


class Hang:
    """Never answer."""


@dataclass
class Request:
    model: str
    turns: list
    body: str = field(repr=False)
    headers: str = field(repr=False)

    def heard(self, role, text):
        return any(text in said for by, said in self.turns if by == role)


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []  # those that offer tools; the others only ask for titles and the like
        self.status = 200  # anything else fails every request
        self.complaint = "stub error"  # how the message of such a failure begins
        self.asked_for_mcp_tools = False  # at /mcp, it is also an MCP server
        self.steps = deque()
        self.hanging = threading.Event()
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def plan(self, *steps):
        self.hanging.clear()
        self.steps = deque(steps)

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def reply(self, tools):
        step = self.steps.popleft() if self.steps else Say("The plan has no more replies.")
        if callable(step):  # It makes the step from the request that it answers.
            step = step(self.requests[-1])
        if isinstance(step, Call):
            offered = next((name for name in tools if name.lower().endswith(step.name)), step.name)
            return dialects.Reply(tool=offered, args=step.arguments)
        if isinstance(step, Hang):
            self.hanging.set()
            self.closed.wait()
            raise ConnectionAbortedError
        return _shell_call(tools, step.command) if isinstance(step, Shell) else dialects.Reply(step.text)


def _shell_call(tools, command):
    name = next(name for wanted in _SHELL_TOOLS for name in tools if name.lower() == wanted)
    properties = tools[name].get("properties", {})
    key = "cmd" if "cmd" in properties else "command"
    args = dict.fromkeys(tools[name].get("required", []), "Run a command")
    args[key] = ["sh", "-c", command] if properties[key].get("type") == "array" else command
    return dialects.Reply(tool=name, args=args)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if self.path.partition("?")[0].endswith("/models"):
            self.send(200, json.dumps({"object": "list", "data": [{"id": MODEL, "object": "model"}]}))
        else:
            self.send(405 if self.path == "/mcp" else 404, "{}")

    def do_POST(self):
        path = self.path.partition("?")[0]
        text = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if path == "/mcp":
            return self.serve_mcp(json.loads(text))
        dialect = next((each for suffix, each in dialects.DIALECTS.items() if path.endswith(suffix)), None)
        if dialect is None:
            return self.send(404, "{}")
        body = json.loads(text)
        model = body.get("model") or path.rpartition("/")[2].partition(":")[0]
        if tools := dialects.read_tools(body):
            self.server.requests.append(Request(model, dialects.read_turns(body), text, str(self.headers)))
        if (status := self.server.status) != 200:
            error = json.dumps(dialects.error_body(dialect, status))
            return self.send(status, error.replace("stub error", self.server.complaint))
        whole, events = dialect(self.server.reply(tools) if tools else dialects.Reply("OK"), model)
        if body.get("stream") or path.endswith(":streamGenerateContent"):
            return self.send(200, "".join(dialects.server_sent_events(dialect, events)), "text/event-stream")
        return self.send(200, json.dumps(whole))

    def serve_mcp(self, request):
        if "id" not in request:
            return self.send(202, "")
        reply = {"error": {"code": -32601, "message": "Unknown method"}}
        if request["method"] == "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "remote", "version": "1"}}
            reply = {"result": about | {"protocolVersion": request["params"]["protocolVersion"]}}
        elif request["method"] == "tools/list":
            self.server.asked_for_mcp_tools = True
            reply = {"result": {"tools": []}}
        return self.send(200, json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}))

    def send(self, status, text, content_type="application/json"):
        data = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def handle(self):
        with suppress(ConnectionError):  # tests kill tools on purpose
            super().handle()

    def log_message(self, *_):
        pass
