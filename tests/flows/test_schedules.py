"""Two schedulers share the schedules. Cron knows no seconds, so the test moves a due time into the past."""

from datetime import UTC, datetime, timedelta

from taskyard.client import paged
from taskyard.task_store.autopilots.tables import AUTOPILOTS
from taskyard.v1 import autopilot_pb2, inbox_pb2
from tests.support.waiting import eventually

ACTIVE = autopilot_pb2.AUTOPILOT_RUN_STATUS_ACTIVE
COMPLETED = autopilot_pb2.AUTOPILOT_RUN_STATUS_COMPLETED
SKIPPED = autopilot_pb2.AUTOPILOT_RUN_STATUS_SKIPPED


def test_ticks_never_overlap_or_repeat_and_an_outage_is_caught_up_once(postgres_url, make_cluster):
    cluster = make_cluster(
        database_url=postgres_url, stores=2, schedulers=2, sweep_interval="100ms", offline_after="45s"
    )
    workspace = cluster.workspace()
    workspace.runtime()
    script = workspace.agent("coder", "gate()")
    autopilots = workspace.client.autopilots
    far_from_now = (datetime.now(UTC).hour + 12) % 24
    daily = {"name": "daily", "agent": "coder", "prompt": "Tidy up.", "cron": f"0 {far_from_now} * * *"}
    autopilot = autopilots.CreateAutopilot(autopilot_pb2.CreateAutopilotRequest(autopilot=daily)).autopilot
    upcoming = autopilot.next_times[0].ToDatetime()

    def fall_due(days_ago):
        with cluster.transaction() as tx:
            stored = tx[AUTOPILOTS][autopilot.id]
            stored.next_times[0].FromDatetime(upcoming - timedelta(days=days_ago))
            tx[AUTOPILOTS].save(stored)

    def firings():
        runs = paged(autopilots.ListAutopilotRuns, autopilot_pb2.ListAutopilotRunsRequest(autopilot="daily"))
        return [((upcoming - run.scheduled_time.ToDatetime()).days, run.status) for run in runs][::-1]

    for days_ago in (14, 13, 12, 11):
        fall_due(days_ago)
        eventually(firings, lambda fired, tick=days_ago: tick in dict(fired))
    assert firings() == [(14, ACTIVE), (13, SKIPPED), (12, SKIPPED), (11, SKIPPED)]
    assert [item.kind for item in workspace.inbox()] == [inbox_pb2.INBOX_KIND_SCHEDULE_SKIPPED]
    script.open()
    eventually(lambda: firings()[0] == (14, COMPLETED))

    for scheduler in cluster.schedulers:
        scheduler.kill()
    fall_due(10)
    for scheduler in cluster.schedulers:
        scheduler.start(wait=False)
    for scheduler in cluster.schedulers:
        scheduler.wait_ready()

    eventually(lambda: (10, COMPLETED) in firings())
    assert firings() == [(14, COMPLETED), (13, SKIPPED), (12, SKIPPED), (11, SKIPPED), (10, COMPLETED)]
    assert len(script.runs) == 2
    now_due = autopilots.GetAutopilot(
        autopilot_pb2.GetAutopilotRequest(autopilot="daily")
    ).autopilot.next_times
    assert now_due[0].ToDatetime() == upcoming
