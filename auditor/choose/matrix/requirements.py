"""What one release needs of a system, as a table for its release notes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from auditor.choose.matrix.cells import served_gpus
from auditor.choose.matrix.render import table_of
from auditor.compare.entries import Entry
from auditor.errors import UsageError
from auditor.model.versions import Version, nearest
from auditor.policy import Policy
from auditor.policy.declarations import majors_text
from auditor.prose import listed
from auditor.records import record
from auditor.reports.document import Document, Grid, Heading, Paragraph, View

_DECLARED_ONLY = "A package in (brackets) was not read: its row is what was declared, and its GPUs are not known."
_GPU_NOTE = "A card stands for its architecture. A driver is the oldest that runs the CUDA major on Linux."


@record(kw_only=True)
class PackageNeeds:
    """What one package needs on one or more platforms. Whatever does not apply is empty."""

    channel: str
    package: str
    platforms: tuple[str, ...]
    basis: str
    cuda: tuple[int, ...]
    cudnn: tuple[int, ...]
    cuda_minor: str
    cudnn_minor: str
    tensorrt: tuple[int, ...]
    driver: str
    glibc: str
    macos: str
    pythons: tuple[str, ...]
    gpus: str
    # The GPUs whose PTX needs a newer driver than `driver`: "570 on H100".
    gpu_drivers: tuple[str, ...]
    # What was found or reported to be wrong with it. The other fields may then be untrue.
    errors: tuple[str, ...]


@record(kw_only=True)
class ReleaseNeeds:
    schema: Literal[1] = 1
    product: str
    title: str
    release: str
    packages: tuple[PackageNeeds, ...]
    # What the reports could not read, or found missing from a channel.
    gaps: tuple[str, ...] = ()


def needs_of_release(
    entries: Sequence[Entry], version: str, product: str, policy: Policy, gaps: tuple[str, ...] = ()
) -> ReleaseNeeds:
    """`version` may be "latest"."""
    builds = [entry for entry in entries if entry.platform]
    release = _chosen_release(version, sorted({entry.release for entry in builds}))
    channels = list(dict.fromkeys([*policy.channels, *(entry.channel for entry in builds)]))
    builds = [entry for entry in builds if entry.release == release]
    builds.sort(key=lambda entry: (not entry.gpu, channels.index(entry.channel), entry.package, entry.platform))

    # Platforms with the same needs share a row.
    platforms: dict[PackageNeeds, list[str]] = {}
    for entry in builds:
        platforms.setdefault(_needs(entry, policy), []).append(entry.platform)
    return ReleaseNeeds(
        product=product,
        title=policy.products[product].title,
        release=release.text,
        packages=tuple(replace(needs, platforms=tuple(names)) for needs, names in platforms.items()),
        gaps=gaps,
    )


def _chosen_release(text: str, known: list[Version]) -> Version:
    if not known:
        raise UsageError("no build is known within these limits")
    if text.strip().lower() == "latest":
        return known[-1]
    wanted = Version.of(text)
    if wanted not in known:
        raise UsageError(
            f"no build of {wanted} is known; the nearest are {listed(nearest(wanted, known))}. "
            "For another release, give the JSON report of its audit"
        )
    return known[known.index(wanted)]


def _needs(entry: Entry, policy: Policy) -> PackageNeeds:
    cuda = entry.majors("cuda")
    raised = policy.raised_drivers(entry.targets, cuda, entry.targets.worth_naming(policy.gpus))
    tensorrt, macos = entry.tensorrt, entry.least_macos
    if not entry.measured and "tensorrt" in entry.declared:
        tensorrt = (int(entry.declared["tensorrt"].value),)
    if not entry.measured and "macos" in entry.declared and entry.platform.startswith("osx"):
        macos = entry.declared["macos"].value
    return PackageNeeds(
        channel=entry.channel,
        package=entry.package,
        platforms=(),
        basis=entry.basis,
        cuda=cuda,
        cudnn=entry.majors("cudnn"),
        cuda_minor=entry.cuda_minor,
        cudnn_minor=entry.cudnn_minor,
        tensorrt=tensorrt,
        driver=policy.nvidia.driver_for_cuda(cuda),
        glibc=entry.least_glibc,
        macos=macos,
        pythons=entry.pythons if entry.listed else (),
        gpus=served_gpus(entry, policy),
        gpu_drivers=tuple(f"{driver} on {gpu.name}" for gpu, driver in raised.items()),
        errors=tuple(map(str, entry.errors)),
    )


def document_of(needs: ReleaseNeeds, view: View) -> Document:
    heading = f"Requirements of {needs.title} {needs.release}".strip()
    return [
        [Heading(heading, level=2) if view.markdown else Paragraph(heading)],
        [_table(needs, blank="" if view.markdown else "-")],
        [Paragraph(note, tone="dim") for note in _notes(needs)],
    ]


def _table(needs: ReleaseNeeds, blank: str) -> Grid:
    """Without the columns that nothing fills."""
    rows = [_columns(package) for package in needs.packages]
    header = [name for name in rows[0] if any(row[name] for row in rows)]
    return table_of(header, [[row[name] or blank for name in header] for row in rows])


def _columns(needs: PackageNeeds) -> dict[str, str]:
    name = needs.package.rpartition(":")[2]
    if needs.basis != "measured":
        name = f"({name})"
    return {
        "package": f"{name} ERROR" if needs.errors else name,
        "channel": needs.channel,
        "platform": listed(needs.platforms, 20),
        "CUDA": majors_text("cuda", needs.cuda, needs.cuda_minor),
        "cuDNN": majors_text("cudnn", needs.cudnn, needs.cudnn_minor),
        "TensorRT": listed(needs.tensorrt, last=" and "),
        "driver": "; ".join([needs.driver, *needs.gpu_drivers]),
        "glibc": needs.glibc,
        "macOS": needs.macos,
        "Python": listed(needs.pythons, 20),
        "GPUs": needs.gpus,
    }


def _notes(needs: ReleaseNeeds) -> list[str]:
    notes = []
    for package in needs.packages:
        where = f"{package.package} ({package.channel}, {listed(package.platforms, 20)})"
        notes += [f"ERROR in {where}: {error}" for error in package.errors]
    if any(package.cuda for package in needs.packages):
        notes.append(_GPU_NOTE)
    if any(package.basis != "measured" for package in needs.packages):
        notes.append(_DECLARED_ONLY)
    return notes + [f"Not in this table: {gap}" for gap in needs.gaps]
