"""GitLab's stand-in, written from its REST API's docs. Each route lists the parameters that it knows."""

import base64
from datetime import datetime

from tests.forge.stand_ins.project import notes
from tests.forge.stand_ins.server import ACCOUNTS, Reply, Routes, StandIn, refusal

route = Routes()
PROJECT = "/projects/{id}"
ISSUE, REQUEST = PROJECT + "/issues/{iid}", PROJECT + "/merge_requests/{iid}"
_SYSTEM_NOTES = {
    "title": "changed title from **a** to **b**",
    "body": "changed the description",
    "push": "added 1 commit",
    "approve": "approved this merge request",
    "dismissed": "approved this merge request",
    "request_changes": "requested changes",
    "comment": "left review comments",
}


class GitLab(StandIn):
    type, prefix = "gitlab", "/api/v4"

    def respond(self, request):
        found = route.find(request)
        unknown = {*request.query, *(request.body or ())} - {"page", "per_page", *found.parameters}
        assert not unknown, f"{request.method} {found.template} does not know {unknown}"
        request.who = self.owner_of(request.token)
        if name := request.at.get("id"):
            request.project = project = self.find_project(name)
            if name in project.former_paths:
                raise refusal(301, "Moved", location=f"{self.url}{self.prefix}/projects/{project.id}")
        return self.call(found, request)


def _stamp(time):
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _user(name):
    return {"id": sum(name.encode()), "username": name, "state": "active"}


def _thread(request):
    return (request.project.pulls if "/merge_requests/" in request.path else request.project.tickets)[
        int(request.at["iid"])
    ]


def _issue(project, thread):
    return {
        "iid": thread.number,
        "web_url": f"{project.forge.url}/{project.path}/-/issues/{thread.number}",
        "title": thread.title,
        "description": thread.body or None,
        "author": _user(thread.by),
        "labels": thread.labels,
        "state": "opened" if thread.state == "open" else thread.state,
        "created_at": _stamp(thread.time),
        "updated_at": _stamp(thread.updated),
    }


def _merge_status(project, pull):
    if pull.state != "open":
        return "not_open"
    return (
        "conflict"
        if project.has_conflict(pull)
        else "not_approved"
        if project.lacks_approval(pull)
        else "mergeable"
    )


def _merge_request(project, pull):
    return _issue(project, pull) | {
        "source_branch": pull.branch,
        "target_branch": pull.base,
        "source_project_id": project.id,
        "target_project_id": project.id,
        "sha": pull.head,
        "draft": False,
        "detailed_merge_status": _merge_status(project, pull),
        "has_conflicts": _merge_status(project, pull) == "conflict",
        "head_pipeline": getattr(pull, "pipeline", None),
        "merge_commit_sha": pull.merge,
        "squash_commit_sha": None,
        "merge_user": pull.merged_by and _user(pull.merged_by),
    }


def _note(note):
    is_system = note.kind not in ("comment", "summary", "line")
    found = {
        "id": note.id,
        "author": _user(note.by),
        "body": _SYSTEM_NOTES[getattr(note, "verdict", note.kind)] if is_system else note.body,
        "system": is_system,
        "internal": hasattr(note, "is_internal"),
        "created_at": _stamp(note.time),
    }
    if note.kind == "line":
        lines = {"new_line": max(note.line, 0) or None, "old_line": max(-note.line, 0) or None}
        found["position"] = {"new_path": note.path, "old_path": note.path} | lines
    return found


@route("GET /user")
def get_user(forge, request):
    return _user(request.who) | {"bot": False}


@route(f"GET {PROJECT}")
def get_project(forge, request):
    usual = {
        "default_branch": "main",
        "archived": False,
        "merge_method": "merge",
        "squash_option": "default_off",
    }
    return {"path_with_namespace": request.project.path} | usual | request.project.settings


@route(f"GET {PROJECT}/members/all/{{user_id}}")
def get_member(forge, request):
    name = {str(_user(name)["id"]): name for name in ACCOUNTS}[request.at["user_id"]]
    return _user(name) | {"access_level": {"read": 20, "write": 30}[request.project.access[name]]}


@route(f"GET {PROJECT}/repository/files/{{file}}", "ref")
def get_file(forge, request):
    assert "ref" in request.query
    return {"content": base64.b64encode(request.project.read(request.at["file"]).encode()).decode()}


@route(f"GET {PROJECT}/issues", "state", "labels", "updated_after")
def list_issues(forge, request):
    query = request.query
    found = [
        issue
        for each in reversed(request.project.tickets.values())
        if query.get("state", "all") in ("all", (issue := _issue(request.project, each))["state"])
        and ("updated_after" not in query or each.updated >= datetime.fromisoformat(query["updated_after"]))
        and ("labels" not in query or query["labels"] in each.labels)
    ]
    return forge.page(request, found)


@route(f"GET {ISSUE}")
@route(f"PUT {ISSUE}", "state_event")
@route(f"GET {REQUEST}")
@route(f"PUT {REQUEST}", "state_event", "description")
def get_or_update(forge, request):
    thread, changes = _thread(request), request.body or {}
    thread.body = changes.get("description", thread.body)
    if "state_event" in changes:
        thread.state = {"close": "closed", "reopen": "open"}[changes["state_event"]]
    return (_merge_request if "/merge_requests/" in request.path else _issue)(request.project, thread)


