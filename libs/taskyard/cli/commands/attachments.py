"""Attachments: the `--attach` option, how they are listed, and the `attachment` group."""

from collections.abc import Iterable
from pathlib import Path

import click

from taskyard.cli import terminal, views
from taskyard.cli.invocation import Group, client
from taskyard.client.attachments import upload_request
from taskyard.core import attachments, limits
from taskyard.core.errors import AlreadyExists
from taskyard.core.text import format_size
from taskyard.v1.attachment_pb2 import Attachment, DeleteAttachmentRequest

attach_option = click.option(
    "--attach",
    multiple=True,
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help=f"A screenshot or any file for the agent, up to {format_size(limits.ATTACHMENT_BYTES)}. Repeatable.",
)


def upload(paths: Iterable[Path]) -> list[str]:
    """Upload files and return their IDs. If one cannot be read or is too large, none is sent."""
    requests = [upload_request(path) for path in dict.fromkeys(paths)]
    return [client().attachments.UploadAttachment(request).attachment.id for request in requests]


def show_attachments(files: Iterable[Attachment], indent: int = 0) -> None:
    """Print a line for each file, with the command that downloads it."""
    for each in files:
        terminal.say(
            " " * indent,
            ("Attached: ", "dim"),
            f"{each.name} ({format_size(each.size)})  ",
            (f"taskyard attachment download {views.short(each.id)}", "cyan"),
        )


attachment = Group("attachment", help="Download and delete the files of issues and comments.")


@attachment.command()
@click.argument("key", metavar="ATTACHMENT")
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    help="The file to write, or the folder to put it in; by default this folder.",
)
def download(key: str, output: Path | None) -> None:
    """Save an attachment. A file that exists is replaced only if --output names it."""
    record, data = client().download_attachment(key)
    named = output or Path()
    path = named / attachments.file_name(record) if named.is_dir() else named
    try:
        with path.open("wb" if path == named else "xb") as file:
            file.write(data)
    except FileExistsError as error:
        raise AlreadyExists(f"The file {path} exists already; name another with --output.") from error
    views.report(record, f"Saved {path} ({format_size(record.size)}).")


@attachment.command()
@click.argument("key", metavar="ATTACHMENT")
def delete(key: str) -> None:
    """Delete an attachment for good."""
    record = client().attachments.DeleteAttachment(DeleteAttachmentRequest(attachment=key)).attachment
    views.report(record, f"Deleted the attachment {record.name}.")
