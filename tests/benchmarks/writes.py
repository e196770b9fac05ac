"""What a write costs beside 2,000 tasks under a cap, a daily cap with 2,000 issues, and bad tokens.

A write is one SubmitTask, with the dispatch that ends its turn. Each case has a workspace of its own, and is
measured in turn with an empty one on the same store, so both see the same machine. For bad tokens, 200 good
calls are made at once, mixed with 200 that have a bad token or with 200 cheap reads. The measure is then the
time for which the turn was held.
"""

import asyncio
import time

import grpc

from taskyard.rpc.auth import call_metadata
from taskyard.v1 import comment_pb2, issue_pb2, task_pb2, token_pb2, workspace_pb2
from taskyard.v1.comment_pb2_grpc import CommentServiceStub
from taskyard.v1.issue_pb2_grpc import IssueServiceStub
from taskyard.v1.task_pb2_grpc import TaskServiceStub
from taskyard.v1.token_pb2_grpc import TokenServiceStub
from tests.benchmarks.bench import Caller, percentile
from tests.benchmarks.noop import AGENT, Noop
from tests.support.environment import variables
from tests.support.metrics import scrape
from tests.support.ports import reserve_address

SUBMIT = task_pb2.SubmitTaskRequest(agent=AGENT, prompt="A lone task")
MIXED_CALLS = 200


def measure(bench):
    return asyncio.run(_measure(bench, bench.scaled(2000), bench.scaled(100)))


async def _measure(bench, backlog, samples):
    cluster, metrics = bench.cluster(), reserve_address()
    cluster.store.env |= variables({"metrics_listen": metrics})
    cluster.store.restart()
    noops = {name: Noop(cluster.workspace()) for name in ("empty", "capped", "daily")}
    callers = {name: Caller(noop.workspace) for name, noop in noops.items()}
    async with callers["empty"], callers["capped"], callers["daily"]:
        for name in ("capped", "daily"):
            await _finish_issues(noops[name], callers[name], backlog)
        await _follow_up(noops["capped"], callers["capped"], backlog)
        with_cap = workspace_pb2.UpdateWorkspaceRequest(workspace={"daily_budget": {"tokens": 10**9}})
        noops["daily"].workspace.client.workspaces.UpdateWorkspace(with_cap)

        spans = {name: [] for name in callers}
        for _ in range(samples):
            for name, caller in callers.items():
                await asyncio.sleep(0.02)
                began = time.monotonic()
                await TaskServiceStub(caller.channel).SubmitTask(SUBMIT, metadata=caller.metadata)
                spans[name].append((time.monotonic() - began) * 1000)
        medians = {name: percentile(values, 50) for name, values in spans.items()}
        held = await _turn_held(metrics, noops["empty"].workspace, callers["empty"], max(samples // 10, 1))
    return {
        **{f"{name}_ms": value for name, value in medians.items()},
        **{f"{name}_ratio": medians[name] / medians["empty"] for name in ("capped", "daily")},
        "good_tokens_held_ms": held[False],
        "bad_tokens_held_ms": held[True],
        "bad_tokens_ratio": held[True] / held[False],
    }


async def _finish_issues(noop, caller, count):
    """Each issue has one task, which uses up its cap."""
    issue = {"title": "An issue", "assignee": AGENT, "budget": {"tasks": 1}}
    requests = (issue_pb2.CreateIssueRequest(issue=issue) for _ in range(count))
    await caller.call_all(IssueServiceStub(caller.channel).CreateIssue, requests)
    noop.wait_for(count)


async def _follow_up(noop, caller, count):
    requests = (comment_pb2.CreateCommentRequest(issue=str(n + 1), body="Go on.") for n in range(count))
    await caller.call_all(CommentServiceStub(caller.channel).CreateComment, requests)
    waiting = noop.workspace.tasks(statuses=[task_pb2.TASK_STATUS_QUEUED], page_size=1000)
    assert [task.wait_reason for task in waiting] == [task_pb2.WAIT_REASON_BUDGET] * count


async def _turn_held(metrics, workspace, caller, rounds):
    """The median time for which a burst of calls holds the turn, by whether bad tokens are mixed in."""
    tasks, tokens = TaskServiceStub(caller.channel), TokenServiceStub(caller.channel)
    queued = task_pb2.SubmitTaskRequest(agent="paused", prompt="It stays queued.")
    workspace.create_agent("paused", provider="command", command=["true"], paused=True)
    spans = {False: [], True: []}
    for with_bad_tokens in [False, True] * rounds:
        before, calls = _held_seconds(metrics), []
        for number in range(MIXED_CALLS):
            calls.append(tasks.SubmitTask(queued, metadata=caller.metadata))
            if with_bad_tokens:
                calls.append(tasks.SubmitTask(queued, metadata=call_metadata(f"bad-token-{number}")))
            else:
                calls.append(tokens.GetCaller(token_pb2.GetCallerRequest(), metadata=caller.metadata))
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
        assert sum(isinstance(each, grpc.RpcError) for each in outcomes) == MIXED_CALLS * with_bad_tokens
        spans[with_bad_tokens].append((_held_seconds(metrics) - before) * 1000)
    return {key: percentile(values, 50) for key, values in spans.items()}


def _held_seconds(metrics):
    return scrape(metrics).total("taskyard_turn_hold_seconds_sum")
