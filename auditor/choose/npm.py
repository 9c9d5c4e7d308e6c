"""onnxruntime-node holds no CUDA provider. Its install script fetches one from a NuGet package."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from auditor.compare.entries import Entry
from auditor.model.versions import Version
from auditor.policy import Policy


def builds_with_fetched_cuda(known: Sequence[Entry], policy: Policy) -> Iterator[Entry]:
    """Each release of the npm package as it is once its script has run."""
    script = policy.releases.npm_cuda
    by_key = {entry.key: entry for entry in known}
    for entry in known:
        if entry.package != script.package or entry.platform != script.platform or not script.covers(entry.release):
            continue
        version = script.nuget_version(entry.version)
        release = Version.of(version)
        provider = by_key.get(("nuget", script.nuget_package, release, script.platform))
        if provider is None:
            declared = policy.declared("nuget", script.nuget_package, release)
            provider = Entry(channel="nuget", package=script.nuget_package, version=version, declared=declared)
        # The binding does not use the managed assembly, so what is wrong with that does not hurt it.
        flaws = [flaw for flaw in provider.flaws if flaw.rule != "unresolved-import"]
        yield replace(
            provider,
            channel=entry.channel,
            package=entry.package,
            version=entry.version,
            platform=entry.platform,
            gpu=True,
            glibc=entry.glibc,
            flaws=(*entry.flaws, *flaws),
        )
