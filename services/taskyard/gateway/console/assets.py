"""Style sheets and scripts, under an address that changes with their content."""

import hashlib
from pathlib import Path

from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_FOLDER = Path(__file__).parent / "static"
_FILES = sorted(path for path in _FOLDER.rglob("*") if path.is_file())

VERSION = hashlib.sha256(b"".join(path.read_bytes() for path in _FILES)).hexdigest()[:12]
# The first sheet that names a layer fixes its rank, so `base.css`, which names them all, comes first.
STYLES = sorted((path.name for path in _FILES if path.suffix == ".css"), key=lambda name: name != "base.css")
MODULES = [path.name for path in _FILES if path.suffix == ".js"]


class Assets(StaticFiles):
    """Serves the static files."""

    def __init__(self) -> None:
        super().__init__(directory=_FOLDER)

    async def get_response(self, path: str, scope: Scope) -> Response:
        """Serve a file, to be cached for good if the address has this release's version."""
        response = await super().get_response(path, scope)
        if scope["path_params"]["version"] == VERSION:  # During an upgrade, a page may ask for another.
            response.headers["cache-control"] = "public, max-age=31536000, immutable"
        return response
