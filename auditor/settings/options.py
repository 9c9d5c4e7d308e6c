"""How an audit is run. Each field is a flag of the command line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from auditor.analysis.findings import FailOn, Report
from auditor.errors import UsageError
from auditor.policy.channels import ORT
from auditor.settings.config import Config


@dataclass(frozen=True, kw_only=True)
class Options:
    channels: Sequence[str] = ()
    urls: Mapping[str, str] = field(default_factory=dict)
    packages: Sequence[str] = ()
    platforms: Sequence[str] = ()
    pythons: Sequence[str] = ()
    product: str = ORT
    # For check: patterns of files to leave out, and the version of which the paths are the whole release.
    exclude: Sequence[str] = ()
    release: str | None = None
    # The commit that every file must be built from.
    commit: str | None = None

    cuda: str | int | None = None
    cudnn: str | int | None = None
    tensorrt: str | int | None = None
    glibc: str | None = None
    self_built: bool = False

    config: Config = field(default_factory=Config)
    fail_on: FailOn = "error"
    baseline: Report | None = None
    # "previous", "none", a version, or the path of a package, a folder or a JSON report.
    against: str | Path | None = None

    # Install each package and run it. No configuration can turn this on.
    run: bool = False
    quick: bool = False
    wait_minutes: float = 0
    jobs: int = 4
    timeout: float = 30
    cache: bool = True
    cache_dir: str | Path | None = None

    def __post_init__(self) -> None:
        for name in ("channels", "packages", "platforms", "pythons", "exclude"):
            # A string is a sequence too, so no type checker objects to one.
            if isinstance(one := getattr(self, name), str):
                object.__setattr__(self, name, (one,))
        if self.fail_on not in get_args(FailOn):
            raise UsageError(f"fail_on takes {', '.join(get_args(FailOn))}, not '{self.fail_on}'")
        if not isinstance(self.run, bool):
            raise UsageError(f"run takes True or False, not '{self.run}'")
        if self.run and self.quick:
            raise UsageError("--run needs whole files, and --quick reads parts of them; leave one out")
        if not isinstance(self.config, Config) or not isinstance(self.baseline, Report | None):
            raise UsageError("config takes what load_config returns, and baseline what load_report returns")
