"""Everything that was added after the first release."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from google.protobuf.message import DecodeError

from taskyard.v1.issue_pb2 import Issue

revision = "0002"
down_revision = "0001"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def record_table(name: str, /, **columns: Any) -> None:
    """Create a table of records."""
    op.create_table(
        name,
        sa.Column("id", KEY, primary_key=True),
        sa.Column("workspace_id", KEY, nullable=False),
        sa.Column("created", sa.BigInteger, nullable=False),
        *(sa.Column(column, kind) for column, kind in columns.items()),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )


def index(table: str, *columns: str, unique: bool = False, only_with: str = "") -> None:
    """Create an index, which leaves out the rows whose first column, or the column `only_with`, is null."""
    needed = only_with or columns[0]
    present = None if needed in ("workspace_id", "created") else sa.text(f"{needed} IS NOT NULL")
    name = "_".join([table, "by", *columns]).replace("_id", "")
    op.create_index(name, table, list(columns), unique=unique, sqlite_where=present, postgresql_where=present)


def upgrade() -> None:
    """Apply each part of this migration."""
    _turns_per_workspace()
    _queue()
    _reused_checkpoints()
    _subscriptions()
    _forges()
    _notifiers()
    _skills_and_prices()
    _attachments()
    _tokens_and_firings()
    _issues()
    _dependencies()
    _people()


def _turns_per_workspace() -> None:
    op.create_table(
        "workspace_turns",
        sa.Column("workspace_id", KEY, primary_key=True),
        sa.Column("number", sa.BigInteger, nullable=False),
    )
    if op.get_context().dialect.name == "postgresql":
        # A store of the first release trusts its cache when this sequence has risen by exactly one. It
        # cannot see the turns of newer stores, so while it still runs it must never trust that cache.
        op.execute("ALTER SEQUENCE turns INCREMENT BY 2")
    columns = (sa.Column(name, KEY, nullable=False) for name in ("table_name", "column_name", "value"))
    op.create_table("trash", *columns)
    record_table("set_aside")


def _queue() -> None:
    op.add_column("links", sa.Column("lease_end", sa.BigInteger))
    op.add_column("links", sa.Column("free_disk", sa.BigInteger))
    record_table("lookouts", due=sa.BigInteger)
    op.add_column("links", sa.Column("kept", sa.Integer))
    record_table("invitations")
    record_table("daily_totals")
    op.add_column("tasks", sa.Column("due", sa.BigInteger))
    index("tasks", "due")
    op.drop_index("tasks_by_route_rank_created", "tasks")
    index("tasks", "workspace_id", "route", "rank", "created", only_with="route")


def _forges() -> None:
    record_table("forges", name=KEY)
    index("forges", "workspace_id", "name", unique=True)
    record_table("forge_webhooks")
    record_table("loans", waits_for=KEY)
    record_table("forge_links", forge=KEY, repository=KEY, ticket=KEY, issue_id=KEY, active_in=KEY)
    index("forge_links", "workspace_id", "forge", "repository", "ticket", unique=True, only_with="ticket")
    index("forge_links", "issue_id")
    index("forge_links", "active_in", "created")


def _reused_checkpoints() -> None:
    op.add_column("uploads", sa.Column("parent_id", KEY))
    index("uploads", "parent_id")
    op.add_column("chunks", sa.Column("inflated_size", sa.Integer))


def _skills_and_prices() -> None:
    for table in ("skills", "prices"):
        record_table(table, name=KEY)
        index(table, "workspace_id", "name", unique=True)


def _attachments() -> None:
    record_table("attachments", thread_id=KEY, comment_id=KEY, unattached_since=sa.BigInteger)
    index("attachments", "thread_id", "created")
    index("attachments", "comment_id")
    index("attachments", "unattached_since")
    op.create_table(
        "attachment_chunks",
        sa.Column("attachment_id", KEY, primary_key=True),
        sa.Column("start", sa.BigInteger, primary_key=True),
        sa.Column("workspace_id", KEY, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )


def _subscriptions() -> None:
    record_table("subscriptions", name=KEY, position=sa.BigInteger)
    index("subscriptions", "workspace_id", "name", unique=True)


def _tokens_and_firings() -> None:
    op.add_column("credentials", sa.Column("maker_id", KEY))
    index("credentials", "maker_id")
    op.create_table(
        "token_uses",
        sa.Column("id", KEY, primary_key=True),
        sa.Column("workspace_id", KEY, nullable=False),
        sa.Column("used", sa.BigInteger, nullable=False),
    )
    record_table("queued_firings", autopilot_id=KEY, due=sa.BigInteger)
    index("queued_firings", "autopilot_id", "created")
    index("queued_firings", "due")
    op.add_column("tasks", sa.Column("ended", sa.BigInteger))


def _issues() -> None:
    op.add_column("uploads", sa.Column("kept_until", sa.BigInteger))
    added: dict[str, Any] = {
        "import_key": KEY,
        "labels": sa.Text,
        "repositories": sa.Text,
        "unmerged_in": KEY,
    }
    for name, kind in added.items():
        op.add_column("issues", sa.Column(name, kind))
    index("issues", "workspace_id", "import_key", unique=True, only_with="import_key")
    index("issues", "unmerged_in", "created")

    # The issues that exist have no key, label or merge, but they can have repositories and work.
    issues = sa.table("issues", *map(sa.column, ("id", "body", *added)))
    database, last = op.get_bind(), ""
    batch = sa.select(issues.c.id, issues.c.body).order_by(issues.c.id).limit(100)
    while rows := database.execute(batch.where(issues.c.id > last)).all():
        for last, body in rows:
            try:
                issue = Issue.FromString(bytes(body))
            except DecodeError:
                continue  # The store sets a damaged record aside when it comes upon it.
            names = "".join(f"\n{each.name}\n{each.url}\n" for each in issue.repositories).casefold()
            changed = any(
                each.url and (each.snapshot_commit or each.head_commit != each.base_commit)
                for each in issue.work.repositories
            )
            values = {"repositories": names, "unmerged_in": issue.workspace_id if changed else None}
            database.execute(issues.update().where(issues.c.id == last).values(values))


def _dependencies() -> None:
    record_table("dependencies", issue_id=KEY, blocker_id=KEY)
    index("dependencies", "issue_id", "created")
    index("dependencies", "blocker_id", "created")
    op.add_column("issues", sa.Column("parent_id", KEY))
    index("issues", "parent_id", "created")
    index("steps", "workspace_id", "status")


def _people() -> None:
    record_table("people", name=KEY)
    index("people", "workspace_id", "name", unique=True)
    op.add_column("credentials", sa.Column("person", KEY))
    record_table("sign_ins", person=KEY, maker_id=KEY, expires=sa.BigInteger)
    op.create_table(
        "audit",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("workspace_id", KEY, nullable=False),
        sa.Column("created", sa.BigInteger, nullable=False),
        sa.Column("actor", KEY),
        sa.Column("issue_id", KEY),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    index("audit", "workspace_id", "position")
    index("audit", "issue_id", "position")
    op.add_column("inbox", sa.Column("people", sa.Text))
    op.add_column("inbox", sa.Column("read_by", sa.Text))
    op.add_column("issues", sa.Column("owner", KEY))


def _notifiers() -> None:
    record_table("notifiers", name=KEY)
    index("notifiers", "workspace_id", "name", unique=True)
