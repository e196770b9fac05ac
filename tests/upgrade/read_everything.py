"""A program written against the first release's SDK, which prints all of a workspace as JSON.

Under a release's own Python it knows only that release's fields, so those added since do not show.
"""

import hashlib
import importlib
import io
import json

from google.protobuf.json_format import MessageToDict

from taskyard.client import Client, paged
from taskyard.v1.token_pb2 import GetCallerRequest
from taskyard.v1.workspace_pb2 import GetWorkspaceRequest

client = Client()


def listed(stub, proto, method, **filters):
    request = getattr(importlib.import_module(f"taskyard.v1.{proto}_pb2"), f"{method}Request")
    return [plain(record) for record in paged(getattr(stub, method), request(**filters))]


def plain(message):
    return MessageToDict(message, preserving_proto_field_name=True)


def digest(checkpoint, part):
    client.download(checkpoint["id"], part["name"], file := io.BytesIO())
    return hashlib.sha256(file.getvalue()).hexdigest()


caller = client.tokens.GetCaller(GetCallerRequest())
caller.ClearField("server_version")
found = {
    "caller": plain(caller),
    "workspace": plain(client.workspaces.GetWorkspace(GetWorkspaceRequest(workspace=caller.workspace))),
    "agents": listed(client.agents, "agent", "ListAgents"),
    "autopilots": listed(client.autopilots, "autopilot", "ListAutopilots"),
    "chats": listed(client.chats, "chat", "ListChats"),
    "events": listed(client.events, "event", "ListEvents"),
    "inbox": listed(client.inbox, "inbox", "ListInboxItems"),
    "issues": listed(client.issues, "issue", "ListIssues"),
    "repositories": listed(client.repositories, "repository", "ListRepositories"),
    "runtimes": listed(client.runtimes, "runtime", "ListRuntimes"),
    "tasks": listed(client.tasks, "task", "ListTasks"),
    "tokens": listed(client.tokens, "token", "ListTokens"),
    "usage": listed(client.usage, "usage", "GetUsage", group_by=["USAGE_GROUP_AGENT", "USAGE_GROUP_DAY"]),
    "workflows": listed(client.workflows, "workflow", "ListWorkflows"),
}
for autopilot in found["autopilots"]:
    autopilot["runs"] = listed(client.autopilots, "autopilot", "ListAutopilotRuns", autopilot=autopilot["id"])
for chat in found["chats"]:
    chat["comments"] = listed(client.comments, "comment", "ListComments", chat=chat["id"])
for issue in found["issues"]:
    issue["comments"] = listed(client.comments, "comment", "ListComments", issue=issue["id"])
    issue["steps"] = listed(client.steps, "step", "ListSteps", issue=issue["id"])
for task in found["tasks"]:
    task["log"] = listed(client.logs, "log", "ListTaskLog", task=task["id"])
    task["checkpoints"] = listed(client.work, "work", "ListCheckpoints", task=task["id"])
    for checkpoint in task["checkpoints"]:
        checkpoint["contents"] = [digest(checkpoint, part) for part in checkpoint.get("parts", [])]
    if task["status"] == "TASK_STATUS_COMPLETED":
        task["watched"] = [entry.text for entry in client.watch_log(task["id"], timeout=60)]
        if task.get("work", {}).get("repositories"):
            task["diff"] = client.diff(task=task["id"])[1].decode()
print(json.dumps(found))
