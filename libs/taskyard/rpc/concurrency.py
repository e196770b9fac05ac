"""Running coroutines side by side, so that every asyncio task has an owner that awaits it.

A task that nobody awaits can outlive the work that started it, and its error surfaces only as a stray
traceback. None of these functions returns before its tasks have ended. If several tasks fail, the first
error is raised as it is, not in an `ExceptionGroup`, so callers catch it as they would from a plain call.
"""

import asyncio
import contextlib
import sys
from collections.abc import AsyncIterator, Awaitable, Coroutine, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


@contextlib.asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """An `asyncio.TaskGroup` that raises its first error alone, and lets no error hide a cancellation."""
    owner = asyncio.current_task()
    assert owner
    cancellations, block_ended = owner.cancelling(), False
    try:
        async with asyncio.TaskGroup() as group:
            yield group
            block_ended = True
    except BaseExceptionGroup as errors:
        first = errors.exceptions[0]
    else:
        return
    # Before Python 3.13, a group that has an error forgets that its owner was cancelled, and a loop that
    # retries would never end. Once the block has ended, the count also includes the group's own cancellation.
    if sys.version_info < (3, 13) and not block_ended and owner.cancelling() > cancellations:
        raise asyncio.CancelledError from first
    raise first


@contextlib.asynccontextmanager
async def background(*work: Coroutine[Any, Any, object]) -> AsyncIterator[None]:
    """Run `work` during the `with` block, and cancel it at the end. Its failure interrupts the block."""
    async with task_group() as group:
        tasks = [group.create_task(each) for each in work]
        yield
        for task in tasks:
            task.cancel()
        if tasks:  # Waiting inside the block lets the group tell a cancellation of its owner from its own.
            await asyncio.wait(tasks)


async def first_to_end(*work: Awaitable[T]) -> T:
    """Return or raise as the first of them does, and cancel the others. In a tie, the earlier one wins."""
    async with _started(work) as tasks:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    return next(task for task in tasks if task in done).result()


async def together(*work: Awaitable[Any]) -> list[Any]:
    """Return all their results, in order. Unlike `asyncio.gather`, cancel the others when one fails."""
    async with _started(work) as tasks:
        return await asyncio.gather(*tasks)


@contextlib.asynccontextmanager
async def _started(work: Sequence[Awaitable[T]]) -> AsyncIterator[list[asyncio.Future[T]]]:
    tasks: list[asyncio.Future[T]] = [asyncio.ensure_future(each) for each in work]
    try:
        yield tasks
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
