"""A forge's webhook with what GitHub and GitLab send. GitHub's bodies are its own published samples."""

import hmac
import json
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook

from taskyard.gateway.api.forges import _repository_path
from taskyard.v1 import forge_pb2
from tests.forge.stand_ins.github_description import octokit

EVENTS = ("issues", "issue_comment", "pull_request", "pull_request_review", "check_run", "status", "ping")
# GitLab's deliveries have a `repository` too, but without its path.
GITLAB = json.dumps({"repository": {"name": "shop"}, "project": {"path_with_namespace": "team/web/shop"}})


@pytest.fixture(scope="module")
def samples():
    events = json.loads((octokit() / "webhooks-examples/api.github.com/index.json").read_bytes())
    return {event["name"]: event["examples"] for event in events}


def test_the_repository_of_each_delivery_is_found(samples):
    for sample in (sample for event in EVENTS for sample in samples[event]):
        page = sample.get("repository", {}).get("html_url", "///")
        assert _repository_path(json.dumps(sample).encode()) == page.split("/", 3)[3]
    assert _repository_path(GITLAB.encode()) == "team/web/shop"


def test_each_forge_proves_the_key_in_its_own_way(workspace, http, samples):
    forges = workspace.admin.forges
    record = {
        "name": "hub",
        "type": "github",
        "url": "https://git.example.invalid",
        "token_secret": "FORGE_TOKEN",
    }
    forges.CreateForge(forge_pb2.CreateForgeRequest(forge=record))
    made = forges.SetForgeWebhook(forge_pb2.SetForgeWebhookRequest(forge="hub"))
    url, key = f"{workspace.cluster.gateway.url}/hooks/forges/{made.forge.id}", made.signing_key

    def status(body, headers):
        return http.post(url, content=body, headers=headers).status_code

    def as_github(body):
        return {"x-hub-signature-256": f"sha256={hmac.digest(key.encode(), body.encode(), 'sha256').hex()}"}

    def as_gitlab(body, minutes_ago=0):
        time = datetime.now(UTC) - timedelta(minutes=minutes_ago)
        signature = Webhook(key).sign("1", time, body)
        return {
            "webhook-id": "1",
            "webhook-timestamp": str(int(time.timestamp())),
            "webhook-signature": signature,
        }

    for body in (json.dumps(samples[event][0]) for event in EVENTS):
        assert status(body, as_github(body)) == 202
    assert status(GITLAB, as_gitlab(GITLAB)) == status(GITLAB, {"x-gitlab-token": key}) == 202
    for wrong in (as_github("{}"), as_gitlab("{}"), as_gitlab(GITLAB, 10), {"x-gitlab-token": "wrong"}):
        assert status(GITLAB, wrong) == 401
