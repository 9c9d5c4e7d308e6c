"""What pip has installed of ONNX Runtime in an environment."""

import base64
import csv
import hashlib
import re
from pathlib import Path

from auditor import limits
from auditor.doctor.install import Distribution, Python
from auditor.extractors import read_folder
from auditor.host.description import entries
from auditor.host.environments import Environment, read_text

_DISTRIBUTION = re.compile(r"(onnxruntime|ort_nightly)\w*-.*\.dist-info", re.IGNORECASE)
_PYTHON_FILES = ("_ld_preload.py", "build_and_package_info.py", "version_info.py")


def site_of(environment: Environment) -> Path | None:
    """The site-packages that `import onnxruntime` takes."""
    sites = environment.site_packages
    holders = [site for site in sites if (site / "onnxruntime/capi").is_dir()]
    return next(iter(holders or [site for site in sites if _distributions(site)]), None)


def python_of(environment: Environment, site: Path, module: Path | None) -> Python:
    distributions = tuple(filter(None, (_read_distribution(site, folder) for folder in _distributions(site))))
    owners = distributions
    if module and len(distributions) > 1:
        with module.open("rb") as file:
            digest = base64.urlsafe_b64encode(hashlib.file_digest(file, "sha256").digest()).rstrip(b"=").decode()
        owners = tuple(each for each in distributions if each.record.get(module.name, ("",))[0] == f"sha256={digest}")
    return Python(
        site_packages=tuple(dict.fromkeys((site, *environment.site_packages))),
        version=environment.version,
        distributions=distributions,
        owner=next(iter(owners), None),
        preload_folders=_preload_folders(read_text(site / "onnxruntime/__init__.py")),
    )


def _distributions(site: Path) -> list[Path]:
    """Only those that install the `onnxruntime` package, which genai and extensions do not."""
    named = (entry for entry in entries(site) if _DISTRIBUTION.fullmatch(entry.name))
    return [folder for folder in named if re.search(r"^onnxruntime/capi/", read_text(folder / "RECORD"), re.MULTILINE)]


def _read_distribution(site: Path, folder: Path) -> Distribution | None:
    files = [folder / "METADATA", folder / "WHEEL", *(site / "onnxruntime/capi" / name for name in _PYTHON_FILES)]
    manifest = read_folder(site, [file for file in files if file.is_file()]).manifest
    rows = csv.reader(line for line in read_text(folder / "RECORD").splitlines() if len(line) < limits.NAME_BYTES)
    record = {row[0].rpartition("/")[2]: (row[1], row[2]) for row in rows if len(row) == 3 and "/capi/" in row[0]}
    return Distribution(manifest, record) if manifest.name else None


def _preload_folders(source: str) -> tuple[str, ...] | None:
    if "def preload_dlls(" not in source:
        return None
    own_folders = ("cublas", "cuda_nvrtc", "cuda_runtime", "cudnn", "cufft", "curand")
    # CUDA 13's wheels share one folder, which the first releases for CUDA 13 did not know.
    shared_folder = ("cu[0-9]*",) if 'f"cu{' in source else ()
    return tuple(f"nvidia/{name}/*" for name in own_folders + shared_folder)
