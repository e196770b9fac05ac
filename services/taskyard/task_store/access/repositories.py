"""Repositories: the registered ones, and the references to them or to bare URLs."""

import re
from collections.abc import Sequence

from taskyard.core import limits, names
from taskyard.core.errors import InvalidArgument
from taskyard.core.text import headline
from taskyard.task_store.access.tables import REPOSITORIES
from taskyard.task_store.calls import checks, lookup
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.catalog import Catalog
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import repository_pb2 as pb

# A path, a URL, or scp's USER@HOST:PATH. Never an option, nor a helper such as ext:: that runs a command.
_LOCATION = re.compile(r"/.*|(https?|ssh|git|file)://[^-].*|\w[\w.@-]*:(?!:|//).+")
_BRANCH = re.compile(r"(\w[^\s~^:?*\[\\]*)?")


def _check_location(url: str, host: str) -> None:
    if len(url) > 2000 or not url.isprintable() or not _LOCATION.fullmatch(url):
        raise InvalidArgument(
            f"url: {headline(url)!r} is neither a git URL nor an absolute path.", "BAD_REPOSITORY"
        )
    if re.match(r"\w+://[^/]*:[^/]*@", url):
        raise InvalidArgument(
            "url: it holds a password, which viewers could read; give the runtime a git credential helper.",
            "BAD_REPOSITORY",
        )
    if len(host) > 255:
        raise InvalidArgument("host: it is too long for a host's name.")


def _prepare(tx: Tx, repository: pb.Repository) -> None:
    _check_location(repository.url, repository.host)
    if not _BRANCH.fullmatch(repository.base_branch) or ".." in repository.base_branch:
        raise InvalidArgument(f"base_branch: {headline(repository.base_branch)!r} is not a branch's name.")
    checks.size("repository", repository.ByteSize(), 32 * limits.KIB)


CATALOG = Catalog(
    REPOSITORIES,
    ("url", "host", "base_branch", "setup", "push", "pull_request", "no_checkpoints"),
    _prepare,
    names.is_folder_name,
    "repo",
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
    if len({ref.host for ref in refs if ref.host}) > 1:
        raise InvalidArgument("repositories: they are paths on different hosts, so no runtime has them all.")
    return refs


def _resolve(tx: Tx, workspace_id: str, ref: pb.RepositoryRef) -> pb.RepositoryRef:
    if not ref.url:
        registered = CATALOG.find(tx, workspace_id, ref.name)
        return pb.RepositoryRef(name=registered.name, url=registered.url, host=registered.host)
    _check_location(ref.url, ref.host)
    known = _registered(tx, workspace_id, ref)
    last_part = re.split("[/:]", ref.url.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
    name = (
        ref.name
        or (known and known.name)
        or re.sub(r"[^\w.-]+", "-", last_part, flags=re.A).strip("._-")[:63]
    )
    if ref.name and not names.is_folder_name(ref.name):
        raise InvalidArgument(f"repositories: {headline(ref.name)!r} will not do as a name; {names.RULE}.")
    return pb.RepositoryRef(
        name=name or "repository", url=ref.url, host=ref.host or (known.host if known else "")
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
    return repository


@rpc
def create_repository(
    tx: Tx, caller: Caller, request: pb.CreateRepositoryRequest
) -> pb.CreateRepositoryResponse:
    """Register a repository."""
    return pb.CreateRepositoryResponse(repository=CATALOG.create(tx, caller.workspace_id, request.repository))


@rpc
def get_repository(tx: Tx, caller: Caller, request: pb.GetRepositoryRequest) -> pb.GetRepositoryResponse:
    """Give one registered repository."""
    return pb.GetRepositoryResponse(repository=CATALOG.find(tx, caller.workspace_id, request.repository))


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
    repository = CATALOG.update(tx, caller.workspace_id, request.repository, request.update_mask)
    return pb.UpdateRepositoryResponse(repository=repository)


@rpc
def delete_repository(
    tx: Tx, caller: Caller, request: pb.DeleteRepositoryRequest
) -> pb.DeleteRepositoryResponse:
    """Forget a repository's settings. Work that refers to it keeps its URL."""
    tx[REPOSITORIES].delete(CATALOG.find(tx, caller.workspace_id, request.repository))
    return pb.DeleteRepositoryResponse()
