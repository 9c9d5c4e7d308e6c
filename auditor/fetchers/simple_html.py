"""The HTML form of a Simple API page, turned into its JSON form."""

from html.parser import HTMLParser
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from packaging.utils import canonicalize_name

_DISTRIBUTIONS = (".whl", ".tar.gz", ".zip", ".egg")


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tags: set[str] = set()
        self.base = self.api_version = ""
        self.text: list[str] = []
        self.anchors: list[tuple[dict[str, str], list[str]]] = []
        self._label: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.add(tag)
        values = {name: value or "" for name, value in attrs}
        if tag == "base":
            self.base = self.base or values.get("href", "")
        elif tag == "meta" and values.get("name") == "pypi:repository-version":
            self.api_version = values.get("content", "")
        elif tag == "a" and values.get("href"):
            self._label = []
            self.anchors.append((values, self._label))

    def handle_endtag(self, tag: str) -> None:
        if tag == "a":
            self._label = []

    def handle_data(self, data: str) -> None:
        self._label.append(data)
        self.text.append(data)


def parse_page(html: str, url: str, project: str) -> dict[str, Any]:
    """Raises ValueError for a page that is not the project's, such as a sign-in form."""
    page = _Page()
    page.feed(html)
    page.close()
    base = urljoin(url, page.base)
    files = []
    for values, label in page.anchors:
        link = urlsplit(values["href"].strip())
        # A folder's index shortens long labels, and some feeds' links do not end in the name.
        names = (unquote(link.path.rpartition("/")[2]), "".join(label).strip())
        if name := next((name for name in names if name.lower().endswith(_DISTRIBUTIONS)), None):
            algorithm, _, digest = link.fragment.partition("=")
            files.append(
                {
                    "filename": name,
                    "url": urljoin(base, link.geturl()),
                    "hashes": {algorithm: digest} if digest else {},
                    "requires-python": values.get("data-requires-python"),
                }
            )
    if not files and not page.api_version and not _is_empty_listing(page, project):
        raise ValueError("not a project's page")
    return {"meta": {"api-version": page.api_version or "1.0"}, "files": files}


def _is_empty_listing(page: _Page, project: str) -> bool:
    text = canonicalize_name("".join(page.text).strip())
    return "body" in page.tags and not page.tags & {"form", "input", "script"} and (not text or project in text)
