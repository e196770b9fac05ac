"""Which page of the console deals with an inbox item."""

from taskyard.v1 import inbox_pb2 as pb

_BY_KIND = {
    pb.INBOX_KIND_QUOTA: "/runtimes",
    pb.INBOX_KIND_RUNTIME_HELD: "/runtimes",
    pb.INBOX_KIND_SET_ASIDE: "/inbox",
}


def _step_of(item: pb.InboxItem) -> str:
    """The node of the step that an item is about, if any. Release 0.1.0 stored only the step's ID."""
    if item.kind == pb.INBOX_KIND_REVIEW and item.subject_id not in ("", item.issue_id):
        return item.action.arguments.get("node") or item.subject_id
    return item.action.arguments.get("node", "")


def page_of(item: pb.InboxItem) -> str:
    """The page's path, such as `/issues/12`."""
    if item.issue_id:
        step = _step_of(item)
        return f"/issues/{item.issue_number}" + (f"?step={step}" if step else "")
    if item.chat_id:
        return f"/chats/{item.chat_id}"
    if item.kind in _BY_KIND:
        return _BY_KIND[item.kind]
    if item.task_id:
        return f"/tasks/{item.task_id}"
    is_autopilots = item.kind in (pb.INBOX_KIND_FAILURE, pb.INBOX_KIND_SCHEDULE_SKIPPED)
    return "/autopilots" if is_autopilots else "/inbox"
