"""The scheduler's settings, which hold every timing of the system."""

from datetime import timedelta
from typing import Self

from pydantic import Field, model_validator

from taskyard.core.text import format_duration
from taskyard.internal.v1.store_pb2 import Timings
from taskyard.rpc.channels import DEFAULT_GRPC_PORT
from taskyard.rpc.settings import Duration, Period, ServerSettings, Several


class SchedulerSettings(ServerSettings):
    """Serves the public API, holds the runtimes' streams and keeps every clock."""

    listen: str = Field(default=f"127.0.0.1:{DEFAULT_GRPC_PORT}", description="HOST:PORT to serve on.")
    store: str = Field(
        default="127.0.0.1:7601", description="The task-store's address, or several with commas."
    )
    service_token: Several = Field(
        min_length=1, description="The secret that the task-store knows; the first is used."
    )
    heartbeat_interval: Period = Field(default=timedelta(seconds=15), description="How often runtimes beat.")
    offline_after: Period = Field(
        default=timedelta(seconds=45), description="The silence that makes a runtime offline."
    )
    dispatch_timeout: Period = Field(
        default=timedelta(minutes=5), description="How long a tool may take to start."
    )
    run_timeout: Period = Field(default=timedelta(hours=2.5), description="How long an attempt may run.")
    stall_timeout: Period = Field(
        default=timedelta(minutes=30), description="How long a tool may show no activity."
    )
    sweep_interval: Period = Field(
        default=timedelta(seconds=30), description="How often to look for what a lost wake-up left undone."
    )
    drain_timeout: Duration = Field(
        default=timedelta(seconds=20),
        description="How long a runtime that is stopping lets its tools finish.",
    )
    checkpoint_interval: Period = Field(
        default=timedelta(minutes=2), description="How often changed files are saved."
    )
    retry_backoff: Duration = Field(
        default=timedelta(seconds=5), description="The first pause before a step or an issue is retried."
    )

    @model_validator(mode="after")
    def _window_holds_two_beats(self) -> Self:
        if self.offline_after < 2 * self.heartbeat_interval:
            raise ValueError(
                f"TASKYARD_OFFLINE_AFTER ({format_duration(self.offline_after)}) must be at least twice "
                f"TASKYARD_HEARTBEAT_INTERVAL ({format_duration(self.heartbeat_interval)})"
            )
        return self

    def timings(self) -> Timings:
        """The settings that the store's rules depend on."""
        return Timings(**{field.name: getattr(self, field.name) for field in Timings.DESCRIPTOR.fields})
