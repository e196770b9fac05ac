"""What GitHub's stand-in answers about a repository. It states only the fields that carry meaning here."""

import base64
from datetime import datetime

from tests.forge.stand_ins.project import notes
from tests.forge.stand_ins.server import Reply, Routes, refusal

route = Routes()
REPO = "/repos/{owner}/{repo}"
ISSUE, PULL = REPO + "/issues/{issue_number}", REPO + "/pulls/{pull_number}"
_STATES = {
    "approve": "APPROVED",
    "request_changes": "CHANGES_REQUESTED",
    "comment": "COMMENTED",
    "dismissed": "DISMISSED",
    "pending": "PENDING",
}


def stamp(time):
    return f"{time:%Y-%m-%dT%H:%M:%SZ}"


def _user(login):
    return {"login": login, "id": sum(login.encode()), "type": "Bot" if login.endswith("[bot]") else "User"}


def _thread(request):
    return (request.project.tickets | request.project.pulls)[int(request.at["issue_number"])]


def _pull_at(request):
    return request.project.pulls[int(request.at["pull_number"])]


def _shared(project, thread):
    return {
        "number": thread.number,
        "html_url": f"{project.forge.url}/{project.path}/issues/{thread.number}",
        "title": thread.title,
        "body": thread.body or None,
        "user": _user(thread.by),
        "state": "open" if thread.state == "open" else "closed",
        "created_at": stamp(thread.time),
        "updated_at": stamp(thread.updated),
    }


def _issue(project, thread):
    mark = {"pull_request": {}} if thread.number in project.pulls else {}
    return _shared(project, thread) | {"labels": [{"name": name} for name in thread.labels]} | mark


def _comment(note):
    return {"id": note.id, "user": _user(note.by), "body": note.body, "created_at": stamp(note.time)}


def _listed_pull(project, pull):
    head = {"ref": pull.branch, "sha": pull.head, "repo": {"id": project.id}}
    base = {"ref": pull.base, "sha": pull.start, "repo": {"id": project.id}}
    return _shared(project, pull) | {"head": head, "base": base, "merge_commit_sha": pull.merge or "f" * 40}


def _pull(project, pull):
    has_conflict = pull.state == "open" and project.has_conflict(pull)
    return _listed_pull(project, pull) | {
        "merged": pull.state == "merged",
        "merged_by": pull.merged_by and _user(pull.merged_by),
        "mergeable": not has_conflict if pull.state == "open" else None,
        "mergeable_state": "dirty"
        if has_conflict
        else "blocked"
        if project.lacks_approval(pull)
        else "clean",
    }


def _line(pull, note):
    side = {"side": "LEFT" if note.line < 0 else "RIGHT", "line": abs(note.line)}
    place = {"path": note.path, "original_commit_id": pull.head, "pull_request_review_id": note.review}
    return _comment(note) | side | place | ({"in_reply_to_id": note.first} if note.first else {})


def _commits(project, pull):
    return [{"sha": each.id, "commit": {"message": each.message}} for each in project.commits_of(pull)]


@route("GET /user")
def get_user(forge, request):
    return _user(request.who) | {"user_view_type": "private"}


@route(f"GET {REPO}")
def get_repository(forge, request):
    # An app has no role in a repository, so it is told that it may do nothing.
    rights = {"push": request.project.access.get(request.who) == "write"}
    return {
        "full_name": request.project.path,
        "default_branch": "main",
        "permissions": rights,
    } | request.project.settings


@route(f"GET {REPO}/collaborators/{{username}}/permission")
def get_permission(forge, request):
    return {"permission": request.project.access.get(request.at["username"], "none")}


@route(f"GET {REPO}/contents/{{path}}")
def get_file(forge, request):
    return {
        "type": "file",
        "content": base64.encodebytes(request.project.read(request.at["path"]).encode()).decode(),
    }


@route(f"GET {REPO}/issues")
def list_issues(forge, request):
    project, query = request.project, request.query
    found = [
        _issue(project, each)
        for _, each in sorted((project.tickets | project.pulls).items(), reverse=True)
        if query.get("state", "open") in ("all", each.state)
        and ("since" not in query or each.updated >= datetime.fromisoformat(query["since"]))
        and ("labels" not in query or set(query["labels"].split(",")) <= set(each.labels))
    ]
    return forge.page(request, found)


@route(f"GET {ISSUE}")
def get_issue(forge, request):
    return _issue(request.project, _thread(request))


@route(f"PATCH {ISSUE}")
def update_issue(forge, request):
    request.project.edit_ticket(_thread(request).number, request.who, state=request.body["state"])
    return get_issue(forge, request)


@route(f"GET {ISSUE}/events")
def list_events(forge, request):
    def event(note):
        name = {"label": "labeled", "unlabel": "unlabeled", "title": "renamed"}[note.kind]
        detail = {"rename": {}} if note.kind == "title" else {"label": {"name": note.body}}
        return {
            "id": note.id,
            "event": name,
            "actor": _user(note.by),
            "created_at": stamp(note.time),
        } | detail

    return forge.page(request, [event(each) for each in notes(_thread(request), "label", "unlabel", "title")])


