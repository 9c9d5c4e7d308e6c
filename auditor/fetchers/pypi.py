"""Python's Simple API, in JSON or HTML. Only wheels are listed: an sdist holds no libraries."""

from dataclasses import dataclass, field, replace
from functools import partial
from html.parser import HTMLParser
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from packaging.utils import canonicalize_name
from pydantic import Field, NonNegativeInt

from auditor.errors import FetchError
from auditor.fetchers.base import RemoteFile
from auditor.fetchers.http.replies import Reply
from auditor.fetchers.remote import ABSENT, AZURE_FEED, RemoteFetcher, Shape, base_name, expecting, from_hex
from auditor.model.filenames import parse_file_name
from auditor.model.urls import below, host, resolve
from auditor.model.versions import Version, parse_all

_ACCEPT = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"
_WHAT = "a Simple API page"
_DISTRIBUTIONS = (".whl", ".tar.gz", ".zip", ".egg")
_SIGN_IN_TAGS = {"form", "input", "script"}


class _FileJson(Shape):
    filename: str
    url: str
    size: NonNegativeInt | None = None
    hashes: dict[str, str] = Field(default_factory=dict)
    requires_python: str = Field("", alias="requires-python")
    # True, or the reason.
    yanked: bool | str = False


class _MetaJson(Shape):
    api_version: str = Field("1.0", alias="api-version", coerce_numbers_to_str=True)


class _ProjectJson(Shape):
    meta: _MetaJson | None = None
    files: list[_FileJson]


class PyPIFetcher(RemoteFetcher):
    def versions(self, package: str) -> list[Version]:
        return parse_all({file.version for file in self._wheels(package)})

    def files(self, package: str, version: Version) -> list[RemoteFile]:
        return [file for file in self._wheels(package) if Version.parse(file.version) == version]

    def withdrawn(self, package: str) -> dict[Version, str]:
        """Files are yanked one by one, and pip takes a version as long as any of its files is left."""
        offered = parse_all({wheel.version for wheel in self._wheels(package) if not wheel.yanked})
        return {version: "yanked" for version in self.versions(package) if version not in offered}

    def _wheels(self, package: str) -> list[RemoteFile]:
        project = canonicalize_name(package)
        return self._document(below(self._address, project, ""), _WHAT, partial(self._parse, project), _ACCEPT) or []

    def _parse(self, project: str, reply: Reply) -> list[RemoteFile]:
        by_name = {}
        for entry in _project_page(project, reply).files:
            wheel = self._wheel(project, reply, entry)
            if wheel:
                by_name[wheel.name] = wheel
        return [by_name[name] for name in sorted(by_name)]

    def _wheel(self, project: str, reply: Reply, entry: _FileJson) -> RemoteFile | None:
        name = base_name(entry.filename)
        named = parse_file_name(name)
        if not named or named.kind != "wheel" or canonicalize_name(named.package) != project:
            return None
        digests: dict[str, str] = {}
        for algorithm, digest in entry.hashes.items():
            digests |= from_hex(algorithm, digest)
        url = resolve(reply.url, entry.url)
        wheel = RemoteFile(
            name=name,
            package=project,
            version=named.version,
            location=url,
            size=entry.size,
            digests=digests,
            requires_python=entry.requires_python,
            yanked=bool(entry.yanked),
            credential=self._credential,
        )
        # A query may be a signature that expires.
        if urlsplit(url).query:
            return replace(wheel, relist=partial(self._relist, project, name))
        return wheel

    def _relist(self, project: str, name: str) -> str:
        reply = self._request(below(self._address, project, ""), _ACCEPT).require()
        with expecting(_WHAT, reply):
            for wheel in self._parse(project, reply):
                if wheel.name == name:
                    return str(wheel.location)
        raise FetchError(f"{host(reply.url)} no longer lists the file")

    def _is_absent(self, reply: Reply) -> bool:
        """Azure DevOps answers 401 for what a public feed has not saved. A private feed refuses its root too."""
        if reply.status == 401 and not self._credential:
            return self._once.get("public", lambda: self._http.retry(self._is_public))
        return reply.status in ABSENT

    def _is_public(self) -> bool:
        root = below(self._address, "")
        # The root lists every project, so its body is left unread.
        with self._http.open("GET", root) as stream:
            reply = stream.reply
        was_redirected = reply.url != root
        if was_redirected:
            return False
        return reply.status == 200 or (reply.status == 404 and AZURE_FEED in root)


def _project_page(project: str, reply: Reply) -> _ProjectJson:
    if "json" in reply.headers.get("content-type", "").lower():
        data = reply.json()
    else:
        data = _html_as_json(reply.body.decode("utf-8-sig", errors="replace"), reply.url, project)
    page = _ProjectJson.model_validate(data)
    if page.meta:
        major, _, _ = page.meta.api_version.partition(".")
        if int(major) > 1:
            raise FetchError(f"{host(reply.url)} speaks a version of the Simple API that is newer than 1")
    return page


@dataclass
class _Anchor:
    attributes: dict[str, str]
    label: list[str] = field(default_factory=list)


class _SimplePage(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tags: set[str] = set()
        self.base = ""
        self.api_version = ""
        self.text: list[str] = []
        self.anchors: list[_Anchor] = []
        self._open_anchor: _Anchor | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.add(tag)
        attributes = {name: value or "" for name, value in attrs}
        if tag == "base" and not self.base:
            self.base = attributes.get("href", "")
        elif tag == "meta" and attributes.get("name") == "pypi:repository-version":
            self.api_version = attributes.get("content", "")
        elif tag == "a" and attributes.get("href"):
            self._open_anchor = _Anchor(attributes)
            self.anchors.append(self._open_anchor)

    def handle_endtag(self, tag: str) -> None:
        if tag == "a":
            self._open_anchor = None

    def handle_data(self, data: str) -> None:
        self.text.append(data)
        if self._open_anchor:
            self._open_anchor.label.append(data)


def _html_as_json(html: str, url: str, project: str) -> dict[str, Any]:
    """The page in its JSON form. Raises ValueError for one that is not the project's, such as a sign-in form."""
    page = _SimplePage()
    page.feed(html)
    page.close()
    base = urljoin(url, page.base)
    files = []
    for anchor in page.anchors:
        file = _file_of(anchor, base)
        if file:
            files.append(file)
    if not files and not page.api_version and not _is_empty_listing(page, project):
        raise ValueError("not a project's page")
    return {"meta": {"api-version": page.api_version or "1.0"}, "files": files}


def _file_of(anchor: _Anchor, base: str) -> dict[str, Any] | None:
    link = urlsplit(anchor.attributes["href"].strip())
    # A folder's index shortens long labels, so the link comes first. But some feeds' links do not end in the name.
    name = unquote(link.path.split("/")[-1])
    if not name.lower().endswith(_DISTRIBUTIONS):
        name = "".join(anchor.label).strip()
    if not name.lower().endswith(_DISTRIBUTIONS):
        return None
    algorithm, _, digest = link.fragment.partition("=")
    return {
        "filename": name,
        "url": urljoin(base, link.geturl()),
        "hashes": {algorithm: digest} if digest else {},
        "requires-python": anchor.attributes.get("data-requires-python"),
        # The attribute counts even without a value.
        "yanked": "data-yanked" in anchor.attributes,
    }


def _is_empty_listing(page: _SimplePage, project: str) -> bool:
    if "body" not in page.tags or page.tags & _SIGN_IN_TAGS:
        return False
    text = canonicalize_name("".join(page.text).strip())
    return not text or project in text
