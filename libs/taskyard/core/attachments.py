"""The rules for attachments: their size, their names, and which of them are pictures."""

import hashlib
import re
from pathlib import PurePosixPath

from taskyard.core import limits
from taskyard.core.errors import DataLoss, InvalidArgument
from taskyard.core.text import format_size, headline
from taskyard.v1.attachment_pb2 import Attachment

ANY_BYTES = "application/octet-stream"
# Each picture's media type maps to how its file begins. SVG is left out, because it can hold scripts.
PICTURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}

_NAME_CHARACTERS = 255
# At four bytes a character, a name of these lengths still fits the 255 bytes that file systems allow.
_STEM_CHARACTERS = 50
_SUFFIX_CHARACTERS = 12


def tidy_name(given: str) -> str:
    """A name as it is stored: one line of printable characters. Refuses one that is empty or too long."""
    if len(given) > _NAME_CHARACTERS:
        raise InvalidArgument(f"name: keep a file's name to {_NAME_CHARACTERS} characters.")
    if not (name := "".join(each if each.isprintable() else " " for each in given).strip()):
        raise InvalidArgument("name: it is empty; say what the file is called.", "EMPTY")
    return name


def check_size(name: str, size: int) -> None:
    """Refuse a file that is over the limit."""
    if size > limits.ATTACHMENT_BYTES:
        limit = format_size(limits.ATTACHMENT_BYTES)
        raise InvalidArgument(
            f"The file {headline(name)!r} is larger than {limit}, the limit for an attachment.", "TOO_LARGE"
        )


def check_digest(attachment: Attachment, data: bytes) -> None:
    """Refuse downloaded bytes that are not those that were uploaded."""
    if hashlib.sha256(data).hexdigest() != attachment.sha256:
        raise DataLoss(f"The attachment {attachment.id[:8]} is damaged.", "DAMAGED_RECORD")


def media_type(data: bytes) -> str:
    """The kind of picture that these bytes begin like, or else `ANY_BYTES`. A file's name has no say."""
    return next((kind for kind, start in PICTURES.items() if re.match(start, data)), ANY_BYTES)


def file_name(attachment: Attachment) -> str:
    """Its name as one part of a path: neither hidden nor an option, and with no need of quotes in a shell."""
    plain = PurePosixPath(re.sub(r"[^\w.-]+", "_", attachment.name).strip("._-") or "file")
    return plain.stem[:_STEM_CHARACTERS] + plain.suffix[:_SUFFIX_CHARACTERS]


def relative_path(attachment: Attachment) -> str:
    """Where it is in an attempt's folder of attachments. Files of the same name do not collide."""
    return f"{re.sub(r'[^0-9a-f]', '_', attachment.id[:8])}/{file_name(attachment)}"
