"""NuGet v3: the flat container, with the registration where that is missing or leads to a catalog."""

from dataclasses import field, replace
from typing import Any

from pydantic import Field, NonNegativeInt

from auditor import limits
from auditor.errors import FetchError
from auditor.extractors.nupkg import parse_nuspec
from auditor.fetchers.base import RemoteFile
from auditor.fetchers.http.replies import Reply
from auditor.fetchers.remote import (
    ABSENT,
    AZURE_FEED,
    RemoteFetcher,
    Shape,
    base_name,
    expecting,
    from_base64,
    spelling,
)
from auditor.model.manifest import Dependency, Manifest
from auditor.model.urls import below, host, origin, resolve
from auditor.model.versions import Version, parse_all
from auditor.records import record

# Best first: only the newest kinds of registration hold SemVer 2 packages.
_REGISTRATIONS = ("/3.6.0", "/Versioned", "/3.4.0", "/3.0.0-rc", "/3.0.0-beta", "")


class _ResourceJson(Shape):
    # The official client skips a resource with an unusable address, so a wrong type is no error here.
    url: Any = Field(None, alias="@id")
    kind: str | list[str] = Field("", alias="@type")

    @property
    def kinds(self) -> list[str]:
        if isinstance(self.kind, str):
            return [self.kind]
        return self.kind


class _ServiceIndexJson(Shape):
    resources: list[_ResourceJson]


class _VersionListJson(Shape):
    versions: list[str]


class _DependencyJson(Shape):
    id: str
    range: str = ""


class _DependencyGroupJson(Shape):
    dependencies: tuple[_DependencyJson, ...] = ()


class _CatalogEntryJson(Shape):
    url: str = Field("", alias="@id")
    id: str
    version: str
    listed: bool | None = None
    published: str = ""
    content: str = Field("", alias="packageContent")
    dependency_groups: tuple[_DependencyGroupJson, ...] = Field((), alias="dependencyGroups")

    @property
    def is_listed(self) -> bool:
        if self.listed is not None:
            return self.listed
        # The older way to mark an unlisted version is to date it to the year 1900.
        return not self.published.startswith("1900-")


class _LeafJson(Shape):
    entry: _CatalogEntryJson = Field(alias="catalogEntry")
    content: str = Field("", alias="packageContent")


class _PageJson(Shape):
    items: list[_LeafJson]


class _PageSummaryJson(Shape):
    """A page as the registration's index shows it. A large package's pages come without their items."""

    url: str = Field("", alias="@id")
    lower: str = ""
    upper: str = ""
    items: tuple[_LeafJson, ...] = ()


class _RegistrationJson(Shape):
    items: list[_PageSummaryJson]


class _CatalogDetailsJson(Shape):
    size: NonNegativeInt | None = Field(None, alias="packageSize")
    digest: str = Field("", alias="packageHash")
    algorithm: str = Field("sha512", alias="packageHashAlgorithm")


@record
class _Services:
    flat_container: str
    registration: str
    has_catalog: bool
    on_azure: bool


@record
class _Leaf:
    """One version in the registration."""

    name: str
    version: str
    content_url: str
    catalog_url: str
    dependencies: tuple[Dependency, ...]
    listed: bool


@record
class _RegistrationPage:
    lower: Version | None
    upper: Version | None
    leaves: list[_Leaf]
    # Where to fetch the leaves, if the index left them out.
    url: str

    def may_hold(self, version: Version) -> bool:
        # NuGet orders pre-release labels in its own way, so only the numbers are compared.
        if self.lower and version.release < self.lower.release:
            return False
        return not self.upper or version.release <= self.upper.release


@record
class _CatalogDetails:
    size: int | None = None
    digests: dict[str, str] = field(default_factory=dict)


