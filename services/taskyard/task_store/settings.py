"""The task-store's settings."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field, field_validator

from taskyard.core import limits
from taskyard.rpc.home import default_database_url
from taskyard.rpc.settings import Period, ServerSettings, Several, Size

_SHORTEST_TOKEN = 16


class StoreSettings(ServerSettings):
    """Keeps the database, and applies the rules to it. Only schedulers should reach it."""

    listen: str = Field(default="127.0.0.1:7601", description="HOST:PORT to serve on.")
    database_url: str = Field(
        default_factory=default_database_url,
        description="sqlite:///FILE or postgresql://USER@HOST/DATABASE. Default: a file in TASKYARD_HOME.",
    )
    direct_database_url: str = Field(
        default="", description="If --database-url leads to a pooler in transaction mode: PostgreSQL itself."
    )
    service_token: Annotated[Several, Field(min_length=1)] = Field(
        description="The secret that schedulers present. Give two while you rotate it."
    )
    operator_token: str = Field(
        default="", description="A first operator's token, stored unless it is known."
    )
    member_token: str = Field(default="", description="A first member's token for the workspace `default`.")
    runtime_token: str = Field(default="", description="A first runtime's token for the workspace `default`.")
    connector_token: str = Field(default="", description="An integration's token for every workspace.")
    sign_in_token: str = Field(
        default="", description="A token with which a gateway signs people in to the workspace `default`."
    )
    first_person: str = Field(
        default="", description="The name of a first admin in `default`, whose token the operator's then is."
    )
    console_url: str = Field(
        default="", description="The console's address, for `taskyard login` and invitations."
    )
    calls_per_second: float = Field(
        default=500,
        ge=0.1,
        description="The rate that each token may keep up, after a burst of a minute's worth.",
    )
    max_checkpoint_size: Size = Field(
        default=256 * limits.MIB, description="The largest checkpoint, like 256MiB."
    )
    log_retention: Period = Field(default=timedelta(days=30), description="How long task logs are kept.")
    event_retention: Period = Field(default=timedelta(days=30), description="How long events are kept.")
    subscription_retention: Period = Field(
        default=timedelta(days=90),
        description="How long events are kept that a subscription has not acknowledged.",
    )
    history_retention: Period | None = Field(
        default=None,
        description="How long finished tasks, their comments, inbox items and firings stay. Unset: for good.",
    )
    checkpoint_retention: Period = Field(
        default=timedelta(days=30), description="How long the checkpoints of finished work are kept."
    )

    @field_validator(
        "service_token", "operator_token", "member_token", "runtime_token", "connector_token", "sign_in_token"
    )
    @classmethod
    def _hard_to_guess(cls, value: str | list[str]) -> str | list[str]:
        # A Secret made with echo ends in a newline.
        value = value.strip() if isinstance(value, str) else value
        if any(0 < len(token) < _SHORTEST_TOKEN for token in ([value] if isinstance(value, str) else value)):
            raise ValueError(
                f"a token needs at least {_SHORTEST_TOKEN} characters; try `openssl rand -hex 20`"
            )
        return value
