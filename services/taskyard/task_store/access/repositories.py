"""Repositories: the registered ones, and the references to them or to bare URLs."""

import re
from collections.abc import Sequence

from google.protobuf.field_mask_pb2 import FieldMask

from taskyard.core import capabilities, limits, names, work_checks
from taskyard.core.errors import InvalidArgument
from taskyard.core.repositories import tidy_paths
from taskyard.core.text import headline
from taskyard.task_store.access import forges
from taskyard.task_store.access.facts import RepositoryChanged
from taskyard.task_store.access.references import used_by
from taskyard.task_store.access.tables import REPOSITORIES
from taskyard.task_store.calls import checks, lookup
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.catalog import Catalog
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import repository_pb2 as pb

# A path, a URL, or scp's USER@HOST:PATH. Never an option, nor a helper such as ext:: that runs a command.
_LOCATION = re.compile(r"/.*|(https?|ssh|git|file)://[^-].*|\w[\w.@-]*:(?!:|//).+")
_COMMIT = re.compile("([0-9a-f]{40}|[0-9a-f]{64})?")
_BRANCH = re.compile(r"(\w[^\s~^:?*\[\\]*)?")


def _check_location(place: pb.Repository | pb.RepositoryRef) -> None:
    url = place.url
    if len(url) > 2000 or not url.isprintable() or not _LOCATION.fullmatch(url):
        raise InvalidArgument(
            f"url: {headline(url)!r} is neither a git URL nor an absolute path.", "BAD_REPOSITORY"
        )
    if re.match(r"\w+://[^/]*:[^/]*@", url):
        raise InvalidArgument(
            "url: it holds a password, which viewers could read; give the runtime a git credential helper.",
            "BAD_REPOSITORY",
        )
    if len(place.host) > 255:
        raise InvalidArgument("host: it is too long for a host's name.")
    if not re.fullmatch(r"[\w.-]{0,64}", place.machine_id, re.ASCII):
        raise InvalidArgument("machine_id: it takes up to 64 letters, digits, `-`, `_` and `.`.")


def _prepare(tx: Tx, repository: pb.Repository) -> None:
    _check_location(repository)
    tidy_paths(repository)
    forges.check_settings(tx, repository)
    if not _BRANCH.fullmatch(repository.base_branch) or ".." in repository.base_branch:
        raise InvalidArgument(f"base_branch: {headline(repository.base_branch)!r} is not a branch's name.")
    work_checks.validate(repository)
    checks.size("repository", repository.ByteSize(), 32 * limits.KIB)


CATALOG = Catalog(
    REPOSITORIES,
    (
        *("url", "host", "machine_id", "base_branch", "setup", "push", "pull_request", "no_checkpoints"),
        *("copy_files", "hooks", "sign", "sparse", "cache", "cache_inputs", "check", "max_fixes"),
        *("forge", "intake", "merge"),
    ),
    _prepare,
    names.is_folder_name,
    "repo",
    changed=RepositoryChanged,
)


def resolve(tx: Tx, workspace_id: str, given: Sequence[pb.RepositoryRef]) -> list[pb.RepositoryRef]:
    """Check references, and give each a name, a URL and a host."""
    if len(given) > limits.REPOSITORIES_PER_TASK:
        raise InvalidArgument(f"repositories: name at most {limits.REPOSITORIES_PER_TASK}.")
    refs = [_resolve(tx, workspace_id, ref) for ref in given]
    if len({ref.name.lower() for ref in refs}) < len(refs):
        raise InvalidArgument(
            "repositories: two have the same name; register one under another.", "BAD_REPOSITORY"
        )
    paths = [ref for ref in refs if ref.host]
    if len({ref.host for ref in paths}) > 1 and len({ref.machine_id or ref.host for ref in paths}) > 1:
        raise InvalidArgument("repositories: they are paths on different hosts, so no runtime has them all.")
    return refs


