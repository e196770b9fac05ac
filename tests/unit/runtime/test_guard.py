import asyncio
import functools
import os
import select
import stat
import subprocess
import sys

import psutil
import pytest

from taskyard.runtime_agent.system.account import Account
from taskyard.runtime_agent.system.lease import FOREVER, Lease, now
from taskyard.runtime_agent.system.process import Interrupted, Overdue
from taskyard.runtime_agent.system.processes import GuardClient, Processes
from tests.support.processes import is_alive
from tests.support.waiting import PATIENCE, eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to an ancestor")

# Prints its own ID, then that of a grandchild that has left its session and lost its parent.
ESCAPES = "echo $$; (setsid sh -c 'echo $$; exec sleep 600' &); exec sleep 600"


@pytest.fixture
def guard(tmp_path):
    with (tmp_path / "lock").open("w") as lock:
        guard = GuardClient(lock.fileno())
        yield guard
        guard.close()


def in_a_loop(test):
    return functools.wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


async def shell(processes, script):
    return await processes.spawn(["sh", "-c", script], "/", {"PATH": os.defpath})


async def escaping(processes):
    process = await shell(processes, ESCAPES)
    return process, [psutil.Process(int(await process.stdout.readline())) for _ in range(2)]


async def until(condition):
    await asyncio.to_thread(eventually, condition)


def frozen(family):
    return [member.status() == psutil.STATUS_STOPPED for member in family]


@in_a_loop
async def test_a_stop_ends_one_programs_descendants_and_nobody_elses(guard):
    first, second = (Processes(guard, Account(), Lease(FOREVER)) for _ in range(2))
    process, family = await escaping(first)
    _, neighbours = await escaping(second)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        await first.close()

        assert not any(map(is_alive, family))
        assert all(map(is_alive, [*neighbours, stranger.pid]))
    with pytest.raises(Interrupted):
        await process.wait()
    with pytest.raises(Interrupted):
        await shell(first, "true")
    await second.close()


@in_a_loop
async def test_what_a_program_leaves_behind_ends_with_it(guard):
    processes = Processes(guard, Account(), Lease(FOREVER))
    process = await shell(processes, "setsid sleep 600 & echo $!; exit 3")

    assert await process.wait() == 3
    left_behind = int(await process.stdout.read())
    await processes.close()
    assert not is_alive(left_behind)
    assert not processes.interrupted


@in_a_loop
async def test_a_clean_exit_on_sigterm_is_no_success(guard):
    processes = Processes(guard, Account(), Lease(FOREVER))
    process = await shell(processes, "trap 'echo bye; exit 0' TERM; sleep 600 & echo ready; wait")
    await process.stdout.readline()

    await processes.stop()

    assert processes.interrupted
    assert await process.stdout.read() == b"bye\n"


@in_a_loop
async def test_no_program_goes_on_to_its_next_command_when_it_is_stopped(guard):
    processes = Processes(guard, Account(), Lease(FOREVER))
    script = "sh -c 'echo ready; exec sleep 600'; echo next"
    programs = [await shell(processes, script) for _ in range(20)]
    for program in programs:
        await program.stdout.readline()

    await processes.stop()

    assert {await program.stdout.read() for program in programs} == {b""}


@in_a_loop
async def test_the_lease_holds_back_the_start_freezes_and_thaws(guard):
    lease = Lease(0)
    processes = Processes(guard, Account(), lease)
    starting = asyncio.create_task(escaping(processes))
    assert not (await asyncio.wait([starting], timeout=0.3))[0]

    while not (await asyncio.wait([starting], timeout=0.05))[0]:
        lease.renew(now() + 0.3)
        processes.pass_on_lease()
    _, family = starting.result()
    await until(lambda: all(frozen(family)))

    lease.renew(now() + 600)
    processes.pass_on_lease()
    await until(lambda: not any(frozen(family)))
    assert lease.frozen() >= 0.3
    await processes.close()


@in_a_loop
async def test_renewals_may_come_while_a_program_starts(guard):
    processes = Processes(guard, Account(), Lease(FOREVER))
    # Too long for one read, so the keeper would see an early renewal alone.
    starting = asyncio.create_task(processes.spawn(["true", *["x" * 60_000] * 8], "/", {"PATH": os.defpath}))
    while not starting.done():
        processes.pass_on_lease()
        await asyncio.sleep(0)

    assert await starting.result().wait() == 0
    await processes.close()


@in_a_loop
async def test_a_renewal_that_comes_after_the_keepers_end_does_not_cost_the_exit_code(guard):
    processes = Processes(guard, Account(), Lease(FOREVER))
    process = await shell(processes, "read go; exit 7")
    news = select.poll()
    news.register(process.keeper._news, select.POLLHUP)
    process.stdin.write(b"\n")

    # The loop gets no turn until the keeper has closed its pipes, so its news lies unread.
    assert news.poll(PATIENCE * 1000)
    processes.pass_on_lease()

    assert await process.wait() == 7
    await processes.close()


