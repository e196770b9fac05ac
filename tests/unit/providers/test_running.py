"""What all providers share, shown with real programs under `command`."""

import asyncio
import os
import signal
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest

from taskyard.core import limits
from taskyard.core.providers import CODING_TOOLS, GENERIC
from taskyard.runtime_agent.providers import PROVIDERS, Answer, Failure, run
from taskyard.v1 import log_pb2 as log
from taskyard.v1 import task_pb2 as task
from tests.unit.providers.host import Host, make_job, program


@pytest.fixture
def host(tmp_path):
    return lambda source, provider="command", **options: Host(
        make_job(tmp_path, provider, command=program(source), **options)
    )


def test_the_store_knows_the_same_providers():
    assert set(PROVIDERS) == {*CODING_TOOLS, *GENERIC}


def test_output_is_the_answer_unless_a_result_is_given(host):
    plain = host(
        """print('one\\r\\n{"type": "other"}'); print('aside', file=sys.stderr); print('two', end='')"""
    )
    assert plain.run() == Answer('one\n{"type": "other"}\ntwo')
    assert plain.texts(log.LOG_KIND_STDERR) == ["aside"]
    assert host("print('one'); emit({'type': 'result', 'text': ''})").run() == Answer("")


def test_usage_adds_up(host):
    counting = host("for _ in range(3): emit({'type': 'usage', 'input_tokens': 5, 'cost_usd': 0.25})")
    counting.run()
    assert (counting.usage.input_tokens, counting.usage.cost_usd) == (15, 0.75)


def test_a_programs_words_are_not_mistaken_for_a_cause(host):
    result = host("emit({'type': 'result', 'text': 'fine'}); sys.exit('test_rate_limit: got 429')").run()
    assert result.cause == task.FAILURE_CAUSE_CRASH
    assert result.message.endswith("exited with code 1: test_rate_limit: got 429")


def test_a_program_can_name_its_cause(host):
    result = host(
        "emit({'type': 'error', 'text': 'No.', 'cause': 'quota', 'reset_seconds': 600}); sys.exit(1)"
    ).run()
    assert (result.cause, result.message) == (task.FAILURE_CAUSE_QUOTA, "No.")
    assert timedelta(minutes=8) < result.quota_reset_time - datetime.now(UTC) <= timedelta(minutes=10)


def test_a_program_runs_again_only_if_it_refuses_its_session(host):
    source = """
        if 'TASKYARD_SESSION_ID' in os.environ:
            emit({'type': 'usage', 'output_tokens': 1})
            emit({'type': 'session_refused'})
        emit({'type': 'usage', 'output_tokens': 2})
        print(sys.stdin.read())
    """
    refusing, failing = host(source, session_id="old"), host("sys.exit(1)", session_id="old")
    assert refusing.run() == Answer("Do the work.")
    assert refusing.usage.output_tokens == 3
    assert isinstance(failing.run(), Failure)
    assert len(failing.started) == 1


def test_a_session_is_not_given_up_for_want_of_a_login(host):
    locked_out = host("sys.exit('Not logged in')", "claude", session_id="old")
    assert locked_out.run().cause == task.FAILURE_CAUSE_AUTH
    assert len(locked_out.started) == 1


def test_a_session_id_never_becomes_an_option(host):
    tool = host("emit({'type': 'result', 'result': 'Done'})", "claude", session_id="--help")
    assert tool.run() == Answer("Done")
    assert ["--help" in argv for argv in tool.started] == [False]


def test_huge_and_binary_lines_take_bounded_memory(host):
    source = """
        for size in (100 * 1024, 11 * 2**20, 40 * 2**20):
            sys.stdout.buffer.write(b'x' * size + b'\\n')
        sys.stdout.buffer.write(b'a\\0b\\xff\\n')
        emit({'type': 'result', 'text': 'Done'})
    """
    noisy = host(source)
    tracemalloc.start()
    result = noisy.run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert result == Answer("Done")
    assert peak < 20 * limits.MIB
    small, large, huge, binary = noisy.texts(log.LOG_KIND_TEXT)
    assert small == "x" * 100 * 1024
    assert large.endswith("x [shortened from 11,534,336 bytes]")
    assert huge.endswith("x [shortened from 41,943,040 bytes]")
    assert binary == "a\ufffdb\ufffd"


def test_a_long_answer_is_visibly_shortened(host):
    answer = host("for _ in range(2000): print('x' * 999)").run().text
    assert len(answer) <= limits.OUTPUT_BYTES
    assert answer.endswith("x [shortened from 2,000,000 bytes]")


def test_a_large_prompt_is_written_while_output_is_read(host):
    prompt = ("-\"'" * limits.PROMPT_BYTES)[: limits.PROMPT_BYTES]
    talkative = host("print('x' * 2**20); open('prompt', 'w').write(sys.stdin.read())", prompt=prompt)
    assert isinstance(talkative.run(), Answer)
    assert (talkative.job.cwd / "prompt").read_text() == prompt
    assert host("print('Unread')", prompt=prompt).run() == Answer("Unread")


def test_a_process_that_keeps_the_pipes_open_does_not_hold_up_the_result(host):
    source = """
        import subprocess
        print(subprocess.Popen(['/bin/sleep', '600'], start_new_session=True).pid)
    """
    os.kill(int(host(source).run().text), signal.SIGKILL)  # which fails if it had to end first


def test_a_missing_tool_says_how_to_get_it(tmp_path):
    result = Host(make_job(tmp_path, "codex")).run()
    assert result.cause == task.FAILURE_CAUSE_MISSING_TOOL
    assert "npm install -g @openai/codex" in result.message


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("print('Not JSON')", task.FAILURE_CAUSE_NO_RESULT),
        ("input(); emit({'id': 0, 'error': 'odd'}); sys.exit(3)", task.FAILURE_CAUSE_CRASH),
        ("input(); emit({'id': 0, 'error': {'code': -32000, 'message': 7}})", task.FAILURE_CAUSE_AUTH),
        (
            "for line in sys.stdin: emit({'id': json.loads(line)['id'], "
            "'result': {'stopReason': 'max_tokens'}})",
            task.FAILURE_CAUSE_NO_RESULT,
        ),
    ],
)
def test_an_acp_tool_that_does_not_finish_its_turn_fails(host, source, cause):
    assert host(source, "acp").run().cause == cause


def test_openclaw_runs_take_turns(host):
    source = """
        os.mkdir('busy')
        import time; time.sleep(0.2)
        os.rmdir('busy')
        print(json.dumps({'payloads': [{'text': 'Done'}], 'meta': {'agentMeta': {'model': 'm'}}}, indent=2))
    """
    hosts = [host(source, "openclaw") for _ in range(2)]

    async def run_both():
        return await asyncio.gather(*(run(each.job, each) for each in hosts))

    assert asyncio.run(run_both()) == [Answer("Done")] * 2
    assert hosts[1].texts(log.LOG_KIND_NOTICE) == [
        "OpenClaw runs one task at a time. This one waits for its turn."
    ]
