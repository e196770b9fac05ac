"""Content that Git LFS holds."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from taskyard.runtime_agent.files import FilesError
from tests.repositories.person import BRANCH, by_hand, fresh_clone, published

TRACK = "git lfs track '*.bin' >&2; echo old > old.bin"


@pytest.fixture
def clone(tmp_path):
    return published(tmp_path, "media", TRACK)


@pytest.fixture
def origin(clone):
    return clone.with_suffix(".git")


@pytest.fixture
def lfs_server():
    """Speaks the batch API and the basic transfer of Git LFS, on the loopback address."""
    objects = {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self._body())
            for each in request.get("objects", []):
                if (each["oid"] in objects) == (request["operation"] == "download"):
                    each["actions"] = {request["operation"]: {"href": f"{url}/{each['oid']}"}}
                elif request["operation"] == "download":
                    each["error"] = {"code": 404, "message": "No such object"}
            self._answer(json.dumps(request).encode())

        def do_PUT(self):
            objects[self.path[1:]] = self._body()
            self._answer(b"")

        def do_GET(self):
            self._answer(objects[self.path[1:]])

        def _body(self):
            return self.rfile.read(int(self.headers["Content-Length"]))

        def _answer(self, body):
            self.send_response(200)
            self.send_header("Content-Type", "application/vnd.git-lfs+json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield url, objects
        server.shutdown()


@pytest.mark.parametrize("named", ["clone", "origin"])
def test_content_reaches_the_remote(a, clone, origin, named):
    repository = {"url": clone if named == "clone" else origin, "push": True}
    a.work("cat old.bin > new.bin; git add .; git commit -qm First; echo new >> new.bin", repository)
    fresh = fresh_clone(origin)
    assert by_hand(fresh, "cat new.bin; git checkout -q HEAD^; cat new.bin") == "old\nnew\nold"
    assert by_hand(fresh, "git show HEAD:new.bin").startswith("version https://git-lfs")


def test_content_comes_from_and_goes_to_an_lfs_server(yard, lfs_server, tmp_path, monkeypatch):
    url, objects = lfs_server
    published(tmp_path, "hosted", f"git config -f .lfsconfig lfs.url {url}; {TRACK}")
    monkeypatch.setenv("GIT_SSH_COMMAND", 'eval "git ${2#git-}" #')
    monkeypatch.setenv("GIT_SSH_VARIANT", "simple")
    repository = {"url": f"ssh://localhost{tmp_path}/hosted.git", "push": True}
    yard.machine("a").work("cat old.bin old.bin > new.bin", repository)
    assert objects[hashlib.sha256(b"old\nold\n").hexdigest()] == b"old\nold\n"


def test_content_reaches_the_users_clone(a, clone):
    a.work("echo new > new.bin", clone)
    assert by_hand(clone, f"git switch -q {BRANCH}; cat new.bin") == "new"


def test_content_reaches_the_next_runtime_and_the_next_step(yard, a, b, origin):
    first = a.start(origin)
    first.sh("echo one > one.bin; git add .; git commit -qm One; echo two > two.bin")
    second = b.start(origin, checkpoints=[first.save()])
    assert second.sh("cat old.bin one.bin two.bin; git status --porcelain") == "old\none\ntwo\n?? two.bin"
    work = second.finish().work
    assert yard.machine("c").start(origin, line="next", inputs=[work]).sh("cat two.bin") == "two"
    work.checkpoint_id = ""
    assert b.start(origin, line="next", task="next", inputs=[work]).sh("cat two.bin") == "two"


def test_content_that_the_users_clone_never_fetched_comes_from_its_origin(a, origin, tmp_path):
    by_hand(tmp_path, f"GIT_LFS_SKIP_SMUDGE=1 git clone -q {origin} lean")
    assert a.start(tmp_path / "lean").sh("cat old.bin") == "old"


def test_the_agent_can_merge_news_with_content(a, clone, origin):
    a.work("echo 1 > one", origin)
    by_hand(
        clone, "echo news > news.bin; git add .; git commit -qm News; git lfs push origin main; git push -q"
    )
    attempt = a.start(origin, task="task-2", continue_local=True)
    assert attempt.sh("git config remote.origin.url /gone; git merge -q origin/main; cat news.bin") == "news"


def test_missing_content_fails_before_the_agent_starts_and_is_named(a, origin):
    by_hand(origin, "rm -r lfs")
    with pytest.raises(FilesError, match=r"LFS content of old\.bin"):
        a.start(origin)


def test_content_that_was_lost_is_never_counted_as_published(a, clone, origin):
    attempt = a.start({"url": origin, "push": True})
    attempt.sh("echo new > new.bin; git add .; git commit -qm New; git rm -q new.bin")
    attempt.sh("rm -r $(git rev-parse --git-dir)/lfs")
    with pytest.raises(FilesError, match=r"LFS content of new\.bin"):
        attempt.finish()
    assert not by_hand(origin, f"git branch --list {BRANCH}")


def test_a_runtime_without_git_lfs_commits_none_of_its_files(a, origin, git_lfs):
    git_lfs.unlink()
    attempt = a.start(origin)
    assert "filter lfs" in attempt.told
    attempt.sh("echo new > new.bin; echo 1 > one")
    assert list(attempt.finish().work.repositories[0].unsaved_paths) == ["new.bin"]


def test_a_runtime_without_git_lfs_does_not_take_over_work_that_has_content(a, b, origin, git_lfs):
    checkpoint = a.work("echo new > new.bin", origin)
    git_lfs.unlink()
    with pytest.raises(FilesError, match="install git-lfs"):
        b.start(origin, checkpoints=[checkpoint])
