"""How an audit is run. Each field is a flag of the command line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from auditor.config import Config
from auditor.findings import FailOn, Report


@dataclass(frozen=True, kw_only=True)
class Options:
    channels: Sequence[str] = ()
    urls: Mapping[str, str] = field(default_factory=dict)
    packages: Sequence[str] = ()
    platforms: Sequence[str] = ()
    pythons: Sequence[str] = ()

    cuda: str | int | None = None
    cudnn: str | int | None = None
    tensorrt: str | int | None = None
    glibc: str | None = None
    self_built: bool = False

    config: Config = field(default_factory=Config)
    fail_on: FailOn = "error"
    baseline: Report | None = None
    # "previous", a version, or the path of a package, a folder or a JSON report.
    against: str | Path | None = None

    quick: bool = False
    wait_minutes: float = 0
    jobs: int = 4
    timeout: float = 30
    cache: bool = True
    cache_dir: Path | None = None
