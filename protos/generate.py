"""Generate what is derived from the protos; with --check, fail if the committed copy is stale."""

import subprocess
import sys
import tempfile
from pathlib import Path

import reference
from google.protobuf.descriptor_pb2 import FileDescriptorSet

PROTOS = Path(__file__).resolve().parent
ROOT = PROTOS.parent
BIN = Path(sys.executable).parent


def generated() -> dict[Path, str]:
    with tempfile.TemporaryDirectory() as out:
        descriptors = Path(out, "descriptors")
        subprocess.run(
            [
                *(sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={PROTOS}"),
                *(f"--plugin={BIN / name}" for name in ("protoc-gen-mypy", "protoc-gen-mypy_grpc")),
                *(f"--python_out={out}", f"--grpc_python_out={out}"),
                *(f"--mypy_out=quiet:{out}", f"--mypy_grpc_out=quiet:{out}"),
                *(f"--descriptor_set_out={descriptors}", "--include_source_info"),
                *sorted(PROTOS.rglob("*.proto")),
            ],
            check=True,
        )
        files = {ROOT / "libs" / path.relative_to(out): path.read_text() for path in Path(out).rglob("*.py*")}
        compiled = FileDescriptorSet.FromString(descriptors.read_bytes())
    files[ROOT / "docs" / "api-reference.md"] = reference.render(compiled)
    # A proto without services yields an empty stub module.
    return {path: text for path, text in files.items() if "_grpc" not in path.name or "Stub" in text}


def main() -> None:
    wanted = generated()
    leftovers = {path for path in (ROOT / "libs").rglob("*_pb2*") if path.suffix != ".pyc"} - set(wanted)
    stale = [path for path, text in wanted.items() if not path.exists() or path.read_text() != text]
    if "--check" in sys.argv:
        if names := sorted(str(path.relative_to(ROOT)) for path in [*stale, *leftovers]):
            sys.exit(f"Out of date, so run `make proto`: {', '.join(names)}")
        return
    for path in leftovers:
        path.unlink()
    for path in stale:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(wanted[path])


if __name__ == "__main__":
    main()
