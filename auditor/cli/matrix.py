from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from auditor.cli.arguments import pairs, split
from auditor.cli.output import Output
from auditor.cli.stderr import say
from auditor.errors import UsageError

if TYPE_CHECKING:
    from auditor.analysis.findings import Report
    from auditor.choose.matrix import MatrixScope


def command(
    *,
    reports: Annotated[
        list[Path] | None,
        Argument(metavar="[REPORT.json]...", readable=False, help="Show these saved reports instead of the catalogue."),
    ] = None,
    channel: Annotated[list[str] | None, Option(metavar="NAME", help="Show only this channel.")] = None,
    platform: Annotated[
        list[str] | None, Option(metavar="NAME", help="Show only this platform, such as linux-x64 or win.")
    ] = None,
    product: Annotated[
        str | None, Option(metavar="NAME", help="Show this product, such as genai, instead of ONNX Runtime itself.")
    ] = None,
    package: Annotated[
        list[str] | None, Option(metavar="NAME", help="Show only this package, such as onnxruntime-directml.")
    ] = None,
    requirements: Annotated[
        str | None,
        Option(metavar="VERSION", help="Show what this release, or `latest`, needs: a table for its release notes."),
    ] = None,
    last: Annotated[int | None, Option(min=1, metavar="N", help="Show only the newest N releases.")] = None,
    since: Annotated[str | None, Option(metavar="VERSION", help="Show only this release and later ones.")] = None,
    cpu: Annotated[bool, Option("--cpu", help="Show the CPU packages instead of the CUDA ones.")] = False,
    catalogue: Annotated[
        Path | None, Option(metavar="FILE", help="Read this catalogue instead of the packed one.")
    ] = None,
    update_catalogue: Annotated[
        Path | None, Option(metavar="FILE", help="Add the reports to this catalogue, and show nothing.")
    ] = None,
    wheels: Annotated[
        list[str] | None,
        Option(metavar="CHANNEL=FILE", help="With --update-catalogue, also add the wheels that this text file names."),
    ] = None,
    output: Output,
) -> None:
    """Show what each release needs on each channel: CUDA, cuDNN, glibc and GPUs. It works offline.

    Formats: text, json, markdown, html.
    """
    from auditor.choose.matrix import MatrixScope
    from auditor.storage.reports import load_report

    output.validate(("text", "json", "markdown", "html"))
    if wheels and not update_catalogue:
        raise UsageError("--wheels needs --update-catalogue")
    if catalogue and (reports or update_catalogue):
        raise UsageError("--catalogue cannot be combined with reports or with --update-catalogue")
    if requirements and (update_catalogue or last or since):
        raise UsageError("--requirements cannot be combined with --update-catalogue, --last or --since")
    saved = [load_report(path) for path in reports or ()]
    if update_catalogue:
        _update(update_catalogue, saved, pairs("--wheels", "CHANNEL=FILE, such as pypi=pip.log", wheels))
        return
    scope = MatrixScope(
        channels=split(channel),
        platforms=split(platform),
        packages=split(package),
        product=product,
        last=last,
        since=since,
        cpu=cpu,
    )
    if requirements:
        _show_requirements(requirements, saved, catalogue, scope, output)
    else:
        _show_matrix(saved, catalogue, scope, output)


def _show_matrix(reports: "list[Report]", catalogue: Path | None, scope: "MatrixScope", output: Output) -> None:
    from auditor.choose.matrix import from_catalogue, from_reports
    from auditor.choose.matrix.render import as_html, document_of
    from auditor.storage.catalogue import load_catalogue
    from auditor.storage.documents import to_json

    matrix = from_reports(reports, scope) if reports else from_catalogue(load_catalogue(catalogue), scope)
    output.write(partial(document_of, matrix), {"json": partial(to_json, matrix), "html": partial(as_html, matrix)})


def _show_requirements(
    version: str, reports: "list[Report]", catalogue: Path | None, scope: "MatrixScope", output: Output
) -> None:
    from auditor.choose.matrix import builds_in_catalogue, builds_in_reports, gaps_in, product_of, within
    from auditor.choose.matrix.requirements import document_of, needs_of_release
    from auditor.policy import load_policy
    from auditor.storage.catalogue import load_catalogue
    from auditor.storage.documents import to_json

    output.validate(("text", "json", "markdown"))
    policy = load_policy()
    builds = builds_in_reports(reports, scope) if reports else builds_in_catalogue(load_catalogue(catalogue), scope)
    builds = [entry for entry in within(builds, scope, policy) if not (scope.cpu and entry.gpu)]
    needs = needs_of_release(builds, version, product_of(builds, scope, policy), policy, gaps_in(reports))
    output.write(partial(document_of, needs), {"json": partial(to_json, needs)})


def _update(path: Path, reports: "list[Report]", wheels: list[tuple[str, str]]) -> None:
    from auditor.choose.store import update_file
    from auditor.prose import counted

    if not reports and not wheels:
        raise UsageError("--update-catalogue needs a report, or --wheels")
    update = update_file(path, reports, [(channel, Path(file).expanduser()) for channel, file in wheels])
    for notice in update.left_out:
        say(notice)
    catalogue = update.catalogue
    say(f"{path}: {counted(len(catalogue.builds), 'measured build')}, {counted(len(catalogue.wheels), 'wheel list')}")
