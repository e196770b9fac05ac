"""What makes a folder a skill, by the Agent Skills specification (https://agentskills.io/specification)."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import yaml

from taskyard.core import limits
from taskyard.core.errors import InvalidArgument
from taskyard.core.text import format_size, headline
from taskyard.v1.skill_pb2 import Skill, SkillFile

MAIN_FILE = "SKILL.md"
PATH_BYTES = 255

_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_FRONT_MATTER_BYTES = 16 * limits.KIB
_MOST_CHARACTERS = {"name": 64, "description": 1024, "compatibility": 500}


def refusal(problem: str) -> InvalidArgument:
    """The error for something that is not a valid skill."""
    return InvalidArgument(problem, "BAD_SKILL")


def content(file: SkillFile) -> bytes:
    """The bytes of a skill's file."""
    return file.data or file.text.encode()


def prepare(skill: Skill) -> None:
    """Check a skill, bring its files into their stored form, and fill in its description."""
    if len(skill.files) > limits.SKILL_FILES:
        raise InvalidArgument(f"files: a skill has at most {limits.SKILL_FILES:,}.", "TOO_LARGE")
    for file in skill.files:
        _tidy(file)
    _check_paths(file.path for file in skill.files)
    skill.files.sort(key=lambda file: (file.path != MAIN_FILE, file.path))
    fields = front_matter(skill)
    if fields["name"] != skill.name:
        raise refusal(
            f"{MAIN_FILE}: it gives the name {fields['name']!r}, but the skill is {headline(skill.name)!r}; "
            "make them the same."
        )
    skill.description = fields["description"]


def front_matter(skill: Skill) -> dict[str, str]:
    """The checked fields at the head of the skill's main file. Those that are not text are left out."""
    main = next((file for file in skill.files if file.path.lower() == MAIN_FILE.lower()), None)
    if main is None:
        raise refusal(f"files: a skill needs a {MAIN_FILE} at the top of its folder.")
    _tidy(main)
    if main.data:
        raise refusal(f"{MAIN_FILE}: it is not UTF-8 text; save it as UTF-8.")
    if not (block := _FRONT_MATTER.match(main.text)):
        raise refusal(
            f"{MAIN_FILE}: it must begin with front matter: `name` and `description` between lines of ---."
        )
    fields = _read_fields(block[1])
    for field in ("name", "description"):
        if not fields.get(field):
            raise refusal(f"{MAIN_FILE}: its front matter needs a `{field}`, as text.")
    for field, most in _MOST_CHARACTERS.items():
        if len(fields.get(field, "")) > most:
            raise refusal(f"{MAIN_FILE}: its `{field}` is longer than {most:,} characters.")
    if not _NAME.fullmatch(fields["name"]):
        raise refusal(
            f"{MAIN_FILE}: the name {fields['name']!r} will not do; use lower-case letters and digits, "
            "with single hyphens between them."
        )
    return fields


class _ShallowLoader(yaml.SafeLoader):
    """Stops at deeply nested brackets, on which PyYAML would hold the workspace's turn for seconds."""

    _MOST_OPEN_BRACKETS = 20

    def fetch_flow_collection_start(self, TokenClass: type[yaml.Token]) -> None:
        """Note an opening bracket, unless too many are open."""
        if self.flow_level >= self._MOST_OPEN_BRACKETS:
            raise RecursionError
        super().fetch_flow_collection_start(TokenClass)


def _read_fields(text: str) -> dict[str, str]:
    """Fields that the specification does not name are allowed, since several tools have their own."""
    if len(text.encode()) > _FRONT_MATTER_BYTES:
        raise refusal(f"{MAIN_FILE}: its front matter is larger than {format_size(_FRONT_MATTER_BYTES)}.")
    try:
        # Composing builds no objects and expands no aliases.
        top = yaml.compose(text, _ShallowLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 2}" if error.problem_mark else ""
        raise refusal(
            f"{MAIN_FILE}{line}: its front matter is not YAML ({error.problem}); put quotes around text "
            "that starts with a symbol or has ': ' in it."
        ) from error
    except (yaml.YAMLError, RecursionError) as error:
        raise refusal(f"{MAIN_FILE}: its front matter has control characters, or nests too deep.") from error
    except (ValueError, OverflowError) as error:  # PyYAML passes these on from `chr` and `int`.
        raise refusal(
            f"{MAIN_FILE}: its front matter has an escape or a number that is out of range."
        ) from error
    pairs = top.value if isinstance(top, yaml.MappingNode) else []
    fields: dict[str, str] = {}
    for key, value in (pair for pair in pairs if isinstance(pair[0], yaml.ScalarNode)):
        if key.value in fields:
            raise refusal(f"{MAIN_FILE}: its front matter has {headline(key.value)!r} twice; keep one.")
        is_text = isinstance(value, yaml.ScalarNode) and not value.tag.endswith(":null")
        # An escape in quotes can spell a NUL or half a surrogate pair, and neither can be stored.
        fields[key.value] = re.sub("[\0\ud800-\udfff]", "", value.value).strip() if is_text else ""
    return fields


def _tidy(file: SkillFile) -> None:
    data = content(file)
    file.ClearField("content")
    if data:
        file.data = data
        with suppress(UnicodeDecodeError):
            if b"\0" not in data:
                file.text = data.decode()
    file.path = file.path.removeprefix("./")
    if file.path.lower() == MAIN_FILE.lower():
        # Tools look for this exact name, and some miss front matter behind a BOM or with CRLF.
        file.path = MAIN_FILE
        if file.text:
            file.text = file.text.removeprefix("\ufeff").replace("\r\n", "\n")


def _check_paths(paths: Iterable[str]) -> None:
    files: set[str] = set()
    folders: set[str] = set()
    for path in paths:
        shown, parts = repr(headline(path)), path.split("/")
        if path.startswith("/") or ".." in re.split(r"[/\\]", path):
            raise refusal(f"files: the path {shown} leaves the skill's folder.")
        if not path.isprintable() or "\\" in path or {"", ".", ".git"} & {part.lower() for part in parts}:
            raise refusal(f"files: the path {shown} will not do; write it like scripts/check.sh.")
        if len(path.encode()) > PATH_BYTES:
            raise refusal(f"files: the path {shown} is longer than {PATH_BYTES} bytes.")
        # A runtime's file system may not tell letter cases or Unicode forms apart.
        plain = unicodedata.normalize("NFC", path).casefold().split("/")
        key, above = "/".join(plain), {"/".join(plain[:depth]) for depth in range(1, len(plain))}
        if key in files or key in folders or above & files:
            raise refusal(f"files: the path {shown} clashes with another.")
        files.add(key)
        folders |= above
