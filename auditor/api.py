"""The typed API. Wrong arguments raise UsageError; what cannot be fetched or read is in the report."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from auditor.analysis.findings import Report
from auditor.analysis.trials import Trial
from auditor.errors import ReadError, UsageError, describe
from auditor.extractors import read_contents
from auditor.model.facts import Contents
from auditor.pipeline.collected import Collected
from auditor.pipeline.earlier import gather_earlier, validate_against
from auditor.pipeline.judge import audit_of, judge, with_unmatched_flags
from auditor.pipeline.local import gather_local
from auditor.pipeline.reading import named
from auditor.pipeline.run import Run
from auditor.policy.channels import ORT
from auditor.progress import Progress
from auditor.prose import counted, listed
from auditor.settings.options import Options

_LONGEST_TITLE = 60


def audit(version: str, options: Options | None = None, progress: Progress | None = None) -> Report:
    """Audit a published release, or "latest"."""
    from auditor.pipeline.published import audit_published

    with Run(options or Options(), progress) as run:
        report = audit_published(run, version, try_out=_try_out if run.options.run else None)
        return with_unmatched_flags(run, report)


def check(
    paths: str | Path | Iterable[str | Path] = (),
    options: Options | None = None,
    progress: Progress | None = None,
    *,
    to: Iterable[tuple[str, str | Path]] = (),
) -> Report:
    """Audit files or folders before they are published. `to` pairs a channel with a path that is bound for it."""
    with Run(options or Options(), progress) as run:
        if run.all_channels:
            raise UsageError("check needs a destination, which 'all' is not")
        given = [paths] if isinstance(paths, str | Path) else list(paths)
        bound = [(run.selection.channels, Path(path).expanduser()) for path in given]
        bound += [((run.policy.channel_name(channel),), Path(path).expanduser()) for channel, path in to]
        if not bound:
            raise UsageError("name a file or a folder to check")
        validate_against(run)
        # Required artifacts are looked for only on the destinations of this run.
        destinations = list(dict.fromkeys(name for channels, _ in bound for name in channels))
        all_bound = all(channels for channels, _ in bound)
        run = run.on_channels(destinations if all_bound else [])
        collected = gather_local(run, bound)
        products = {artifact.product for artifact in collected.artifacts if artifact.product}
        if run.product == ORT and len(products) == 1:
            run = run.for_product(products.pop())
        title = _title([path for _, path in bound])
        audited = audit_of(run, collected, gather_earlier(run, collected))
        if run.options.run:
            audited = replace(audited, trials=_try_out(run, collected))
        report = judge(run, title, collected, audited)
        # A destination whose files were all narrowed away is as the user asked.
        narrowed = run.selection.packages or run.selection.platforms or run.selection.pythons
        return with_unmatched_flags(run, report, [] if narrowed else destinations)


def _try_out(run: Run, collected: Collected) -> tuple[Trial, ...]:
    from auditor.trial import try_packages

    return try_packages(run, collected)


def _title(paths: list[Path]) -> str:
    names = listed(path.name or str(path) for path in paths)
    if len(paths) > 1 and len(names) > _LONGEST_TITLE:
        return counted(len(paths), "path")
    return names


def inspect(path: str | Path) -> Contents:
    """What a package or a single library holds, with no verdict. Raises ReadError when it cannot be read."""
    file = Path(path).expanduser()
    try:
        if not file.is_file():
            raise UsageError(f"{file} is not a file" if file.exists() else f"{file} does not exist")
        with file.open("rb") as stream:
            return named(read_contents(stream), file.name)
    except (OSError, ReadError) as error:
        raise ReadError(f"{file}: {describe(error)}") from error
