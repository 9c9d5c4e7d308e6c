"""Python environments, known by their files alone: no interpreter is run."""

import base64
import csv
import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from auditor import limits
from auditor.doctor.install import Distribution, Python
from auditor.extractors import read_folder
from auditor.host import Host
from auditor.host.description import entries

_SITES = ("lib/python3*/*-packages", "lib64/python3*/*-packages", "local/lib/python3*/*-packages", "Lib/site-packages")
_DISTRIBUTION = re.compile(r"(onnxruntime|ort_nightly)\w*-.*\.dist-info", re.IGNORECASE)
_PYTHON_FILES = ("_ld_preload.py", "build_and_package_info.py", "version_info.py")


@dataclass(frozen=True)
class Environment:
    site_packages: tuple[Path, ...]
    prefix: Path | None = None
    # The folder of the real interpreter, which a virtual environment only points to.
    home: Path | None = None
    version: str = ""

    @property
    def site(self) -> Path | None:
        """The one that `import onnxruntime` takes."""
        holders = [site for site in self.site_packages if (site / "onnxruntime/capi").is_dir()]
        return next(iter(holders or [site for site in self.site_packages if _distributions(site)]), None)


def environment_at(host: Host, prefix: Path) -> Environment:
    config = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in _config(prefix))}
    home = host.path(config["home"]) if "home" in config else prefix if host.windows else prefix / "bin"
    prefixes = [prefix]
    if config.get("include-system-site-packages", "").lower() == "true":
        prefixes.append(home if host.windows else home.parent)
    sites = [site for each in prefixes for pattern in _SITES for site in sorted(each.glob(pattern))]
    stated = config.get("version") or config.get("version_info") or " ".join(site.parent.name for site in sites)
    return Environment(tuple(sites), prefix, home, next(iter(re.findall(r"3\.\d+", stated)), ""))


def environment_around(host: Host, site: Path) -> Environment:
    """That of a site-packages folder. One that `pip install --target` made has none."""
    for prefix in site.parents[1:4]:
        found = environment_at(host, prefix)
        if site in found.site_packages:
            return Environment((site, *found.site_packages), prefix, found.home, found.version)
    return Environment((site,))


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


def read_text(path: Path) -> str:
    """Empty where there is no such file."""
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(limits.DOCUMENT_BYTES)


def _config(prefix: Path) -> list[str]:
    return read_text(prefix / "pyvenv.cfg").splitlines()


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
