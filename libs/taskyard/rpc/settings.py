"""Settings of services. Each field is a flag (`--log-level`) and a variable (`TASKYARD_LOG_LEVEL`)."""

import argparse
from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_origin

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from taskyard.core.errors import InvalidArgument
from taskyard.core.text import format_duration, parse_duration, parse_size
from taskyard.rpc.channels import Endpoint, is_loopback, split_address


def _from_text(parse: Callable[[str], object]) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(value) if isinstance(value, str) else value)


def _positive(span: timedelta) -> timedelta:
    if span <= timedelta(0):
        raise ValueError("it must be longer than zero")
    return span


Duration = Annotated[timedelta, _from_text(parse_duration)]
Period = Annotated[Duration, AfterValidator(_positive)]
Size = Annotated[int, _from_text(parse_size)]
# A flag that may be repeated, and a variable with commas between its values.
Several = Annotated[list[str], NoDecode, _from_text(lambda text: text.replace(",", " ").split())]


def variable(field: str) -> str:
    """The name of the environment variable for a setting."""
    return f"TASKYARD_{field.upper()}"


class ServiceSettings(BaseSettings):
    """The settings that every service has."""

    model_config = SettingsConfigDict(env_prefix="TASKYARD_", env_ignore_empty=True)

    log_format: Annotated[Literal["text", "json"], _from_text(str.lower)] = Field(
        default="text", description="`text`, or `json` for one object a line."
    )
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _from_text(str.lower)] = Field(
        default="info", description="`debug`, `info`, `warning` or `error`."
    )
    metrics_listen: str = Field(default="", description="HOST:PORT for Prometheus metrics, in plain HTTP.")
    health_listen: str = Field(
        default="", description="HOST:PORT for gRPC health checks alone, in plain text, for probes."
    )
    tls_ca: Path | None = Field(
        default=None, description="The CA that signed the service that this one dials."
    )
    tls_cert: Path | None = Field(
        default=None, description="This service's certificate, to serve and to dial."
    )
    tls_key: Path | None = Field(default=None, description="That certificate's key.")
    allow_plaintext: bool = Field(default=False, description="Allow plain text beyond loopback.")

    @model_validator(mode="after")
    def _certificate_has_key(self) -> Self:
        if bool(self.tls_cert) != bool(self.tls_key):
            raise ValueError("TASKYARD_TLS_CERT and TASKYARD_TLS_KEY go together; set both or neither")
        return self

    def endpoint(self, address: str) -> Endpoint:
        """How to dial `address` with these TLS settings."""
        return Endpoint(address, self.tls_ca, self.tls_cert, self.tls_key, self.allow_plaintext)


class ServerSettings(ServiceSettings):
    """The settings of a service that listens for calls."""

    listen: str
    tls_client_ca: Path | None = Field(
        default=None, description="Require callers' certificates from this CA."
    )

    @model_validator(mode="after")
    def _listens_safely(self) -> Self:
        if self.tls_client_ca and not self.tls_cert:
            raise ValueError("TASKYARD_TLS_CLIENT_CA needs TASKYARD_TLS_CERT and TASKYARD_TLS_KEY")
        if not (is_loopback(split_address(self.listen)[0]) or self.tls_cert or self.allow_plaintext):
            raise ValueError(
                f"TASKYARD_LISTEN is {self.listen}, beyond loopback; set TASKYARD_TLS_CERT and "
                "TASKYARD_TLS_KEY, or pass --allow-plaintext"
            )
        return self


S = TypeVar("S", bound=BaseSettings)


def load_settings(kind: type[S], service: str, argv: Sequence[str]) -> S:
    """Read settings from `argv`, else from the environment. A bad value raises `InvalidArgument`."""
    parser = argparse.ArgumentParser(
        prog=f"taskyard serve {service}",
        description=kind.__doc__,
        epilog="Each flag is also a variable: --log-level is TASKYARD_LOG_LEVEL.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    for name, field in sorted(
        kind.model_fields.items(), key=lambda item: item[0] in ServiceSettings.model_fields
    ):
        default = format_duration(field.default) if isinstance(field.default, timedelta) else field.default
        shown = (
            f" Default: {default}."
            if default and not field.is_required() and not field.default_factory
            else ""
        )
        options: dict[str, Any] = {"metavar": "VALUE"}
        if field.annotation is bool:
            options = {"action": "store_true"}
        elif get_origin(field.annotation) is list:
            options["action"] = "append"
        parser.add_argument("--" + name.replace("_", "-"), help=f"{field.description}{shown}", **options)
    try:
        return kind(**vars(parser.parse_args(argv)))
    except ValidationError as error:
        problem = error.errors()[0]
        name = f"{variable(str(problem['loc'][0]))}: " if problem["loc"] else ""
        raise InvalidArgument(f"{name}{problem['msg'].removeprefix('Value error, ')}.") from error
