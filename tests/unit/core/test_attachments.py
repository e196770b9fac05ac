"""Attachments' names and types."""

import shlex

import pytest

from taskyard.core import attachments
from taskyard.v1.attachment_pb2 import Attachment


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Screenshot 2026-01-02 at 9.41\u202fAM.png", "Screenshot_2026-01-02_at_9.41_AM.png"),
        ("größe 日本.tar.gz", "größe_日本.tar.gz"),
        ("../../.ssh/authorized_keys", "ssh_authorized_keys"),
        ("..", "file"),
        ("--help", "help"),
        ('a"; b=$(c)\r\nSet-Cookie: d', "a_b_c_Set-Cookie_d"),
        ("\U00020000" * 200 + "." + "\U00020000" * 50, "\U00020000" * 50 + "." + "\U00020000" * 11),
    ],
)
def test_any_name_becomes_one_plain_part_of_a_path(name, expected):
    found = attachments.file_name(Attachment(name=attachments.tidy_name(name)))
    assert shlex.split(found) == [expected]
    assert len(found.encode()) <= 255


def test_only_raster_images_are_pictures():
    starts = [b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff\xe0", b"GIF89a", b"RIFF\n\0\0\0WEBP"]
    assert [attachments.media_type(start) for start in starts] == list(attachments.PICTURES)
    others = [b"", b"<svg/>", b"<html>GIF89a", b"%PDF-1.7", b"RIFF\0\0\0\0WAVE"]
    assert {attachments.media_type(data) for data in others} == {attachments.ANY_BYTES}
