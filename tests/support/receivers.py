"""What notifications are sent to: Mailpit, and a small HTTP server. Both listen on loopback only."""

import json
import subprocess
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from tests.support.ports import reserve_address
from tests.support.waiting import PATIENCE, eventually

MAILPIT = "mailpit=1.30.1"


class Mailpit:
    """A real mail server, in a process of the lab's."""

    def __init__(self, lab):
        install = [Path(__file__).with_name("conda-env"), "mailpit", MAILPIT]
        program = Path(subprocess.check_output(install, text=True).strip(), "bin", "mailpit")
        self._smtp, self._api = reserve_address(), reserve_address()
        quiet = ["--disable-version-check", "--smtp-disable-rdns"]
        database = ["--database", lab.folder / "mailpit.db"]
        self.process = lab.spawn(
            "mailpit", [program, "--smtp", self._smtp, "--listen", self._api, *database, *quiet]
        )
        self.wait_ready()

    def wait_ready(self):
        eventually(lambda: self._get("info"))

    def url(self, to):
        """The Apprise URL for mail to this address."""
        return f"mailto://{self._smtp}?from=taskyard@example.com&to={to}"

    def mails(self, to):
        """Oldest first, each with its `Subject`, `Text` and `To`."""
        found = self._get("search", query=f"to:{to}", limit=1000)["messages"]
        return [each | self._get(f"message/{each['ID']}") for each in reversed(found)]

    def _get(self, path, **query):
        try:
            answer = httpx.get(
                f"http://{self._api}/api/v1/{path}", params=query, trust_env=False, verify=False
            )
        except httpx.TransportError as error:
            raise AssertionError("Mailpit does not answer.") from error
        return answer.raise_for_status().json()


@dataclass
class Received:
    path: str
    headers: dict[str, str]
    body: bytes
    status: int
    time: float

    @property
    def json(self):
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """Records each request, and answers with `status` and `answer_headers` once `answering` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}/hook"
        self.requests, self.status, self.answer_headers = [], 200, {}
        self.answering = threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A sender that was killed cannot be answered, which is no fault of the test's."""

    @property
    def accepted(self):
        return [request for request in self.requests if request.status == 200]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, status = self.server, self.server.status
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        server.requests.append(Received(self.path, headers, body, status, time.time()))
        server.answering.wait(PATIENCE)
        self.send_response(status)
        for name, value in {"content-length": "0", **server.answer_headers}.items():
            self.send_header(name, value)
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass
