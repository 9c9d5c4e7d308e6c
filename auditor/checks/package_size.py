import posixpath
from collections import defaultdict
from fnmatch import fnmatchcase

from auditor.analysis.artifacts import Artifact
from auditor.analysis.faults import Severity
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip
from auditor.limits import size_text
from auditor.model.manifest import LargeFile
from auditor.policy.sizes import Sizes
from auditor.prose import listed


def _check(audit: Audit) -> Outcomes:
    # A folder has no size, and is not what gets uploaded.
    packages = [artifact for artifact in audit.artifacts if artifact.size and artifact.manifest.kind != "library"]
    if not packages:
        yield Skip("no file is a package")
    yield from _over_budget(audit)
    for package in packages:
        yield from _over_the_limit(package, audit)
        yield from _packed_twice(package)
        yield from _debug_files(package, audit.policy.sizes)


def _over_the_limit(package: Artifact, audit: Audit) -> Outcomes:
    if not package.channel or audit.self_built:
        return
    url = audit.policy.channels[package.channel].url
    limit = audit.policy.sizes.limit_for(package.channel, url, package.package)
    if limit is None or package.size * 100 < limit.bytes * (100 - audit.policy.sizes.margin_percent):
        return
    severity: Severity = "warning"
    if package.size <= limit.bytes:
        subject = "near the limit"
        message = "The next release may not fit. Make it smaller or split it, or ask for a higher limit in good time."
    elif audit.published:
        # The channel took it, so it allows more than we know of.
        return
    elif limit.raisable:
        subject = "over the limit"
        message = "The upload fails, unless the project was granted a higher limit. Make sure that it was."
    else:
        severity = "error"
        subject = "over the limit"
        message = "The upload fails, and the release is left half published. Make it smaller, or split it."
    yield Fault(
        package,
        member="(size)",
        declared=f"at most {size_text(limit.bytes)}",
        source=limit.source,
        found=f"{size_text(package.size)}, {package.size / limit.bytes:.0%} of the limit",
        evidence=_largest(package),
        message=message,
        subjects=(subject,),
        severity=severity,
    )


def _largest(package: Artifact) -> str:
    if not package.manifest.large_files:
        return ""
    largest = max(package.manifest.large_files, key=lambda file: file.size)
    return f"its largest member is {posixpath.basename(largest.path)}, {size_text(largest.size)} unpacked"


def _packed_twice(package: Artifact) -> Outcomes:
    """One file in the folders of two platforms is no copy too many, since each platform's users get only one."""
    natives = {library.path: package.platform_of(library) for library in package.libraries if not library.managed}
    alike: dict[tuple[str, int, int], list[LargeFile]] = defaultdict(list)
    for file in package.manifest.large_files:
        if file.path in natives and file.crc is not None:
            alike[natives[file.path], file.size, file.crc].append(file)
    copies = [files for files in alike.values() if len(files) > 1]
    if not copies:
        return
    wasted = sum(files[0].size * (len(files) - 1) for files in copies)
    groups = [" = ".join(posixpath.basename(file.path) for file in files) for files in copies]
    yield Fault(
        package,
        member="(copies)",
        declared="each library once",
        found=f"{size_text(wasted)} of libraries are packed more than once",
        evidence=listed(groups, 3),
        message="Every user downloads and stores the copies. They are often symbolic links that the packing step "
        "followed. Pack only the name that is loaded.",
        subjects=("copies",),
        severity="warning",
    )


def _debug_files(package: Artifact, sizes: Sizes) -> Outcomes:
    # A release archive is where the symbols belong.
    if package.manifest.kind == "archive":
        return
    for file in package.manifest.large_files:
        if _is_large_debug_file(file, sizes):
            yield Fault(
                package,
                member=file.path,
                declared="no large debug file",
                found=f"{size_text(file.size)} of debug symbols",
                message="Every user downloads them, and few use them. Publish them in a symbols package.",
                subjects=("debug symbols",),
                severity="warning",
            )


def _is_large_debug_file(file: LargeFile, sizes: Sizes) -> bool:
    for pattern, megabytes in sizes.debug_megabytes.items():
        if fnmatchcase(file.path.lower(), pattern):
            return file.size >= megabytes * 1_000_000
    return False


def _over_budget(audit: Audit) -> Outcomes:
    for artifact in audit.artifacts:
        platforms = [build.platform for build in artifact.builds] or [""]
        budgets = []
        for required in audit.requirements.artifacts:
            budget = required.max_bytes()
            if budget is not None and any(required.holds_for(artifact, platform) for platform in platforms):
                budgets.append(budget)
        if budgets and artifact.size > min(budgets):
            yield Fault(
                artifact,
                member="(budget)",
                declared=f"at most {size_text(min(budgets))}",
                source="max_size in the configuration",
                found=size_text(artifact.size),
                message="Every user downloads more. Find what grew with `ort-audit diff`, or raise the budget.",
                severity="error",
            )


RULE = Rule(
    id="package-size",
    severity="error",
    summary="a package is too large for its channel, or larger than it need be",
    checks="A file's size against its channel's limit in rules/sizes.toml: over it is an error, and within 5% of it a "
    "warning. A file that is already published is never over the limit. A library of a megabyte or more that is "
    "packed twice for one platform is a warning, and so is a large debug file outside a release archive. "
    "A size budget in the configuration's `require` table is held here too.",
    why="One upload fails when the others are already out, and a published version cannot be replaced.",
    example="onnxruntime-node 1.21.0 packs 39 MB of libraries twice. The 1.13.1 jar holds a PDB of 206 MB.",
    remedy="Drop copies and symbols, split the package by platform, or ask the channel for a higher limit.",
    run=_check,
)
