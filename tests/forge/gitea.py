"""A real Gitea on loopback, and what people and CI do on it."""

import base64
import itertools
import os
import secrets
import subprocess
from pathlib import Path

import httpx

from tests.support.ports import reserve_port
from tests.support.waiting import PATIENCE, eventually

# The bot, two people with write access, and one without. `owner` owns the organisation `team`.
ACCOUNTS = ("owner", "bot", "alice", "bob", "mallory")

_SETTINGS = """
RUN_USER = {user}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = {folder}
[server]
HTTP_ADDR = {host}
HTTP_PORT = {port}
ROOT_URL = http://{host}:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
GRACEFUL_HAMMER_TIME = 5s
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = 5
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""
_VERDICTS = {"approve": "APPROVED", "request_changes": "REQUEST_CHANGES", "comment": "COMMENT"}


def install():
    """Fetch Gitea from conda-forge, once, and return its program."""
    command = [Path(__file__).parents[1] / "support" / "conda-env", "forge", "gitea=1.25.5"]
    return Path(subprocess.check_output(command, text=True).strip(), "bin", "gitea")


class Gitea:
    """Its pages hold five items, so that every longer list is paged."""

    type = "gitea"

    def __init__(self, lab, program=None, host="127.0.0.1"):
        program = Path(program or os.environ.get("TASKYARD_TEST_GITEA") or install()).resolve()
        port = reserve_port()
        self.address = f"{host}:{port}"
        self.url = f"http://{self.address}"
        folder = lab.folder / "gitea"
        folder.mkdir()
        user = folder.owner()
        settings = folder / "app.ini"
        settings.write_text(_SETTINGS.format(user=user, folder=folder, host=host, port=port))
        env = {"PATH": f"{program.parent}:/usr/bin:/bin", "USER": user}
        command, password = [program, "--config", settings], secrets.token_hex(8)
        first = ["--username", "owner", "--password", password, "--email", "owner@example.invalid", "--admin"]
        for words in (["migrate"], ["admin", "user", "create", *first]):
            subprocess.run([*command, *words], env=lab.env | env, check=True, stdout=subprocess.DEVNULL)
        self.process = lab.spawn("gitea", [*command, "web"], env=env)
        self._http = httpx.Client(base_url=f"{self.url}/api/v1", timeout=PATIENCE, trust_env=False)
        lab._cleanup.callback(self._http.close)
        self._numbers = itertools.count(1)
        self.wait_ready()
        self.tokens = {}
        for name in ACCOUNTS:
            if name != "owner":
                account = {"username": name, "password": password, "email": f"{name}@example.invalid"}
                self.call("owner", "POST", "/admin/users", **account, must_change_password=False)
            scopes = ["write:repository", "write:issue", "read:user"] if name == "bot" else ["all"]
            request = {"name": "tests", "scopes": scopes}
            made = self._http.post(f"/users/{name}/tokens", json=request, auth=(name, password))
            self.tokens[name] = made.raise_for_status().json()["sha1"]
        self.call("owner", "POST", "/orgs", username="team")

    def wait_ready(self):
        def answers():
            assert self.process.running, self.process.output + self.process.log
            try:
                return self._http.get("/version").is_success
            except httpx.TransportError:
                return False

        eventually(answers)

    def restart(self):
        self.process.restart()
        self.wait_ready()

    def record(self, name="hub"):
        """The fields of its Forge record. The connector needs `secrets` too."""
        return {"name": name, "type": self.type, "url": self.url, "token_secret": "FORGE_TOKEN"}

    @property
    def secrets(self):
        return {"FORGE_TOKEN": self.tokens["bot"]}

    def call(self, who, method, path, **body):
        headers = {"authorization": f"token {self.tokens[who]}"}
        response = self._http.request(method, path, headers=headers, json=body or None)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def every(self, path):
        pages = (self.call("owner", "GET", f"{path}page={number}") for number in itertools.count(1))
        return [item for page in itertools.takewhile(bool, pages) for item in page]

    def project(self, files=None):
        """A new public repository with a first commit on `main`."""
        name = f"shop-{next(self._numbers)}"
        self.call("owner", "POST", "/orgs/team/repos", name=name, auto_init=True, default_branch="main")
        project = Project(self, f"team/{name}")
        for writer in ("bot", "alice", "bob"):
            project.grant(writer, "write")
        if files:
            project.commit("main", files)
        return project


class Project:
    """One repository. A stand-in for another forge has the methods down to `delete`, for the contract."""

    def __init__(self, gitea, path):
        self.forge, self.path, self.url = gitea, path, f"{gitea.url}/{path}.git"
        self._labels = {}

    def call(self, who, method, path="", **body):
        return self.forge.call(who, method, f"/repos/{self.path}{path}", **body)

    def grant(self, who, access):
        """`access` is `read` or `write`."""
        self.call("owner", "PUT", f"/collaborators/{who}", permission=access)

    def file_ticket(self, title="Fix the cart", body="It is empty.", by="alice"):
        return str(self.call(by, "POST", "/issues", title=title, body=body)["number"])

    def edit_ticket(self, key, by="alice", **fields):
        """`fields` are `title`, `body`, or `state` as `open` or `closed`."""
        self.call(by, "PATCH", f"/issues/{key}", **fields)

    def label(self, key, label="agent", by="alice"):
        if label not in self._labels:
            self._labels[label] = self.call("owner", "POST", "/labels", name=label, color="#00aa00")["id"]
        self.call(by, "POST", f"/issues/{key}/labels", labels=[self._labels[label]])

    def unlabel(self, key, label="agent", by="alice"):
        self.call(by, "DELETE", f"/issues/{key}/labels/{self._labels[label]}")

    def comment(self, key, body, by="alice"):
        return self.call(by, "POST", f"/issues/{key}/comments", body=body)["id"]

    def comment_on_pull(self, number, body, by="alice"):
        self.comment(number, body, by)

    def commit(self, branch, files, message="Change some files", by="alice"):
        """Commit to a branch, which starts from `main` if it is new, and return the commit."""
        exists = branch in [each["name"] for each in self.forge.every(f"/repos/{self.path}/branches?")]
        start = branch if exists else "main"
        tree = self.call(by, "GET", f"/git/trees/{self.tip(start)}?recursive=true")["tree"]
        known = {entry["path"]: entry["sha"] for entry in tree}
        changes = [
            {"path": path, "content": base64.b64encode(text.encode()).decode()}
            | ({"operation": "update", "sha": known[path]} if path in known else {"operation": "create"})
            for path, text in files.items()
        ]
        where = {"branch": start} | ({} if exists else {"new_branch": branch})
        return self.call(by, "POST", "/contents", files=changes, message=message, **where)["commit"]["sha"]

    def set_check(self, commit, state, name="tests", log=""):
        """`state` is `pending`, `success` or `failure`. A commit status has no log but its description."""
        self.call("owner", "POST", f"/statuses/{commit}", state=state, context=name, description=log)

    def review(self, number, verdict, body="", lines=(), by="alice", commit=""):
        """`verdict` is `approve`, `request_changes` or `comment`; `lines` are (path, line, text)."""
        comments = [{"path": path, "new_position": line, "body": text} for path, line, text in lines]
        review = {"event": _VERDICTS[verdict], "body": body, "comments": comments, "commit_id": commit}
        self.call(by, "POST", f"/pulls/{number}/reviews", **review)

    def protect(self, approvals):
        self.call("owner", "POST", "/branch_protections", rule_name="main", required_approvals=approvals)

    def rename(self, name):
        self.call("owner", "PATCH", name=name)
        self.path = f"team/{name}"
        self.url = f"{self.forge.url}/{self.path}.git"

    def delete(self):
        self.call("owner", "DELETE")

    def tip(self, branch):
        return self.call("owner", "GET", f"/git/refs/heads/{branch}")[0]["object"]["sha"]

    def read(self, path, revision="main"):
        return base64.b64decode(
            self.call("owner", "GET", f"/contents/{path}?ref={revision}")["content"]
        ).decode()

    def ticket(self, key):
        return self.call("owner", "GET", f"/issues/{key}")

    def pulls(self):
        return sorted(
            self.forge.every(f"/repos/{self.path}/pulls?state=all&"), key=lambda pull: pull["number"]
        )

    def said_by_bot(self, key):
        """The bot's comments on a ticket or a pull request."""
        comments = self.call("owner", "GET", f"/issues/{key}/comments")
        return [each["body"] for each in comments if each["user"]["login"] == "bot"]

    def replies(self, number):
        """The bot's comments on lines, as (path, line, text)."""
        return [
            (each["path"], each["position"], each["body"])
            for review in self.forge.every(f"/repos/{self.path}/pulls/{number}/reviews?")
            if review["user"]["login"] == "bot"
            for each in self.call("owner", "GET", f"/pulls/{number}/reviews/{review['id']}/comments")
        ]
