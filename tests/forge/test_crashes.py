"""The whole story again, while connectors die at the worst moments and the forge restarts."""

import itertools
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.forge.story import story
from tests.forge.team import CODER, Team


class Trap(ThreadingHTTPServer):
    """Passes requests on to Gitea. Once Gitea has made a change, it kills the connector that asked for it.

    Edits are many and alike, so only the first edit of each thing is fatal.
    """

    def __init__(self, gitea):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.gitea, self.connectors, self.fatal = gitea, {}, []
        self.http = httpx.Client(base_url=gitea.url, trust_env=False, timeout=60)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def handle_error(self, request, client_address):
        """A connector that was killed, or a Gitea that is down, breaks the connection."""


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        trap, body = self.server, self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {"authorization": f"token {trap.gitea.tokens['bot']}", "content-type": "application/json"}
        answer = trap.http.request(self.command, self.path, content=body, headers=headers)
        change = f"{self.command} {self.path}"
        is_new = self.command == "POST" or (self.command == "PATCH" and change not in trap.fatal)
        if answer.is_success and is_new:
            trap.fatal.append(change)
            trap.connectors[self.headers["authorization"].split()[1]].restart(wait=False)
            return
        self.send_response(answer.status_code)
        if "link" in answer.headers:
            self.send_header("link", answer.headers["link"])
        self.end_headers()
        self.wfile.write(answer.content)

    do_GET = do_POST = do_PATCH = do_DELETE = relay

    def log_message(self, *_):
        pass


def test_there_is_one_of_everything_though_each_change_kills_its_connector(workspace, gitea):
    team, script, trap = Team(workspace, gitea), workspace.agent("coder", CODER), Trap(gitea)
    team.record["api_url"] = f"http://{trap.address}/api/v1"
    team.set_up()
    team.runtime()
    for name in ("one", "two"):  # Each has its name as its token, by which the trap knows it.
        settings = {"env": {"FORGE_TOKEN": name}, "connector_host": trap.address, "connector_lease": "2s"}
        trap.connectors[name] = team.connector(name, **settings)
    steps = itertools.count(1)

    with trap, closing(trap.http):
        try:
            story(team, script, step=lambda: next(steps) == 4 and gitea.restart())
        finally:
            trap.shutdown()

    ends = [change.rpartition("/")[2] for change in trap.fatal if change.startswith("POST")]
    assert sorted(ends) == ["comments"] * 3 + ["merge", "pulls"] + ["reviews"] * 2
