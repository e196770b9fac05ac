"""Which tasks are granted a secret that is limited to some repositories."""

import pytest

from taskyard.runtime_agent.machine.secrets import Secrets
from taskyard.v1.runtime_stream_pb2 import Assignment

WEB = "https://git.example.com/acme/web"
ALLOWED = ["TOKEN@https://git.example.com/acme/*", "TOKEN@https://*.example.org/site", "TOKEN@/srv/my api"]


@pytest.mark.parametrize(
    ("urls", "is_granted"),
    [
        ([WEB], True),
        (["https://me:pass@git.example.com/acme/web.git/", "/srv/my api"], True),
        (["https://www.example.org/site"], True),
        ([], False),
        ([WEB, "https://git.example.com/other/web"], False),
        ([f"{WEB}/../../other/web"], False),
        (["https://git.example.com/acme/..%2Fother%2Fweb"], False),
        (["https://other.test/.example.org/site"], False),
        (["https://other.test#@git.example.com/acme/web"], False),
    ],
)
def test_every_repository_of_the_task_must_match(monkeypatch, urls, is_granted):
    monkeypatch.setenv("TOKEN", "value")
    files = {"repositories": [{"url": url} for url in urls]}
    assignment = Assignment(agent={"secrets": ["TOKEN"]}, files=files)

    assert Secrets(ALLOWED).granted(assignment) == ({"TOKEN": "value"} if is_granted else {})
    assert Secrets([*ALLOWED, "TOKEN"]).granted(assignment) == {"TOKEN": "value"}
