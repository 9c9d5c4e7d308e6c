"""GitHub releases, and gitea's, whose API is close enough. A package is a glob over the assets' packages."""

from pydantic import NonNegativeInt, RootModel

from auditor.errors import FetchError
from auditor.fetchers.base import RemoteFile, matches_glob
from auditor.fetchers.http.client import Http
from auditor.fetchers.http.credentials import Credential
from auditor.fetchers.http.replies import Reply
from auditor.fetchers.remote import ABSENT, RemoteFetcher, Shape, base_name, expecting, from_hex
from auditor.model.filenames import companion, parse_file_name
from auditor.model.urls import below, resolve
from auditor.model.versions import Version
from auditor.records import record

_ACCEPT = "application/vnd.github+json"
# GitHub's name for the page size, and gitea's.
_LARGE_PAGES = "per_page=100&limit=100"
# A release that embeds a whole default page of assets may have more.
_DEFAULT_PAGE = 30


class _AssetJson(Shape):
    id: int = 0
    name: str
    state: str = "uploaded"
    size: NonNegativeInt | None = None
    digest: str = ""
    url: str = ""
    browser_download_url: str = ""
    created_at: str = ""
    updated_at: str = ""


class _ReleaseJson(Shape):
    id: int = 0
    tag_name: str
    draft: bool = False
    assets: list[_AssetJson] | None = None


@record
class _GitHubRelease:
    id: int
    version: Version
    embedded_assets: list[RemoteFile]
    may_have_more: bool


class GitHubFetcher(RemoteFetcher):
    def __init__(self, http: Http, address: str, credential: Credential | None, tag_prefix: str) -> None:
        super().__init__(http, address, credential)
        self._tag_prefix = tag_prefix

    def versions(self, package: str) -> list[Version]:
        versions = set()
        for release in self._releases():
            # What a release embeds nearly always settles it, which saves a request for each.
            if _matching(release.embedded_assets, package) or _matching(self._assets(release), package):
                versions.add(release.version)
        return sorted(versions)

    def files(self, package: str, version: Version) -> list[RemoteFile]:
        release = self._find_release(version)
        if not release:
            return []
        return sorted(_matching(self._assets(release), package), key=lambda file: file.name)

    def _find_release(self, version: Version) -> _GitHubRelease | None:
        if "releases" not in self._once:
            url = below(self._address, "releases", "tags", f"{self._tag_prefix}v{version.padded}")
            release = self._document(url, "a release", self._parse_release, _ACCEPT)
            if release:
                return release
        # The list finds a tag that is spelled otherwise, and tells a missing release from a missing repository.
        for release in self._releases():
            if release.version == version:
                return release
        return None

    def _parse_release(self, reply: Reply) -> _GitHubRelease | None:
        return self._release(reply, _ReleaseJson.model_validate(reply.json()))

    def _releases(self) -> list[_GitHubRelease]:
        def load() -> list[_GitHubRelease]:
            releases = []
            for reply in self._pages("releases"):
                with expecting("a list of releases", reply):
                    for entry in RootModel[list[_ReleaseJson]].model_validate(reply.json()).root:
                        release = self._release(reply, entry)
                        if release:
                            releases.append(release)
            return releases

        return self._once.get("releases", load)

    def _assets(self, release: _GitHubRelease) -> list[RemoteFile]:
        def load() -> list[RemoteFile]:
            assets = []
            for reply in self._pages("releases", str(release.id), "assets"):
                with expecting("a list of assets", reply):
                    entries = RootModel[list[_AssetJson]].model_validate(reply.json()).root
                    assets += self._uploaded(reply, entries, release.version)
            return assets

        if release.may_have_more:
            return self._once.get(release.id, load)
        return release.embedded_assets

    def _pages(self, *path: str) -> list[Reply]:
        url = below(self._address, *path, query=_LARGE_PAGES)
        try:
            return list(self._http.pages(url, headers={"Accept": _ACCEPT}, credential=self._credential))
        except FetchError as error:
            if error.status not in ABSENT:
                raise
            raise FetchError(f"{error}: the repository is private, gone or at another address", error.status) from None

    def _release(self, reply: Reply, entry: _ReleaseJson) -> _GitHubRelease | None:
        """None for a draft, and for another product's release."""
        if not entry.tag_name.startswith(self._tag_prefix):
            return None
        version = Version.parse(entry.tag_name.removeprefix(self._tag_prefix))
        if not version or entry.draft:
            return None
        if entry.assets is None:
            raise ValueError("a release has no list of assets")
        assets = self._uploaded(reply, entry.assets, version)
        return _GitHubRelease(entry.id, version, assets, may_have_more=len(entry.assets) >= _DEFAULT_PAGE)

    def _uploaded(self, reply: Reply, entries: list[_AssetJson], version: Version) -> list[RemoteFile]:
        return [self._asset(reply, entry, version) for entry in entries if entry.state == "uploaded"]

    def _asset(self, reply: Reply, entry: _AssetJson, version: Version) -> RemoteFile:
        name = base_name(entry.name)
        algorithm, _, digest = entry.digest.partition(":")
        return RemoteFile(
            name=name,
            package=_package_of(name),
            version=version.text,
            location=resolve(reply.url, self._download_link(entry)),
            size=entry.size,
            digests=from_hex(algorithm, digest),
            validator=_validator(entry),
            credential=self._credential,
            accept="application/octet-stream",
        )

    def _download_link(self, entry: _AssetJson) -> str:
        """Only the API serves a private repository's assets, but it spends quota, of which a stranger has little."""
        if self._credential and self._credential.covers(entry.url) and not self._http.has_refused(self._credential):
            return entry.url
        return entry.browser_download_url


def _package_of(name: str) -> str:
    """Empty for a companion, and for a name that gives no package and version."""
    named = parse_file_name(name)
    if not named or companion(name):
        return ""
    return named.package


def _validator(entry: _AssetJson) -> str:
    """An asset's bytes cannot be edited: a replacement has a new id."""
    uploaded = entry.updated_at or entry.created_at
    if entry.id and uploaded:
        return f"{entry.id} {uploaded}"
    return ""


def _matching(assets: list[RemoteFile], glob: str) -> list[RemoteFile]:
    """An asset whose name has no version has no package either, so its name is matched."""
    return [asset for asset in assets if matches_glob(asset.package or asset.name, glob)]
