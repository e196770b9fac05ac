"""Services' own logs, on standard error."""

import contextlib
import logging
import os
import sys

import structlog
from structlog.typing import Processor


class _StandardError(structlog.WriteLogger):
    def msg(self, message: str) -> None:
        with contextlib.suppress(OSError):  # A full disk or a closed pipe must not stop the service.
            super().msg(message)

    debug = info = warning = error = critical = exception = msg


def configure_logging(service: str, log_format: str, level: str) -> None:
    """Send our logs and libraries' warnings to standard error, as `text` or `json`."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # gRPC's C core would log in another format.
    renderers: list[Processor] = (
        [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
        if log_format == "json"
        else [
            structlog.dev.ConsoleRenderer(
                colors=sys.stderr.isatty(),
                repr_native_str=True,  # This escapes control characters in users' text.
                exception_formatter=structlog.dev.plain_traceback,  # Others print local variables.
            )
        ]
    )
    stamp: list[Processor] = [
        lambda _logger, _method, event: {**event, "service": service},
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    structlog.configure(
        processors=[structlog.contextvars.merge_contextvars, *stamp, *renderers],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _StandardError(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # Libraries' warnings take the same form.
    handler = logging.StreamHandler(sys.stderr)
    strip = structlog.stdlib.ProcessorFormatter.remove_processors_meta
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processors=[strip, *stamp, *renderers]))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
