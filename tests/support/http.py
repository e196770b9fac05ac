"""Calling a gateway, and reading its server-sent events."""

import json
from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from tests.support.waiting import PATIENCE


class Http(httpx.Client):
    def __init__(self, url, token=""):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False, verify=False)

    def rpc(self, method, request=None, **options):
        """`method` reads like `IssueService/GetIssue`."""
        return self.post(f"/taskyard.v1.{method}", json=request or {}, **options)

    @contextmanager
    def events(self, path, **options):
        with self.stream("GET", path, **options) as response:
            assert response.status_code == 200, response.read()
            assert response.headers["content-type"].startswith("text/event-stream")
            yield read_events(response.iter_lines())


@dataclass
class Event:
    name: str
    id: str
    data: dict


def read_events(lines):
    fields = {}
    for line in lines:
        if line.strip():
            name, _, value = line.rstrip("\n").partition(": ")
            fields[name] = value
            continue
        if "data" in fields:
            yield Event(fields.get("event", ""), fields.get("id", ""), json.loads(fields["data"]))
        fields = {}


def refusal(response):
    return response.status_code, response.json()["reason"]
