"""Channels, and the products and packages that are published on them."""

from typing import Literal

from auditor.model.filenames import Kind
from auditor.model.versions import Version
from auditor.policy.declarations import Span
from auditor.policy.validation import Table
from auditor.records import record

ORT = "ort"
Protocol = Literal["nuget", "pypi", "maven", "github", "npm"]
# Each protocol's default channel bears its name.
PROTOCOL_OF: dict[Kind, Protocol] = {
    "nupkg": "nuget",
    "wheel": "pypi",
    "jar": "maven",
    "aar": "maven",
    "archive": "github",
    "npm": "npm",
}


@record(kw_only=True)
class Channel(Table):
    protocol: Protocol
    url: str = ""
    # Empty for all of ORT's listed packages of this protocol.
    packages: tuple[str, ...] = ()
    default: bool = False
    nightly: bool = False
    # The channel whose declarations hold where this one has none.
    follows: str = ""
    # The releases for which `--channel all` takes in this side feed.
    releases: tuple[Span, ...] = ()
    # What to tell the user when the channel's address answers 404.
    caution: str = ""


@record(kw_only=True)
class Product(Table):
    """A set of packages with one line of versions."""

    title: str = ""
    # What stands before the version in the tags of its GitHub releases.
    tag_prefix: str = ""


@record(kw_only=True)
class Package(Span):
    protocol: Protocol
    name: str
    product: str = ORT
    cuda: bool = False
    flavour: str = ""
    optional: bool = False
    listed: bool = True
    system: str = ""


@record
class Providers(Table):
    bridged: tuple[str, ...]
    plugins: tuple[str, ...]
    plugin_packages: tuple[str, ...]
    packed_cuda: Span
    packed_tensorrt: Span
    late_loading: Span
    opening_driver: Span

    def has_cuda_library(self, release: Version | None) -> bool:
        return release is None or self.packed_cuda.covers(release)

    def has_tensorrt_library(self, release: Version | None) -> bool:
        return release is None or self.packed_tensorrt.covers(release)
