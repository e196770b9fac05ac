"""Keeping secrets out of a session's files, before they go into a checkpoint."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from taskyard.core.limits import SHORTEST_SECRET
from taskyard.runtime_agent.reports.masking import MASK


def mask_files(folder: Path, secrets: Iterable[str]) -> None:
    """Mask the secrets in every file below a folder that only the runtime can write."""
    plain = {secret for secret in secrets if len(secret) >= SHORTEST_SECRET}
    # A tool's output is often JSON that is quoted inside other JSON.
    once = _quoted(plain)
    in_json = once | _quoted(once)
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        # In JSON, a secret's own quotes could only match the quotes of the structure, and break that.
        if spellings := in_json if path.suffix in (".json", ".jsonl") else in_json | plain:
            _mask_file(path, [spelling.encode(errors="surrogateescape") for spelling in spellings])


def _quoted(texts: set[str]) -> set[str]:
    return {json.dumps(text, ensure_ascii=only_ascii)[1:-1] for text in texts for only_ascii in (True, False)}


def _mask_file(path: Path, spellings: list[bytes]) -> None:
    content = path.read_bytes()
    if found := sorted((each for each in spellings if each in content), key=len, reverse=True):
        path.write_bytes(re.sub(b"|".join(map(re.escape, found)), MASK.encode(), content))
