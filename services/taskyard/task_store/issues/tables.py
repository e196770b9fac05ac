"""The tables of issues and of their dependencies."""

from sqlalchemy import BigInteger, Integer, Text

from taskyard.core import branches
from taskyard.core.times import micros
from taskyard.internal.v1.records_pb2 import Dependency
from taskyard.task_store.db.kinds import Kind, Row, folded, search_column
from taskyard.task_store.db.schema import Key, index, record_table
from taskyard.v1 import event_pb2
from taskyard.v1.issue_pb2 import Issue


def listed(*entries: str) -> str:
    """A list as a column holds it. A column contains `listed(entry)` just if it has that whole entry."""
    return folded("".join(f"\n{entry}\n" for entry in entries))


def _issue_columns(issue: Issue) -> Row:
    return {
        "number": issue.number,
        "status": issue.status,
        "assignee": folded(issue.assignee),
        "workflow": folded(issue.workflow),
        "owner": folded(issue.owner),
        "author_kind": issue.author.kind,
        "due": micros(issue.retry_time) or None,
        "search": search_column(issue.title, issue.description),
        "import_key": issue.key or None,
        "labels": listed(*issue.labels),
        "repositories": listed(*(word for each in issue.repositories for word in (each.name, each.url))),
        "unmerged_in": issue.workspace_id if branches.unmerged(issue) else None,
        "parent_id": issue.parent_id or None,
    }


_issues = record_table(
    "issues",
    number=BigInteger,
    status=Integer,
    assignee=Key,
    workflow=Key,
    owner=Key,
    author_kind=Integer,
    due=BigInteger,
    search=Text,
    import_key=Key,
    labels=Text,
    repositories=Text,
    unmerged_in=Key,
    parent_id=Key,
)
index(_issues, "workspace_id", "number", unique=True)
index(_issues, "workspace_id", "created")
index(_issues, "workspace_id", "status", "created")
index(_issues, "due")
index(_issues, "workspace_id", "import_key", unique=True, only_with="import_key")
index(_issues, "unmerged_in", "created")
index(_issues, "parent_id", "created")
ISSUES = Kind(
    "issue",
    _issues,
    Issue,
    _issue_columns,
    event_pb2.RECORD_KIND_ISSUE,
    event_fields=lambda issue: {"issue_id": issue.id},
    loop_columns=("due",),
)

_dependencies = record_table("dependencies", issue_id=Key, blocker_id=Key)
index(_dependencies, "issue_id", "created")
index(_dependencies, "blocker_id", "created")
DEPENDENCIES = Kind(
    "dependency",
    _dependencies,
    Dependency,
    lambda dependency: {"issue_id": dependency.issue_id, "blocker_id": dependency.blocker_id},
)
