"""Maven repositories."""

from dataclasses import replace
from functools import partial
from xml.etree.ElementTree import Element

from auditor.errors import FetchError, UsageError
from auditor.extractors.xml import parse_xml, text_of
from auditor.fetchers.base import RemoteFile
from auditor.fetchers.http.replies import Reply
from auditor.fetchers.http.transfer import probe
from auditor.fetchers.remote import ABSENT, RemoteFetcher, base_name, from_hex, spelling
from auditor.model.urls import below, host
from auditor.model.versions import Version, parse_all

_CHECKSUMS = ("sha512", "sha256", "sha1", "md5")
_SNAPSHOT = "-SNAPSHOT"
_METADATA = "maven-metadata.xml"


class MavenFetcher(RemoteFetcher):
    def versions(self, package: str) -> list[Version]:
        metadata = self._xml(self._url(package, _METADATA), "metadata")
        if metadata is None:
            return []
        return parse_all(version.text or "" for version in metadata.findall("versioning/versions/version"))

    def files(self, package: str, version: Version) -> list[RemoteFile]:
        text = spelling(version, self.versions(package))
        if not text:
            # The metadata can lag behind the files, so a version that it lacks is looked for all the same.
            text = version.padded.replace(_SNAPSHOT.lower(), _SNAPSHOT)
        return list(self._once.get((package, text), lambda: self._find(package, text)))

    def _find(self, package: str, version: str) -> list[RemoteFile]:
        pom = self._xml(self._url(package, version, self._name(package, version, "pom")), "project")
        packaging = "" if pom is None else text_of(pom, "packaging")
        extensions = ["jar", "aar"]
        if packaging == "aar":
            extensions.reverse()
        for extension in extensions:
            file = self._file(package, version, extension)
            if file:
                return [file]
        if pom is not None and packaging != "pom":
            raise FetchError(f"{host(self._address)} has the POM of {package} {version}, but no jar or aar")
        return []

    def _file(self, package: str, version: str, extension: str) -> RemoteFile | None:
        name = self._name(package, version, extension)
        url = self._url(package, version, name)
        file = RemoteFile(name=name, package=package, version=version, location=url, credential=self._credential)
        try:
            file = probe(self._http, file)
        except FetchError as error:
            if error.status in ABSENT:
                return None
            raise
        return replace(file, digests=self._checksums(package, version, name))

    def _name(self, package: str, version: str, extension: str) -> str:
        _, _, artifact = package.partition(":")
        if version.endswith(_SNAPSHOT):
            version = self._newest_build(package, version, extension)
        return base_name(f"{artifact}-{version}.{extension}")

    def _newest_build(self, package: str, version: str, extension: str) -> str:
        """A snapshot's files carry a time and a build number in place of SNAPSHOT."""
        metadata = self._xml(self._url(package, version, _METADATA), "metadata")
        if metadata is None:
            return version
        for build in metadata.findall("versioning/snapshotVersions/snapshotVersion"):
            if text_of(build, "extension") == extension and not text_of(build, "classifier"):
                return text_of(build, "value")
        time = text_of(metadata, "versioning/snapshot/timestamp")
        number = text_of(metadata, "versioning/snapshot/buildNumber")
        if time and number:
            return f"{version.removesuffix(_SNAPSHOT)}-{time}-{number}"
        return version

    def _checksums(self, package: str, version: str, name: str) -> dict[str, str]:
        digests: dict[str, str] = {}
        for algorithm in _CHECKSUMS:
            url = self._url(package, version, f"{name}.{algorithm}")
            digests |= self._document(url, f"a .{algorithm} file", partial(_checksum, algorithm)) or {}
        return digests

    def _xml(self, url: str, tag: str) -> Element | None:
        def parse(reply: Reply) -> Element:
            root = parse_xml(reply.body, tag)
            if root.tag != tag:
                raise ValueError(f"not {tag}")
            return root

        return self._document(url, "a POM" if tag == "project" else _METADATA, parse)

    def _url(self, package: str, *path: str) -> str:
        group, _, artifact = package.partition(":")
        if not group or not artifact or ":" in artifact:
            raise UsageError(f"'{package}' is not a Maven package; write it as group:artifact")
        return below(self._address, *group.split("."), artifact, *path)


def _checksum(algorithm: str, reply: Reply) -> dict[str, str]:
    # Some tools write the file's name after the digest.
    digest, *_ = reply.body.decode("utf-8-sig").split()
    return from_hex(algorithm, digest)
