"""npm registries."""

from typing import Any

from pydantic import Field, field_validator

from auditor.fetchers.base import RemoteFile, tarball_stem
from auditor.fetchers.http.replies import Reply
from auditor.fetchers.remote import RemoteFetcher, Shape, base_name, from_base64, from_hex
from auditor.model.manifest import Dependency
from auditor.model.urls import below, resolve
from auditor.model.versions import Version
from auditor.records import record

# The short form is a fraction of the size, and has all that is needed.
_ACCEPT = "application/vnd.npm.install-v1+json, application/json;q=0.8, */*;q=0.1"


class _DistJson(Shape):
    tarball: str
    shasum: str = ""
    integrity: str = ""


class _VersionJson(Shape):
    dist: _DistJson
    # The reason. `npm deprecate` with an empty one takes it back.
    deprecated: bool | str = False
    dependencies: dict[str, Any] = Field(default_factory=dict)

    @field_validator("dependencies", mode="before")
    @classmethod
    def _allow_an_empty_list(cls, value: Any) -> Any:
        """The registry keeps whatever a package.json held."""
        return value or {}


class _PackumentJson(Shape):
    name: str
    # An unpublished package keeps its name and loses its versions.
    versions: dict[str, _VersionJson] = Field(default_factory=dict)


@record
class _NpmRelease:
    file: RemoteFile
    dependencies: tuple[Dependency, ...]
    deprecated: bool


class NpmFetcher(RemoteFetcher):
    def versions(self, package: str) -> list[Version]:
        return sorted(self._releases(package))

    def files(self, package: str, version: Version) -> list[RemoteFile]:
        release = self._releases(package).get(version)
        if not release:
            return []
        return [release.file]

    def withdrawn(self, package: str) -> dict[Version, str]:
        return {version: "deprecated" for version, release in self._releases(package).items() if release.deprecated}

    def dependencies(self, package: str, version: Version) -> tuple[Dependency, ...]:
        release = self._releases(package).get(version)
        if not release:
            return ()
        return release.dependencies

    def _releases(self, package: str) -> dict[Version, _NpmRelease]:
        return self._document(below(self._address, package.lower()), "an npm packument", self._parse, _ACCEPT) or {}

    def _parse(self, reply: Reply) -> dict[Version, _NpmRelease]:
        packument = _PackumentJson.model_validate(reply.json())
        releases = {}
        for text, entry in packument.versions.items():
            version = Version.parse(text)
            if not version:
                continue
            file = RemoteFile(
                name=base_name(f"{tarball_stem(packument.name)}-{version}.tgz"),
                package=packument.name,
                version=text,
                location=resolve(reply.url, entry.dist.tarball),
                digests=_digests(entry.dist),
                credential=self._credential,
            )
            dependencies = [Dependency(name, str(wanted)) for name, wanted in entry.dependencies.items()]
            releases[version] = _NpmRelease(file, tuple(dependencies), bool(entry.deprecated))
        return releases


def _digests(dist: _DistJson) -> dict[str, str]:
    digests: dict[str, str] = {}
    if dist.shasum:
        digests |= from_hex("sha1", dist.shasum)
    # Each entry is ALGORITHM-BASE64, perhaps with ?OPTIONS after it.
    for entry in dist.integrity.split():
        without_options, _, _ = entry.partition("?")
        algorithm, _, value = without_options.partition("-")
        digests |= from_base64(algorithm, value)
    return digests
