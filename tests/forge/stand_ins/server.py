"""What both stand-ins share: routes, tokens, pages, conditional requests and a count of requests."""

import hashlib
import itertools
import json
import re
import threading
import traceback
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.forge.stand_ins.project import Project

ACCOUNTS = ("owner", "bot", "alice", "bob", "mallory")
PAGE = 5  # So few that every longer list is paged.


@dataclass
class Reply(Exception):
    """An answer other than a plain 200. A route may return or raise it."""

    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


def refusal(status, message, **headers):
    return Reply(status, {"message": message}, headers)


class Routes(list):
    """A decorator that collects routes such as `GET /issues/{number}`."""

    def __call__(self, route, *parameters):
        method, template = route.split()
        pattern = re.compile(
            re.sub(
                r"{(\w+)}", lambda name: f"(?P<{name[1]}>{'.+' if name[1] == 'path' else '[^/]+'})", template
            )
        )

        def add(function):
            self.append(
                SimpleNamespace(
                    method=method,
                    template=template,
                    pattern=pattern,
                    parameters=parameters,
                    function=function,
                )
            )
            return function

        return add

    def find(self, request):
        for route in self:
            if route.method == request.method and (found := route.pattern.fullmatch(request.path)):
                request.at = {name: unquote(value) for name, value in found.groupdict().items()}
                return route
        raise AssertionError(f"no route for {request.method} {request.path}")


class StandIn:
    """A subclass has `type`, `prefix` and `respond`. The lab fails at its end if `violations` has any."""

    def __init__(self, lab):
        self.tokens = {name: f"token-of-{name}" for name in ACCOUNTS}
        self.projects, self.violations = [], []
        self.answers = Counter()  # How often each status was sent.
        self.requests = Counter()  # How often each route was called.
        self.next_id = itertools.count(1000).__next__
        self._time, self._lock = datetime.now(UTC), threading.Lock()
        server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        server.stand_in = self
        self.address = f"127.0.0.1:{server.server_port}"
        self.url = f"http://{self.address}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        for step in (self.check, server.server_close, server.shutdown):
            lab._cleanup.callback(step)

    def check(self):
        found, self.violations = self.violations, []
        assert not found, "\n".join(found)

    def record(self, name="hub"):
        return {"name": name, "type": self.type, "url": self.url, "token_secret": "FORGE_TOKEN"}

    @property
    def secrets(self):
        return {"FORGE_TOKEN": self.tokens["bot"]}

    def project(self, files=None):
        self.projects.append(project := Project(self, f"team/shop-{len(self.projects) + 1}"))
        if files:
            project.commit("main", files)
        return project

    def now(self):
        """The time, which is never the same twice, even in milliseconds."""
        self._time = max(datetime.now(UTC), self._time + timedelta(milliseconds=1))
        return self._time

    def find_project(self, name):
        """The project with this ID, path or former path."""
        for project in self.projects:
            if name in (str(project.id), project.path, *project.former_paths) and not project.is_deleted:
                return project
        raise refusal(404, "Not Found")

    def owner_of(self, token):
        for name, own in self.tokens.items():
            if token == own:
                return name
        raise refusal(401, "Bad credentials")

    def page(self, request, items):
        """One page of a list. The link to the next is added to the reply."""
        number = int(request.query.get("page", 1))
        if len(items) > number * PAGE:
            following = (
                f"{self.url}{self.prefix}{request.path}?{urlencode(request.query | {'page': number + 1})}"
            )
            request.reply_headers["link"] = f'<{following}>; rel="next"'
        request.total = len(items)
        return items[(number - 1) * PAGE : number * PAGE]

    def call(self, route, request):
        """A route's reply. Whatever it looks up with `[]` and does not find is a 404."""
        self.requests[f"{route.method} {route.template}"] += 1
        try:
            reply = route.function(self, request)
        except Reply as raised:
            reply = raised
        except KeyError:
            reply = refusal(404, "Not Found")
        return reply if isinstance(reply, Reply) else Reply(200, reply)

    def serve(self, request):
        with self._lock:
            try:
                reply = self.respond(request)
            except Reply as raised:
                reply = raised
            except Exception:
                self.violations.append(traceback.format_exc())
                reply = refusal(500, self.violations[-1].splitlines()[-1])
            text = reply.body if isinstance(reply.body, str) else json.dumps(reply.body)
            content, headers = (
                b"" if reply.body is None else text.encode(),
                request.reply_headers | reply.headers,
            )
            if (request.method, reply.status) == ("GET", 200):
                # As on GitHub, an ETag holds only for the token that it was given to.
                digest = hashlib.sha1(f"{request.token}{request.total}{text}".encode()).hexdigest()
                headers["etag"] = f'W/"{digest}"'
                if request.headers.get("if-none-match") == headers["etag"]:
                    reply, content = Reply(304), b""
            self.answers[reply.status] += 1
            return reply.status, headers | self.allowance_headers(), content

    def allowance_headers(self):
        return {}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        url, stand_in = urlsplit(self.path), self.server.stand_in
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = SimpleNamespace(
            method=self.command,
            path=url.path.removeprefix(stand_in.prefix),
            query=dict(parse_qsl(url.query)),
            body=json.loads(sent) if sent else None,
            headers=self.headers,
            token=self.headers.get("authorization", "").removeprefix("Bearer "),
            reply_headers={},
            total=None,
        )
        status, headers, content = stand_in.serve(request)
        self.send_response(status)
        for name, value in (headers | {"content-length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass
