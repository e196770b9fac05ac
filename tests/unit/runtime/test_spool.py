import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from taskyard.runtime_agent.reports.spool import Spool
from taskyard.v1.common_pb2 import AttemptRef
from taskyard.v1.runtime_stream_pb2 import Report


def spool_at(path):
    return Spool(path, AttemptRef(task_id="t", number=1), lambda: None)


def line(text):
    return Report(log={"entries": [{"text": text}]})


def take_all(spool):
    reports = []
    while spool.unsent_bytes:
        reports.append(spool.take())
    return reports


def texts(reports):
    return [entry.text for report in reports for entry in report.log.entries]


@given(st.lists(st.sampled_from(["add", "add", "send", "acknowledge", "break", "restart"]), max_size=40))
def test_the_store_gets_every_report_once_and_in_order(tmp_path_factory, steps):
    path = tmp_path_factory.mktemp("spool") / "reports"
    spool, added, stored, newest, sent = spool_at(path), [], [], 0, 0
    for step in [*steps, "send"]:
        if step == "add":
            added.append(str(len(added)))
            spool.add(line(added[-1]))
        elif step == "send":
            for report in take_all(spool):
                stored += texts([report]) if report.sequence > newest else []
                newest, sent = max(newest, report.sequence), report.sequence
        elif step == "acknowledge":
            spool.acknowledge(sent)
        elif step == "break":
            spool.rewind()
        else:
            spool.close()
            spool = spool_at(path)
            spool.recover()
    spool.close()
    assert stored == added


def test_a_restart_sends_only_what_was_not_acknowledged(tmp_path):
    spool = spool_at(tmp_path / "reports")
    for report in (Report(session={"session_id": "s"}), line("old"), line("new")):
        spool.add(report)
    spool.acknowledge(take_all(spool)[1].sequence)

    again = spool_at(tmp_path / "reports")

    assert again.recover()["session"].session.session_id == "s"
    assert texts(take_all(again)) == ["new"]


@pytest.mark.parametrize("tail", [b"", bytes(64)], ids=["cut", "zeroed"])
def test_a_torn_end_is_dropped_and_its_number_never_used_again(tmp_path, tail):
    path = tmp_path / "reports"
    spool = spool_at(path)
    spool.add(line("whole"))
    spool.add(line("torn"))
    torn = take_all(spool)[-1]
    path.write_bytes(path.read_bytes()[:-2] + tail)

    again = spool_at(path)
    again.recover()
    again.add(line("next"))

    reports = take_all(again)
    assert texts(reports) == ["whole", "next"]
    assert reports[-1].sequence > torn.sequence


def test_reports_that_the_disk_refuses_are_sent_and_written_later(tmp_path):
    path = tmp_path / "missing" / "reports"
    spool = spool_at(path)
    spool.add(line("first"))
    assert texts(take_all(spool)) == ["first"]

    path.parent.mkdir()
    spool.add(line("second"))

    again = spool_at(path)
    again.recover()
    assert texts(take_all(again)) == ["first", "second"]


def test_without_a_disk_the_tool_waits_for_acknowledgements(tmp_path):
    async def scenario():
        spool = spool_at(tmp_path / "missing" / "reports")
        spool.add(line("x" * 2**21))
        waiting = asyncio.create_task(spool.room())
        await asyncio.sleep(0)
        assert not waiting.done()

        spool.acknowledge(spool.take().sequence)
        await asyncio.wait_for(waiting, 30)

    asyncio.run(scenario())


def test_a_report_that_the_disk_has_lost_is_replaced_by_a_notice(tmp_path):
    spool = Spool(tmp_path / "reports", AttemptRef(task_id="task", number=1), lambda: None)
    spool.add(Report(session={"session_id": "s"}))
    (tmp_path / "reports").write_bytes(b"\xff" * 100)

    report = spool.take()

    assert (report.attempt.task_id, report.sequence) == ("task", 1)
    assert "could not be read" in report.log.entries[0].text
    spool.close()
