"""Packs a built folder as its ecosystem would."""

import base64
import hashlib
import json
import tarfile
import zipfile
from pathlib import Path


def wheel(folder: Path, tag: str, requires: str = "") -> Path:
    info = f"{folder.name}-1.0.dist-info"
    files = {str(p.relative_to(folder.parent)): p.read_bytes() for p in sorted(folder.rglob("*")) if p.is_file()}
    files[f"{folder.name}/__init__.py"] = b""
    needs = f"Requires-Dist: {requires}\n" if requires else ""
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {folder.name}\nVersion: 1.0\n{needs}".encode()
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: linking\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    record = ""
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        record += f"{name},sha256={digest},{len(data)}\n"
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    path = folder.parent / f"{folder.name}-1.0-{tag}.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as out:
        for name, data in files.items():
            out.writestr(name, data)
    return path


def archive(folder: Path, name: str, inside: str) -> Path:
    path = folder.parent / name
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as out:
            for file in sorted(folder.rglob("*")):
                out.write(file, f"{inside}/{file.relative_to(folder)}")
    else:
        with tarfile.open(path, "w:gz") as tar:
            tar.add(folder, inside)
    return path


def npm(folder: Path, main: str) -> Path:
    manifest = {"name": "demo", "version": "1.0.0", "main": main, "os": ["linux"], "cpu": ["x64"]}
    (folder / "package.json").write_text(json.dumps(manifest | {"libc": ["glibc"], "engines": {"node": ">=20"}}))
    return archive(folder, "demo-1.0.0.tgz", "package")
