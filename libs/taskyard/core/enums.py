"""The short spelling of enum values: `queued` for `TASK_STATUS_QUEUED`."""

from google.protobuf.descriptor import EnumDescriptor


def _prefix(enum: EnumDescriptor) -> str:
    return str(enum.values_by_number[0].name).removesuffix("UNSPECIFIED")


def word(enum: EnumDescriptor, number: int) -> str:
    """The short spelling of a value: empty if it is unset, and its number if a newer release added it."""
    if number not in enum.values_by_number:
        return str(number)
    return str(enum.values_by_number[number].name).removeprefix(_prefix(enum)).lower() if number else ""


def words(enum: EnumDescriptor) -> list[str]:
    """The short spellings of all of an enum's values."""
    return [word(enum, value.number) for value in enum.values if value.number]


def number(enum: EnumDescriptor, typed: str) -> int:
    """Read the short or the full spelling, in any letter case, with `-` or `_`."""
    name = _prefix(enum) + typed.strip().upper().replace("-", "_").removeprefix(_prefix(enum))
    if name not in enum.values_by_name:
        raise ValueError(f"{typed!r} is not one of {', '.join(words(enum))}")
    return int(enum.values_by_name[name].number)
