"""Keeping secrets out of all that leaves the runtime as text."""

import json
import re
from collections.abc import Iterable

MASK = "***"
_SHORTEST_LINE = 8  # Shorter lines of a secret, such as a lone brace, give nothing away.
_SHORTEST_START = 4  # Nor do fewer characters than this from the start of one.
_SHORTENED = " [shortened from "


def _spellings(secret: str) -> set[str]:
    """As it is, inside JSON, and line by line, which is how a key file reaches the log."""
    lines = {line.strip() for line in secret.splitlines() if len(line.strip()) >= _SHORTEST_LINE}
    return {secret.strip(), json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1], *lines}


class Masker:
    """Hides the given secrets, in each of the ways in which a tool is likely to print them."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets: list[str] = []
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        """Mask these too, from now on."""
        spellings = {spelling for secret in secrets if secret.strip() for spelling in _spellings(secret)}
        self._secrets = sorted({*self._secrets, *spellings}, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, self._secrets)) or "(?!)")

    @property
    def spellings(self) -> list[str]:
        """Every text that it masks."""
        return list(self._secrets)

    def mask(self, text: str) -> str:
        """Return the text with `***` in place of each secret."""
        if _SHORTENED in text:  # The cut may have gone through a secret.
            *pieces, last = text.split(_SHORTENED)
            ends = (
                safe + (MASK if len(rest) >= _SHORTEST_START else rest)
                for safe, rest in map(self.split, pieces)
            )
            text = _SHORTENED.join([*ends, last])
        for secret in self._secrets:
            if secret in text:  # Most text holds none, and this is far quicker than the pattern.
                return self._pattern.sub(MASK, text)
        return text

    def split(self, text: str) -> tuple[str, str]:
        """Split unfinished text in two: what can be masked now, and an end that may begin a secret."""
        cut = min((self._unfinished_at(text, secret) for secret in self._secrets), default=len(text))
        for match in self._pattern.finditer(text):
            if match.start() < cut < match.end():
                cut = match.start()
        return text[:cut], text[cut:]

    @staticmethod
    def _unfinished_at(text: str, secret: str) -> int:
        start = text.find(secret[0], max(len(text) - len(secret) + 1, 0))
        while start >= 0 and not secret.startswith(text[start:]):
            start = text.find(secret[0], start + 1)
        return start if start >= 0 else len(text)
