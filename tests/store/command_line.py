"""The real `taskyard` command, in this process, calling the harness's store."""

import io
import shlex
from contextlib import redirect_stderr, redirect_stdout

from taskyard.cli import root


class Channel:
    """Stands in for the gRPC channel of the command's client."""

    def __init__(self, store):
        self.store = store

    def close(self):
        pass

    def unary_unary(self, path, **_):
        def call(request, timeout, metadata):
            response = getattr(self.store, path.rpartition("/")[2])(**_fields(request, metadata))
            self.store.sync()
            return response

        return call

    def unary_stream(self, path, **_):
        def call(request, timeout, metadata):
            return _Stream(self.store.watch(path.rpartition("/")[2], **_fields(request, metadata)))

        return call

    stream_unary = unary_unary  # The command uploads nothing, but its stubs ask for this.


class _Stream:
    def __init__(self, messages):
        self.messages, self.cancel = messages, messages.close

    def __iter__(self):
        return self.messages


def _fields(request, metadata):
    token = dict(metadata)["authorization"].removeprefix("Bearer ")
    return {"as_token": token} | {field.name: value for field, value in request.ListFields()}


def run(command, code=0):
    """Run the words after `taskyard`, expect an exit code unless that is None, and return all output."""
    output = io.TextIOWrapper(
        io.BytesIO(), encoding="utf-8", write_through=True
    )  # A patch is written as bytes.
    with redirect_stdout(output), redirect_stderr(output):
        exited = root.run(shlex.split(command) if isinstance(command, str) else command)
    printed = output.buffer.getvalue().decode()
    assert code in (None, exited), printed
    return printed
