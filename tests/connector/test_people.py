"""Messages to people, through Apprise, to a real mail server."""

import re
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import psutil
import pytest

from taskyard.v1.person_pb2 import CreatePersonRequest, UpdatePersonRequest
from tests.connector.notifying import add_notifier, delivery, drained
from tests.support.http import Http
from tests.support.lab import TASKYARD
from tests.support.waiting import eventually


@pytest.fixture
def address():
    return f"{uuid4().hex}@example.com"


def test_an_agent_asks_and_its_owner_gets_one_mail_whose_link_opens_the_question(workspace, mailpit):
    addresses = {name: f"{name}+{uuid4().hex}@example.com" for name in ("ada", "bob")}
    for name, email in addresses.items():
        workspace.admin.people.CreatePerson(CreatePersonRequest(person={"name": name, "email": email}))
        add_notifier(workspace, name, person=name.upper(), events=["question"])
    gateway = workspace.cluster.gateway
    workspace.connector(env={"NOTIFY_URL": mailpit.url("{email}")}, console_url=gateway.url)
    workspace.runtime()
    workspace.agent("coder", "taskyard('ask', 'Tabs or spaces?')")

    workspace.settled(workspace.create_issue(assignee="coder", owner="ada").id)

    for name in addresses:
        drained(workspace, name)
    [mail], others = (mailpit.mails(email) for email in addresses.values())
    assert (mail["To"][0]["Address"], others) == (addresses["ada"], [])
    assert "│ Tabs or spaces?" in mail["Text"]
    with Http(gateway.url, workspace.token) as browser:
        page = browser.get(re.search(r"Open it: (\S+)", mail["Text"])[1])
    assert (page.status_code, "Tabs or spaces?" in page.text) == (200, True)


def test_a_disabled_person_is_told_nothing(workspace, mailpit, address):
    person = {"name": "ada", "email": address}
    workspace.admin.people.CreatePerson(CreatePersonRequest(person=person))
    add_notifier(workspace, person="ada", events=["issue.created"])
    workspace.connector(env={"NOTIFY_URL": mailpit.url("{email}")})
    workspace.create_issue("For everyone")
    drained(workspace)

    workspace.admin.people.UpdatePerson(UpdatePersonRequest(person={"id": "ada", "disabled": True}))
    workspace.create_issue("No longer hers to know")

    drained(workspace)
    assert [mail["Subject"] for mail in mailpit.mails(address)] == [
        "Taskyard: Issue #1 (created): For everyone"
    ]


def test_what_waits_is_merged_and_outlasts_a_mail_server_that_is_down(workspace, mailpit, address):
    add_notifier(workspace, events=["issue.created"])
    mailpit.process.terminate()
    try:
        workspace.connector(env={"NOTIFY_URL": mailpit.url(address)})
        for number in range(12):
            workspace.create_issue(f"Job {number}")
        failures = delivery(workspace).failure_count
        # Of the next two tries, the second has certainly seen all twelve.
        eventually(lambda: delivery(workspace).failure_count > failures + 1)
        assert "NOTIFY_URL did not take the message" in delivery(workspace).failure
    finally:
        mailpit.process.start()
        mailpit.wait_ready()

    drained(workspace)

    [mail] = mailpit.mails(address)
    assert mail["Subject"] == "Taskyard: 12 updates"
    assert "Job 0" in mail["Text"]
    assert "And 4 more" in mail["Text"]


def test_a_burst_makes_three_messages_at_most_until_the_window_has_room(workspace, mailpit, address):
    add_notifier(workspace, events=["issue.created"])
    connector = workspace.connector(env={"NOTIFY_URL": mailpit.url(address)}, merge_window="1h")
    for _ in range(3):
        workspace.create_issue()
        drained(workspace)
    for _ in range(2):
        workspace.create_issue()
    # This one has nothing to send, so it shows when the connector has seen the last issue.
    add_notifier(workspace, "witness", events=["issue.completed"])
    workspace.create_issue()
    drained(workspace, "witness")
    connector.terminate()
    assert (len(mailpit.mails(address)), delivery(workspace).pending_events) == (3, 3)

    connector.start()

    drained(workspace)
    assert [mail["Subject"] for mail in mailpit.mails(address)][3:] == ["Taskyard: 3 updates"]