@route(f"GET {ISSUE}/resource_label_events")
def list_label_events(forge, request):
    found = [
        {"id": each.id, "user": _user(each.by), "created_at": _stamp(each.time), "label": {"name": each.body}}
        | {"action": "add" if each.kind == "label" else "remove"}
        for each in notes(_thread(request), "label", "unlabel")
    ]
    return forge.page(request, found)


@route(f"GET {ISSUE}/notes", "order_by", "sort")
def list_notes(forge, request):
    found = [_note(each) for each in notes(_thread(request), "comment", "title", "body")]
    return forge.page(request, found if request.query.get("sort") == "asc" else found[::-1])


@route(f"POST {ISSUE}/notes", "body")
@route(f"POST {REQUEST}/notes", "body")
def add_note(forge, request):
    return Reply(
        201, _note(request.project.note(_thread(request), "comment", request.who, request.body["body"]))
    )


@route(f"PUT {ISSUE}/notes/{{note_id}}", "body")
@route(f"DELETE {ISSUE}/notes/{{note_id}}")
def change_note(forge, request):
    note = {each.id: each for each in _thread(request).notes}[int(request.at["note_id"])]
    if request.method == "DELETE":
        _thread(request).notes.remove(note)
        return Reply(204)
    note.body = request.body["body"]
    return _note(note)


@route(f"GET {PROJECT}/merge_requests", "source_branch", "target_branch")
def list_merge_requests(forge, request):
    ends = request.query["source_branch"], request.query["target_branch"]
    found = [each for each in reversed(request.project.pulls.values()) if (each.branch, each.base) == ends]
    return forge.page(request, [_merge_request(request.project, each) for each in found])


@route(f"POST {PROJECT}/merge_requests", "source_branch", "target_branch", "title", "description")
def open_merge_request(forge, request):
    fields = map(request.body.get, ("source_branch", "target_branch", "title", "description"))
    if pull := request.project.open_pull(*fields, request.who):
        return Reply(201, _merge_request(request.project, pull))
    return refusal(409, ["Another open merge request already exists for this source branch"])


@route(f"GET {REQUEST}/commits")
def list_commits(forge, request):
    commits = reversed(request.project.commits_of(_thread(request)))
    return forge.page(request, [{"id": each.id, "message": each.message} for each in commits])


@route(f"GET {REQUEST}/versions")
def list_versions(forge, request):
    pushes = reversed(notes(_thread(request), "push"))
    return forge.page(
        request,
        [{"id": each.id, "head_commit_sha": each.body, "created_at": _stamp(each.time)} for each in pushes],
    )


@route(f"GET {REQUEST}/approvals")
def get_approvals(forge, request):
    return {"approved_by": [{"user": _user(name)} for name in request.project.approvers(_thread(request))]}


@route(f"GET {REQUEST}/discussions")
def list_discussions(forge, request):
    threads = {}
    for each in _thread(request).notes:
        threads.setdefault(f"{getattr(each, 'first', None) or each.id:040x}", []).append(_note(each))
    return forge.page(request, [{"id": name, "notes": found} for name, found in threads.items()])


@route(f"POST {REQUEST}/discussions/{{discussion_id}}/notes", "body")
def reply(forge, request):
    pull = _thread(request)
    first = {f"{each.id:040x}": each for each in notes(pull, "line") if not each.first}[
        request.at["discussion_id"]
    ]
    return Reply(201, _note(request.project.answer(pull, first, request.body["body"], request.who)))


@route(f"PUT {REQUEST}/merge", "sha", "squash", "merge_commit_message", "squash_commit_message")
def merge(forge, request):
    pull, project = _thread(request), request.project
    if project.access[request.who] != "write":
        return refusal(401, "401 Unauthorized")
    if _merge_status(project, pull) != "mergeable":
        return refusal(405, "405 Method Not Allowed")
    if request.body["sha"] != pull.head:
        return refusal(409, "SHA does not match HEAD of source branch")
    project.merge(pull, request.body["merge_commit_message"], request.who)
    return _merge_request(project, pull)


@route(f"GET {PROJECT}/repository/commits/{{sha}}")
def get_commit(forge, request):
    return {
        "id": request.project.commits[request.project.branches.get(request.at["sha"], request.at["sha"])].id
    }


@route(f"GET {PROJECT}/repository/commits/{{sha}}/statuses")
def list_statuses(forge, request):
    found = [
        {"id": each.id, "name": each.name, "status": each.state.replace("failure", "failed")}
        | {"allow_failure": hasattr(each, "may_fail"), "target_url": None}
        | {"description": each.log if hasattr(each, "is_status") else None}
        for each in request.project.latest_checks(request.at["sha"])
    ]
    return forge.page(request, found)


@route(f"GET {PROJECT}/jobs/{{job_id}}/trace")
def get_log(forge, request):
    jobs = {each.id: each for each in request.project.checks if not hasattr(each, "is_status")}
    return jobs[int(request.at["job_id"])].log
