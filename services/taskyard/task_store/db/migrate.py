"""Brings the database up to this release's schema, at every start."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from taskyard.core.errors import FailedPrecondition
from taskyard.task_store.db.dialects import Dialect


def alembic_config() -> Config:
    """Alembic's settings, which say where the migrations are."""
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    return config


def migrate(dialect: Dialect) -> None:
    """Migrate in one transaction, so replicas that start together do it once, and all or nothing."""
    config = alembic_config()
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with dialect.engine.connect() as connection:
        dialect.lock(connection)
        current = MigrationContext.configure(connection).get_current_revision()
        if current and current not in known:
            raise FailedPrecondition(
                f"The database has schema {current}, from a newer release of Taskyard; "
                "it was left untouched, so upgrade Taskyard.",
                "NEWER_DATABASE",
            )
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
        connection.commit()
