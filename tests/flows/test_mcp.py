"""`taskyard mcp`, as the official MCP client uses it: for a person, and for a running agent."""

import asyncio
import re
from contextlib import asynccontextmanager
from pathlib import Path

from mcp import Client, StdioServerParameters

from taskyard.v1 import issue_pb2, workflow_pb2
from tests.support.lab import TASKYARD
from tests.support.waiting import eventually

MANUAL = (Path(__file__).parents[2] / "docs/mcp.md").read_text()
BOTH = ["coder", "rival"]


class Assistant:
    def __init__(self, client):
        self.client = client

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}

    async def __call__(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content
        return result.structured_content

    async def refusal(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error
        return result.content[0].text


@asynccontextmanager
async def assistant(workspace, token=None):
    env = {name: str(value) for name, value in workspace.env.items()}
    env |= {"TASKYARD_TOKEN": token} if token else {}
    async with Client(StdioServerParameters(command=str(TASKYARD), args=["mcp"], env=env)) as client:
        yield Assistant(client)


def documented(heading):
    table = re.search(rf"## {heading}\n.*?\n(\|.*?)\n\n", MANUAL, re.DOTALL)[1]
    return set(re.findall(r"`([a-z_]+)`", table)) - {"reject"}


def test_an_assistant_files_an_issue_and_follows_steers_and_reviews_it_to_its_end(workspace):
    repository = workspace.repository()
    source = """
        session("s1")
        colour = next((each for each in ("green", "red") if each in prompt), "primer")
        write("shed.txt", colour)
        say("At work.")
        if colour == "primer":
            gate()
    """
    workspace.agent("coder", source)
    workspace.agent("rival", 'write("fence.txt", "Mine")')
    workspace.runtime()

    async def work():
        async with assistant(workspace) as call:
            assert set(await call.tools()) == documented("Your assistant's tools")
            assert (await call("list_agents"))["agents"][0]["name"] == "coder"
            assert "AGENT_NOT_FOUND" in await call.refusal("create_issue", title="Paint", assignee="nobody")
            assert "'soon' is not a priority" in await call.refusal(
                "create_issue", title="x", priority="soon"
            )
            filed = await call(
                "create_issue", title="Paint", assignee="coder", repositories=[str(repository)]
            )
            number = filed["issue"]["number"]
            under_way = await call("wait_for_issue", issue=number, seconds=0.1)
            assert not under_way["settled"]
            task = under_way["tasks"][0]["id"]
            eventually(lambda: any("At work." in entry.text for entry in workspace.log(task)))
            assert "At work." in str(await call("get_log", task=task))
            assert "+primer" in (await call("get_diff", issue=number))["patch"]
            assert "+primer" in (await call("get_diff", task=task))["patch"]
            assert "pause" in (await call("pause_task", task=task))["task"]
            steered = await call("steer_task", task=task, text="Make it red.")
            assert "paused" in steered["message"]["wait_message"]
            await call("resume_task", task=task)

            assert (await call("wait_for_issue", issue=number, seconds=120))["settled"]
            red = await call("get_diff", issue=number)
            assert "+red" in red["patch"]
            assert len((await call("list_issues", statuses=["review_pending"]))["issues"]) == 1
            await call("request_changes", issue=number, feedback="Make it green.", commit=red["commit"])
            await call("wait_for_issue", issue=number, seconds=120)
            assert "STALE_COMMIT" in await call.refusal("approve_issue", issue=number, commit=red["commit"])
            green = await call("get_diff", issue=number)
            assert "+green" in green["patch"]
            await call("approve_issue", issue=number, commit=green["commit"])
            assert (await call("get_issue", issue=number))["issue"]["status"] == "ISSUE_STATUS_COMPLETED"

            await call("create_issue", title="The garden")
            filed = await call("create_issue", title="A green fence", tries=BOTH, after=[1], parent=2)
            assert (filed["issue"]["after"], filed["issue"]["parent"]) == (["1"], "2")
            await call("wait_for_issue", issue=3, seconds=120)
            tries = (await call("compare_tries", issue=3))["tries"]
            assert [each["agent"] for each in tries] == BOTH
            assert "+Mine" in (await call("get_diff", task=tries[1]["task_id"]))["patch"]
            assert (await call("pick_try", issue=3, agent="rival"))["issue"]["assignee"] == "rival"

    asyncio.run(work())


def test_a_viewers_assistant_can_only_read(workspace):
    async def look():
        async with assistant(workspace, workspace.cluster.create_token(workspace.name, "viewer")) as call:
            assert all(tool.annotations.read_only_hint for tool in (await call.tools()).values())
            for tool in ("get_status", "list_repositories", "list_workflows"):
                await call(tool)
            await call.refusal("create_issue", title="Paint")

    asyncio.run(look())
    assert not workspace.client.issues.ListIssues(issue_pb2.ListIssuesRequest()).issues


def token_of_run(workspace, name):
    """Create an agent that hands the test its attempt's token and waits. Returns a reader of the token."""
    path = workspace.folder / f"{name}.token"
    workspace.agent(name, f"import os\nwrite({str(path)!r}, os.environ['TASKYARD_TOKEN'])\ngate()")
    return lambda: eventually(lambda: path.exists() and path.read_text())


def test_running_agents_comment_ask_split_their_issue_and_give_a_verdict(workspace):
    coder, reviewer = token_of_run(workspace, "coder"), token_of_run(workspace, "reviewer")
    workspace.agent("builder")
    workspace.runtime()
    node = {"id": "build", "agent": "builder", "review": {"by": "REVIEWER_AGENT", "agent": "reviewer"}}
    workflow = {"name": "checked", "nodes": [node]}
    workspace.client.workflows.CreateWorkflow(workflow_pb2.CreateWorkflowRequest(workflow=workflow))
    issue = workspace.create_issue(assignee="coder")
    request = issue_pb2.CreateIssueRequest(issue={"title": "Build", "workflow": "checked"}, start=True)
    workspace.client.issues.CreateIssue(request)

    async def work():
        async with assistant(workspace, coder()) as call:
            assert set(await call.tools()) == documented("A running agent's tools")
            await call("comment", text="Half-way.")
            await call("ask", question="Which colour?")
            first = (await call("create_sub_issue", title="Sand it"))["issue"]
            second = await call(
                "create_sub_issue", title="Oil it", assignee="builder", after=[first["number"]]
            )
            assert (first["parent"], first["assignee"]) == (str(issue.number), "coder")
            assert (second["issue"]["after"], second["issue"]["assignee"]) == ([first["number"]], "builder")
            assert "reviews no step" in await call.refusal("verdict", approve=True)
            thread = (await call("get_issue", issue=issue.number))["comments"]
            assert {"Half-way.", "Which colour?"} <= {
                c["body"] for c in thread if c["author"]["name"] == "coder"
            }
        async with assistant(workspace, reviewer()) as call:
            return await call("verdict", approve=True)

    assert asyncio.run(work())["step"]["node"] == "build"
    assert "Which colour?" in [item.message for item in workspace.inbox()]