class NuGetFetcher(RemoteFetcher):
    def versions(self, package: str) -> list[Version]:
        container = self._services().flat_container
        if not container:
            return parse_all(leaf.version for leaf in self._leaves(package))
        url = below(container, package.lower(), "index.json")
        return list(self._document(url, "a version list", _parse_versions) or [])

    def files(self, package: str, version: Version) -> list[RemoteFile]:
        if self._services().flat_container:
            file = self._file_in_container(package, version)
        else:
            file = self._file_in_registration(package, version)
        if not file:
            return []
        details = self._catalog_details(package, version)
        return [replace(file, size=details.size, digests=details.digests)]

    def withdrawn(self, package: str) -> dict[Version, str]:
        """Only the registration tells: the flat container lists unlisted versions too."""
        unlisted = [leaf.version for leaf in self._leaves(package) if not leaf.listed]
        return dict.fromkeys(parse_all(unlisted), "unlisted")

    def dependencies(self, package: str, version: Version) -> tuple[Dependency, ...]:
        files = self.files(package, version)
        if not files:
            return ()
        if self._services().flat_container:
            nuspec = self._nuspec(package, files[0].version)
            if isinstance(nuspec, Manifest):
                return nuspec.dependencies
        leaf = self._leaf(package, version)
        if not leaf:
            raise FetchError(f"{host(self._address)} lists {package} {version}, but has no nuspec for it")
        return leaf.dependencies

    def _file_in_container(self, package: str, version: Version) -> RemoteFile | None:
        text = spelling(version, self.versions(package))
        if not text:
            return None
        url = self._container_url(package, text, f"{package}.{_without_metadata(text)}.nupkg")
        nuspec = self._nuspec(package, text)
        if isinstance(nuspec, Manifest):
            return self._file(nuspec.name, text, url)
        if nuspec.status == 401:
            # Azure DevOps lists what its upstream has, even where it will not serve it.
            return None
        return self._file(package, text, url)

    def _file_in_registration(self, package: str, version: Version) -> RemoteFile | None:
        leaf = self._leaf(package, version)
        if not leaf:
            return None
        return self._file(leaf.name, leaf.version, leaf.content_url)

    def _file(self, package: str, version: str, url: str) -> RemoteFile:
        name = base_name(f"{package}.{_without_metadata(version)}.nupkg")
        return RemoteFile(name=name, package=package, version=version, location=url, credential=self._credential)

    def _catalog_details(self, package: str, version: Version) -> _CatalogDetails:
        if not self._services().has_catalog:
            return _CatalogDetails()
        leaf = self._leaf(package, version)
        if not leaf or not leaf.catalog_url:
            return _CatalogDetails()
        return self._document(leaf.catalog_url, "a catalog entry", _parse_details) or _CatalogDetails()

    def _is_absent(self, reply: Reply) -> bool:
        """Azure DevOps answers 401 for what a public feed has not saved. A private feed refuses its index too.

        Other servers, gitea among them, show a private feed's index to anyone, so there a 401 is a refusal.
        """
        if reply.status == 401 and not self._credential:
            return self._services().on_azure
        return reply.status in ABSENT

    def _services(self) -> _Services:
        def load() -> _Services:
            reply = self._request(self._address)
            if reply.status in ABSENT:
                raise FetchError(f"{reply.summary} for the service index: is the address right?", reply.status)
            with expecting("a NuGet v3 service index", reply):
                return _parse_services(reply)

        return self._once.get("services", load)

    def _container_url(self, package: str, version: str, name: str) -> str:
        return below(self._services().flat_container, package.lower(), _without_metadata(version).lower(), name.lower())

    def _nuspec(self, package: str, version: str) -> Manifest | Reply:
        """The reply itself when the nuspec is absent."""
        url = self._container_url(package, version, f"{package}.nuspec")

        def load() -> Manifest | Reply:
            reply = self._request(url)
            if self._is_absent(reply):
                return reply
            with expecting("a nuspec", reply.require()):
                return parse_nuspec(reply.body, "the nuspec")

        return self._once.get(url, load)

    def _leaf(self, package: str, version: Version) -> _Leaf | None:
        for leaf in self._leaves(package, near=version):
            if Version.parse(leaf.version) == version:
                return leaf
        return None

    def _leaves(self, package: str, near: Version | None = None) -> list[_Leaf]:
        """With `near`, only the pages that may hold that version are fetched."""
        root = self._services().registration
        if not root:
            return []
        pages = self._document(below(root, package.lower(), "index.json"), "a registration", _parse_registration)
        leaves = []
        for page in pages or []:
            if near and not page.may_hold(near):
                continue
            found = page.leaves or self._document(page.url, "a registration page", _parse_page)
            if found is None:
                raise FetchError(f"{host(page.url)} lacks a page that the registration of {package} lists")
            leaves += found
        return leaves


def _without_metadata(version: str) -> str:
    plain, _, _ = version.partition("+")
    return plain


def _parse_services(reply: Reply) -> _Services:
    urls: dict[str, str] = {}
    for resource in _ServiceIndexJson.model_validate(reply.json()).resources:
        if isinstance(resource.url, str) and origin(resource.url):
            for kind in resource.kinds:
                urls.setdefault(kind, resource.url)
    registration = ""
    for suffix in _REGISTRATIONS:
        registration = registration or urls.get(f"RegistrationsBaseUrl{suffix}", "")
    container = urls.get("PackageBaseAddress/3.0.0", "")
    if not container and not registration:
        raise FetchError(f"the service index on {host(reply.url)} offers no way to list packages")
    on_azure = "VssBaseUrl" in urls or AZURE_FEED in reply.url
    return _Services(container, registration, has_catalog="Catalog/3.0.0" in urls, on_azure=on_azure)


def _parse_versions(reply: Reply) -> list[Version]:
    return parse_all(_VersionListJson.model_validate(reply.json()).versions)


def _parse_registration(reply: Reply) -> list[_RegistrationPage]:
    summaries = _RegistrationJson.model_validate(reply.json()).items
    if len(summaries) > limits.PAGES:
        raise FetchError(f"a registration on {host(reply.url)} has more than {limits.PAGES} pages")
    pages = []
    for summary in summaries:
        leaves = [_leaf_of(reply, item) for item in summary.items]
        url = "" if leaves else resolve(reply.url, summary.url)
        pages.append(_RegistrationPage(Version.parse(summary.lower), Version.parse(summary.upper), leaves, url))
    return pages


def _parse_page(reply: Reply) -> list[_Leaf]:
    return [_leaf_of(reply, item) for item in _PageJson.model_validate(reply.json()).items]


def _leaf_of(reply: Reply, item: _LeafJson) -> _Leaf:
    entry = item.entry
    dependencies = []
    for group in entry.dependency_groups:
        for needed in group.dependencies:
            dependencies.append(Dependency(needed.id, needed.range))
    return _Leaf(
        name=entry.id,
        version=entry.version,
        content_url=resolve(reply.url, item.content or entry.content),
        catalog_url=entry.url if origin(entry.url) else "",
        # Each target framework repeats them.
        dependencies=tuple(dict.fromkeys(dependencies)),
        listed=entry.is_listed,
    )


def _parse_details(reply: Reply) -> _CatalogDetails:
    details = _CatalogDetailsJson.model_validate(reply.json())
    if not details.digest:
        return _CatalogDetails(details.size)
    return _CatalogDetails(details.size, from_base64(details.algorithm, details.digest))
