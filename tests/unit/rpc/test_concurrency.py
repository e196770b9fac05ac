"""No task outlives the call that started it, and no error goes unread."""

import asyncio
import gc

import pytest

from taskyard.rpc.concurrency import background, first_to_end, together


def run(work):
    """Run `work`, and fail if it leaves a task behind or an error that nobody has read."""
    unread = []

    async def watched():
        asyncio.get_running_loop().set_exception_handler(lambda _, context: unread.append(context))
        try:
            return await work
        finally:
            assert asyncio.all_tasks() == {asyncio.current_task()}

    try:
        return asyncio.run(watched())
    finally:
        gc.collect()
        assert unread == []


async def give(value):
    await asyncio.sleep(0)
    return value


async def fail(message):
    raise LookupError(message)


async def slow_to_stop():
    try:
        await asyncio.Event().wait()
    finally:
        for _ in range(5):
            await asyncio.sleep(0)


async def in_background(*work):
    async with background(*work):
        await slow_to_stop()


def test_the_first_to_end_gives_the_result():
    assert run(first_to_end(slow_to_stop(), give(1), give(2))) == 1


def test_results_come_in_order():
    assert run(together(first_to_end(give(1)), give(2))) == [1, 2]


def test_background_work_ends_with_the_block():
    async def block():
        async with background(slow_to_stop()):
            return await give(1)

    assert run(block()) == 1


@pytest.mark.parametrize("combine", [first_to_end, together, in_background])
def test_the_first_of_two_errors_is_raised_as_it_is(combine):
    with pytest.raises(LookupError, match="first"):
        run(combine(slow_to_stop(), fail("first"), fail("second")))


@pytest.mark.parametrize("combine", [first_to_end, together, in_background])
def test_cancelling_the_owner_ends_its_tasks(combine):
    async def cancelled():
        async with asyncio.timeout(0.01):
            await combine(slow_to_stop(), slow_to_stop())

    with pytest.raises(TimeoutError):
        run(cancelled())


@pytest.mark.parametrize("failing", ["block", "work"])
def test_a_cancellation_that_meets_an_error_still_ends_a_loop_that_retries(failing):
    rounds = []

    async def scene():
        ending = asyncio.Event()

        async def fails_or_waits(who):
            await asyncio.sleep(0)
            if who == failing:
                raise ConnectionError
            await asyncio.Event().wait()

        async def slow_to_end():
            try:
                await asyncio.Event().wait()
            finally:
                ending.set()
                for _ in range(5):
                    await asyncio.sleep(0)

        async def retrying():
            while len(rounds) < 3:
                rounds.append("began")
                try:
                    async with background(slow_to_end(), fails_or_waits("work")):
                        await fails_or_waits("block")
                except ConnectionError:
                    await asyncio.sleep(0)

        async with background(retrying()):
            await ending.wait()

    run(scene())
    assert rounds == ["began"]