@in_a_loop
async def test_a_killed_keeper_takes_its_programs_along(guard):
    processes = Processes(guard, Account(), Lease(FOREVER))
    process, family = await escaping(processes)
    _, neighbours = await escaping(processes)

    family[0].parent().kill()

    assert await process.wait() == -9
    assert not any(map(is_alive, family))
    assert all(map(is_alive, neighbours))
    await processes.close()


@in_a_loop
async def test_a_killed_guard_costs_no_run_and_is_replaced(guard):
    processes = Processes(guard, Account(), Lease(FOREVER))
    _, family = await escaping(processes)
    first_guard = family[0].parent().parent()
    first_guard.kill()
    await until(lambda: not is_alive(first_guard))

    assert await (await shell(processes, "exit 7")).wait() == 7
    assert all(map(is_alive, family))
    await processes.close()
    assert not any(map(is_alive, family))


@pytest.mark.parametrize(
    ("argv", "reason"), [(["no-such-tool"], "No such file"), (["/"], "denied"), (["sh", "\0"], "Invalid")]
)
@in_a_loop
async def test_a_program_that_cannot_start_says_why(guard, argv, reason):
    processes = Processes(guard, Account(), Lease(FOREVER))
    with pytest.raises(OSError, match=reason):
        await processes.spawn(argv, "/", {"PATH": os.defpath})
    await processes.close()


@in_a_loop
async def test_programs_leave_no_open_file_in_the_runtime(guard):
    before = psutil.Process().num_fds()
    processes = Processes(guard, Account(), Lease(FOREVER))
    process = await shell(processes, "echo ready; exec yes")
    await process.stdout.readline()
    process.stdin.write(bytes(1 << 20))

    await processes.close()

    await until(lambda: psutil.Process().num_fds() <= before)


def helper(processes, script, seconds=600):
    return processes.helper(
        ["sh", "-c", script], "/", {"PATH": os.defpath}, account=Account(), seconds=seconds
    )


async def run_helper(processes, script, **limits):
    async with helper(processes, script, **limits) as process:
        return await process.wait()


@in_a_loop
async def test_a_helper_and_its_descendants_end_at_its_deadline(guard):
    async with helper(Processes(guard, Account(), Lease(FOREVER)), ESCAPES, seconds=2) as process:
        family = [int(await process.stdout.readline()) for _ in range(2)]

        with pytest.raises(Overdue, match="sh did not end within 2 seconds"):
            await process.wait()
        assert not any(map(is_alive, family))


@in_a_loop
async def test_a_helper_ends_when_its_caller_leaves(guard):
    async with helper(Processes(guard, Account(), Lease(FOREVER)), ESCAPES) as process:
        family = [int(await process.stdout.readline()) for _ in range(2)]

    assert not any(map(is_alive, family))


@in_a_loop
async def test_winding_up_spares_a_helper_that_works_but_not_for_ever(guard):
    processes = Processes(guard, Account(), Lease(FOREVER))
    processes.wind_up(seconds=2.5, idle_seconds=1)

    with pytest.raises(Interrupted, match="ran out of time"):
        await run_helper(processes, "while :; do :; done")


@in_a_loop
async def test_once_a_helper_has_hung_in_winding_up_no_other_starts(guard):
    processes = Processes(guard, Account(), Lease(FOREVER))
    processes.wind_up(seconds=600, idle_seconds=0.5)

    for script in ("exec sleep 600", "true"):
        with pytest.raises(Interrupted, match="made no progress"):
            await run_helper(processes, script)


@in_a_loop
async def test_winding_up_does_not_wait_for_a_lease(guard, tmp_path):
    processes = Processes(guard, Account(), Lease(0))
    processes.wind_up(seconds=600, idle_seconds=600)

    with pytest.raises(Interrupted):
        await run_helper(processes, f"touch {tmp_path / 'ran'}")
    assert not (tmp_path / "ran").exists()


@in_a_loop
async def test_no_socket_is_passed_to_the_guard(guard, monkeypatch):
    """macOS can shut down a socket that its sender closes before it has arrived. It leaves pipes alone."""
    passed, request_keeper = [], guard.request_keeper

    def note(files):
        passed.extend(os.fstat(file).st_mode for file in files)
        request_keeper(files)

    monkeypatch.setattr(guard, "request_keeper", note)

    assert await run_helper(Processes(guard, Account(), Lease(FOREVER)), "exit 3") == 3
    assert set(map(stat.S_IFMT, passed)) == {stat.S_IFIFO}
