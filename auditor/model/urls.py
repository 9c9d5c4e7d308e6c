"""URLs. Any part but the host can hold a secret, so messages name the host alone."""

from urllib.parse import quote, urldefrag, urljoin, urlsplit

from auditor.errors import FetchError

_PORTS = {"http": 80, "https": 443}
Origin = tuple[str, str, int]


def origin(url: str) -> Origin | None:
    """None for anything but a well-formed http or https URL."""
    try:
        parts = urlsplit(url)
        if parts.scheme in _PORTS and parts.hostname and " " not in parts.hostname and url.isprintable():
            return parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme]
    except ValueError:
        pass
    return None


def host(url: str) -> str:
    if not origin(url):
        return "the server"
    return _host_and_port(url)[:100]


def without_userinfo(url: str) -> str:
    return urlsplit(url)._replace(netloc=_host_and_port(url), fragment="").geturl()


def _host_and_port(url: str) -> str:
    _, _, after_userinfo = urlsplit(url).netloc.rpartition("@")
    return after_userinfo


def below(root: str, *segments: str, query: str = "") -> str:
    """Each segment stays one segment, whatever it holds. An empty last one gives a trailing slash."""
    parts = urlsplit(root)
    path = parts.path.rstrip("/")
    for segment in segments:
        path += "/" + _quoted(segment)
    queries = [each for each in (parts.query, query) if each]
    return parts._replace(path=path, query="&".join(queries)).geturl()


def _quoted(segment: str) -> str:
    if segment in (".", ".."):
        return segment.replace(".", "%2E")
    return quote(segment, safe="@", errors="replace")


def resolve(page: str, link: str) -> str:
    """Where a server's link leads, which is never a local file."""
    try:
        url = urldefrag(urljoin(page, link.strip())).url
    except ValueError:
        url = ""
    if not link.strip() or not origin(url):
        raise FetchError(f"{host(page)} gave a link that is not an http or https address")
    return url
