"""Reads the JSON that tools print without trusting its shape."""

import json
from collections.abc import Iterator

# No real count or price comes near this, and sums of such numbers still fit the API's integers.
_LARGEST = 10**12


def clean(text: str) -> str:
    """Replace what the API or a database would refuse: NUL and halves of surrogate pairs."""
    return text.encode(errors="replace").decode().replace("\0", "\ufffd")


class Data:
    """A JSON value. Whatever is missing or of another type reads as empty, so nothing here raises."""

    def __init__(self, value: object = None) -> None:
        self.value = value

    @classmethod
    def parse(cls, text: str | bytes) -> "Data":
        """The object that the text holds, or an empty value if it holds anything else."""
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            return cls()
        return cls(value if isinstance(value, dict) else None)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __getitem__(self, key: str) -> "Data":
        return Data(self.value.get(key) if isinstance(self.value, dict) else None)

    def __iter__(self) -> Iterator["Data"]:
        return map(Data, self.value if isinstance(self.value, list) else ())

    def fields(self) -> dict[str, "Data"]:
        """The members of an object, by name."""
        return {clean(key): self[key] for key in self.value} if isinstance(self.value, dict) else {}

    @property
    def text(self) -> str:
        """The value if it is a string, made safe to store."""
        return clean(self.value) if isinstance(self.value, str) else ""

    @property
    def identifier(self) -> str | int | None:
        """The value if it can be an ID in JSON-RPC, which a reply repeats, and otherwise None."""
        return self.value if isinstance(self.value, str | int) else None

    @property
    def amount(self) -> float:
        """The value if it is a plausible count or price, and otherwise 0."""
        return self.value if isinstance(self.value, int | float) and 0 <= self.value <= _LARGEST else 0

    @property
    def count(self) -> int:
        """`amount` as a whole number."""
        return int(self.amount)

    @property
    def shown(self) -> str:
        """The value for a reader: text as it is, a list of text blocks as their text, the rest as JSON."""
        if self.value is None or isinstance(self.value, str):
            return self.text
        if isinstance(self.value, list) and all(block["type"].text for block in self):
            return "\n".join(block["text"].text or f"[{block['type'].text}]" for block in self)
        try:
            return clean(json.dumps(self.value, ensure_ascii=False))
        except RecursionError:
            return "[nested too deeply to show]"