def _resolve(tx: Tx, workspace_id: str, ref: pb.RepositoryRef) -> pb.RepositoryRef:
    if not _COMMIT.fullmatch(ref.start_commit):
        raise InvalidArgument("start_commit: give a commit's full ID, in lower case.", "BAD_REPOSITORY")
    if not ref.url:
        registered = CATALOG.find(tx, workspace_id, ref.name)
        return _located(registered.name, registered, ref)
    _check_location(ref)
    known = _registered(tx, workspace_id, ref)
    last_part = re.split("[/:]", ref.url.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
    name = (
        ref.name
        or (known and known.name)
        or re.sub(r"[^\w.-]+", "-", last_part, flags=re.A).strip("._-")[:63]
    )
    if ref.name and not names.is_folder_name(ref.name):
        raise InvalidArgument(f"repositories: {headline(ref.name)!r} will not do as a name; {names.RULE}.")
    return _located(name or "repository", known if known and not ref.host else ref, ref)


def _located(name: str, place: pb.Repository | pb.RepositoryRef, given: pb.RepositoryRef) -> pb.RepositoryRef:
    return pb.RepositoryRef(
        name=name,
        url=place.url,
        host=place.host,
        machine_id=place.machine_id,
        start_commit=given.start_commit,
    )


def _registered(tx: Tx, workspace_id: str, ref: pb.RepositoryRef) -> pb.Repository | None:
    named = lookup.by_name(tx[REPOSITORIES], workspace_id, ref.name)
    if named and named.url == ref.url:
        return named
    return tx[REPOSITORIES].first("created", workspace_id=workspace_id, url=ref.url)


def with_settings(tx: Tx, workspace_id: str, ref: pb.RepositoryRef) -> pb.Repository:
    """A referenced repository, with the settings of the registered one that has its URL, if any."""
    repository = pb.Repository()
    if registered := _registered(tx, workspace_id, ref):
        repository.CopyFrom(registered)
    repository.name, repository.url, repository.host = ref.name, ref.url, ref.host
    repository.machine_id = ref.machine_id
    return repository


def needed_capabilities(tx: Tx, workspace_id: str, refs: Sequence[pb.RepositoryRef]) -> set[str]:
    """What a runtime must be able to do in order to work in these repositories as they are set up now."""
    needed = capabilities.for_repositories(with_settings(tx, workspace_id, ref) for ref in refs)
    return needed | {capabilities.START_COMMIT for ref in refs if ref.start_commit}


@rpc
def create_repository(
    tx: Tx, caller: Caller, request: pb.CreateRepositoryRequest
) -> pb.CreateRepositoryResponse:
    """Register a repository."""
    return pb.CreateRepositoryResponse(repository=CATALOG.create(tx, caller.workspace_id, request.repository))


@rpc
def get_repository(tx: Tx, caller: Caller, request: pb.GetRepositoryRequest) -> pb.GetRepositoryResponse:
    """Give one registered repository."""
    repository = CATALOG.find(tx, caller.workspace_id, request.repository)
    return pb.GetRepositoryResponse(
        repository=repository, used_by=used_by(tx, caller.workspace_id, "repository", repository.name)
    )


@rpc
def list_repositories(
    tx: Tx, caller: Caller, request: pb.ListRepositoriesRequest
) -> pb.ListRepositoriesResponse:
    """Give a page of the registered repositories, oldest first."""
    found, token = CATALOG.page(tx, caller.workspace_id, request)
    return pb.ListRepositoriesResponse(repositories=found, next_page_token=token)


@rpc
def update_repository(
    tx: Tx, caller: Caller, request: pb.UpdateRepositoryRequest
) -> pb.UpdateRepositoryResponse:
    """Change a registered repository's settings."""
    paths = checks.masked_paths(request.repository, request.update_mask, CATALOG.changeable)
    # A client that knows no machine IDs changes only the host, and the old machine's ID must not stay.
    mask = FieldMask(paths=[*paths, "machine_id"] if "host" in paths else paths)
    repository = CATALOG.update(tx, caller.workspace_id, request.repository, mask)
    return pb.UpdateRepositoryResponse(repository=repository)


@rpc
def delete_repository(
    tx: Tx, caller: Caller, request: pb.DeleteRepositoryRequest
) -> pb.DeleteRepositoryResponse:
    """Forget a repository's settings. Work that refers to it keeps its URL."""
    repository = CATALOG.find(tx, caller.workspace_id, request.repository)
    tx[REPOSITORIES].delete(repository)
    return pb.DeleteRepositoryResponse(
        used_by=used_by(tx, caller.workspace_id, "repository", repository.name)
    )
