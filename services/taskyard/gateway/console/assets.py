"""Style sheets and scripts, under an address that changes with their content."""

import hashlib
from pathlib import Path, PurePosixPath

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

_FOLDER = Path(__file__).parent / "static"
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {
    path.relative_to(_FOLDER).as_posix(): path.read_bytes()
    for path in sorted(_FOLDER.rglob("*"))
    if path.suffix in _TYPES
}
# The first sheet that names a layer fixes its rank, so `base.css`, which names them all, comes first.
_SHEETS = sorted((name for name in _FILES if name.endswith(".css")), key=lambda name: name != "css/base.css")
# A page waits for its styles, so they travel as one file.
_SERVED = _FILES | {"console.css": b"".join(_FILES[name] for name in _SHEETS)}

VERSION = hashlib.sha256(b"".join(_FILES.values())).hexdigest()[:12]
MODULES = [name for name in _FILES if name.endswith(".js")]


async def serve(request: Request) -> Response:
    """Serve a file, to be cached for good if the address has this release's version."""
    name = request.path_params["name"]
    if name not in _SERVED:
        raise HTTPException(404)
    response = Response(_SERVED[name], media_type=_TYPES[PurePosixPath(name).suffix])
    if request.path_params["version"] == VERSION:  # During an upgrade, a page may ask for another.
        response.headers["cache-control"] = "public, max-age=31536000, immutable"
    return response