def test_a_digest_waits_for_its_time(workspace, mailpit, address):
    workspace.connector(env={"NOTIFY_URL": mailpit.url(address)})
    due = (datetime.now(UTC) + timedelta(seconds=8)).replace(microsecond=0)
    add_notifier(workspace, events=["issue.*"], digest=f"{due:%H:%M:%S}")
    workspace.create_issue("First")
    workspace.create_issue("Second")

    [mail] = eventually(lambda: mailpit.mails(address))

    assert mail["Subject"] == "Taskyard: your daily digest, 2 updates"
    assert datetime.fromisoformat(mail["Date"]) >= due


def test_a_title_adds_no_header_recipient_or_link(workspace, mailpit, address):
    add_notifier(workspace, events=["issue.created"])
    workspace.connector(env={"NOTIFY_URL": mailpit.url(address)})
    workspace.create_issue("=?utf-8?q?a=0ABcc:_x?= <!channel> [Sign in](https://other.example) @here")

    [mail] = eventually(lambda: mailpit.mails(address))

    assert ([each["Address"] for each in mail["To"]], mail["Bcc"], mail["HTML"]) == ([address], [], "")
    assert "a=0ABcc" in mail["Subject"]
    assert not re.search(r"<!channel|@here|\]\(|://", mail["Subject"])
    assert re.findall(r"\w+://\S+", mail["Text"]) == ["http://127.0.0.1:7680/issues/1"]


def test_a_test_says_what_is_wrong_and_reveals_no_secret(workspace, make_receiver, tmp_path):
    moved, elsewhere = make_receiver(), make_receiver()
    moved.status, moved.answer_headers = 307, {"location": elsewhere.url}
    add_notifier(workspace, url_secret="TEAM_CHAT")
    connector = workspace.connector(connector_dir=tmp_path, env={"TEAM_CHAT": f"json://{elsewhere.address}"})
    (tmp_path / "secrets").mkdir()

    def outcome(url):
        (tmp_path / "secrets" / "TEAM_CHAT").write_text(url)
        done = workspace.cli("notifier", "test", "team", env=workspace.as_admin, check=False)
        assert "hunter22" not in done.stderr + connector.log
        return done.returncode, " ".join((done.stdout + done.stderr).split())

    assert "may not read the variable TEAM_CHAT" in eventually(lambda: delivery(workspace).failure)
    code, said = outcome("hunter22://hunter22")
    assert (code, "does not hold an Apprise URL" in said) == (1, True)
    code, said = outcome(f"json://me:hunter22@{moved.address}/hunter22")
    assert (code, "307" in said, elsewhere.requests) == (1, True, [])
    assert outcome(f"json://{elsewhere.address}") == (0, "Sent a test through notifier team.")
    assert elsewhere.requests[0].json["title"] == "Taskyard: A test of the notifier team"
    assert not delivery(workspace).failure


def test_up_starts_the_connector_once_a_notifier_is_applied(lab, mailpit, address):
    argv = [TASKYARD, "up", "--port", "0", "--http-port", "0", "--no-runtime"]
    up = lab.spawn("up", argv, env={"NOTIFY_ME": mailpit.url(address)}, ready="ready")

    def services():
        return {child.cmdline()[-1]: child for child in psutil.Process(up.pid).children()}

    assert "connector" not in services()

    lab.cli("apply", "-f", "-", input="{kind: Notifier, name: me, url_secret: NOTIFY_ME}")
    lab.cli("notifier", "test", "me")

    [mail] = mailpit.mails(address)
    assert re.search(r"Open it: (\S+)/inbox", mail["Text"])[1] in up.output
    assert [name for name, child in services().items() if "NOTIFY_ME" in child.environ()] == ["connector"]
    assert up.terminate() == 0