@route(f"GET {ISSUE}/comments")
def list_comments(forge, request):
    return forge.page(request, [_comment(each) for each in notes(_thread(request), "comment")])


@route(f"POST {ISSUE}/comments")
def add_comment(forge, request):
    return Reply(
        201, _comment(request.project.note(_thread(request), "comment", request.who, request.body["body"]))
    )


@route(f"PATCH {REPO}/issues/comments/{{comment_id}}")
@route(f"DELETE {REPO}/issues/comments/{{comment_id}}")
def change_comment(forge, request):
    found = {note.id: (each, note) for each in request.project.tickets.values() for note in each.notes}
    ticket, note = found[int(request.at["comment_id"])]
    if request.method == "DELETE":
        ticket.notes.remove(note)
        return Reply(204)
    note.body = request.body["body"]
    return _comment(note)


@route(f"GET {REPO}/pulls")
def list_pulls(forge, request):
    project, query = request.project, request.query
    found = [
        _listed_pull(project, each)
        for each in reversed(project.pulls.values())
        if query.get("state", "open") in ("all", each.state)
        and (query["head"], query["base"]) == (f"team:{each.branch}", each.base)
    ]
    return forge.page(request, found)


@route(f"POST {REPO}/pulls")
def open_pull(forge, request):
    pull = request.project.open_pull(*map(request.body.get, ("head", "base", "title", "body")), request.who)
    return Reply(201, _pull(request.project, pull)) if pull else refusal(422, "A pull request already exists")


@route(f"GET {PULL}")
@route(f"PATCH {PULL}")
def get_or_update_pull(forge, request):
    vars(_pull_at(request)).update(request.body or {})
    return _pull(request.project, _pull_at(request))


@route(f"GET {PULL}/commits")
def list_commits(forge, request):
    return forge.page(request, _commits(request.project, _pull_at(request))[:250])


@route(f"GET {REPO}/compare/{{basehead}}")
def compare(forge, request):
    pull = {f"{each.start}...{each.head}": each for each in request.project.pulls.values()}[
        request.at["basehead"]
    ]
    return {"commits": forge.page(request, _commits(request.project, pull))}


@route(f"GET {PULL}/reviews")
def list_reviews(forge, request):
    found = [
        {"id": each.review, "user": _user(each.by), "body": each.body, "commit_id": each.commit}
        | {"state": _STATES[each.verdict]}
        | ({} if each.verdict == "pending" else {"submitted_at": stamp(each.time)})
        for each in notes(_pull_at(request), "review")
    ]
    return forge.page(request, found)


@route(f"GET {PULL}/comments")
def list_lines(forge, request):
    pull = _pull_at(request)
    return forge.page(request, [_line(pull, each) for each in notes(pull, "line")])


@route(f"POST {PULL}/comments")
def reply(forge, request):
    pull, project = _pull_at(request), request.project
    first = {each.id: each for each in notes(pull, "line") if not each.first}[request.body["in_reply_to"]]
    note = project.answer(pull, first, request.body["body"], request.who)
    project.note(pull, "review", request.who, verdict="comment", review=note.review, commit=pull.head)
    return Reply(201, _line(pull, note))


@route(f"PUT {PULL}/merge")
def merge(forge, request):
    """It lets everybody pass over the branch's rules, as GitHub lets an admin."""
    pull = _pull_at(request)
    if request.body["sha"] != pull.head:
        return refusal(409, "Head branch was modified. Review and try the merge again.")
    if (
        request.body["merge_method"] == "squash"
        and request.project.settings.get("allow_squash_merge") is False
    ):
        return refusal(405, "Squash merges are not allowed on this repository.")
    request.project.merge(pull, request.body["commit_title"] + request.body["commit_message"], request.who)
    return {"sha": pull.merge, "merged": True}


def _checks(request):
    return request.project.latest_checks(request.project.branches.get(request.at["ref"], request.at["ref"]))


@route(f"GET {REPO}/commits/{{ref}}/check-runs")
def list_check_runs(forge, request):
    found = [
        {"id": each.id, "name": each.name, "app": {"slug": "github-actions"}}
        | (
            {"status": "queued", "conclusion": None}
            if each.state == "pending"
            else {"status": "completed", "conclusion": each.state}
        )
        for each in _checks(request)
        if not hasattr(each, "is_status")
    ]
    return {"total_count": len(found), "check_runs": forge.page(request, found)}


@route(f"GET {REPO}/commits/{{ref}}/status")
def get_status(forge, request):
    found = [
        {"id": each.id, "context": each.name, "state": each.state, "description": each.log}
        for each in _checks(request)
        if hasattr(each, "is_status")
    ]
    return {"total_count": len(found), "statuses": forge.page(request, found)}


@route(f"GET {REPO}/actions/jobs/{{job_id}}/logs")
def get_log(forge, request):
    return Reply(302, headers={"location": f"{forge.log_site}/logs/{request.at['job_id']}"})
