"""Finds a channel's credential, and binds it to the one origin that may see it."""

import base64
import netrc
import os
from dataclasses import field
from urllib.parse import unquote, urlsplit

from auditor.errors import UsageError
from auditor.model.urls import Origin, origin
from auditor.records import record

GITHUB_TOKEN = "GITHUB_TOKEN"
_GITHUB_API = "https://api.github.com"
_BEARER_PROTOCOLS = ("github", "npm")


@record
class Credential:
    origin: Origin | None
    authorization: str = field(repr=False)
    # Where it was found, for messages.
    source: str
    # Found in the environment, not given for this channel. If it is refused, a public read is tried without it.
    ambient: bool = False

    def covers(self, url: str) -> bool:
        return origin(url) == self.origin


def github_api() -> str:
    """The API that GITHUB_TOKEN belongs to."""
    return os.environ.get("GITHUB_API_URL", "").strip().rstrip("/") or _GITHUB_API


def find_credential(protocol: str, channel: str, url: str) -> Credential | None:
    """The first of: the channel's variable, the URL's userinfo, GITHUB_TOKEN and netrc."""
    variable = "ORT_AUDIT_TOKEN_" + channel.upper().replace("-", "_")
    token = _token(variable)
    if token:
        return Credential(origin(url), _authorization(protocol, token), variable)

    parts = urlsplit(url)
    if parts.username or parts.password:
        userinfo, _, _ = parts.netloc.rpartition("@")
        return Credential(origin(url), _authorization(protocol, unquote(userinfo)), "the address")

    if protocol == "github" and origin(url) == origin(github_api()):
        token = _token(GITHUB_TOKEN)
        if token:
            return Credential(origin(url), f"Bearer {token}", GITHUB_TOKEN)

    login = _netrc_login(parts.hostname or "")
    if login:
        return Credential(origin(url), _basic(login), "netrc")
    return None


def _token(variable: str) -> str:
    token = os.environ.get(variable, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise UsageError(f"{variable} holds a line break or another character that cannot be sent in a header")
    return token


def _authorization(protocol: str, secret: str) -> str:
    if ":" in secret:
        return _basic(secret)
    if protocol in _BEARER_PROTOCOLS:
        return f"Bearer {secret}"
    # Feeds that take a token as the password accept any user name.
    return _basic(f"__token__:{secret}")


def _basic(login: str) -> str:
    return "Basic " + base64.b64encode(login.encode(errors="surrogateescape")).decode()


def _netrc_login(host: str) -> str:
    """The `default` entry is ignored: it would hand one password to every public registry."""
    path = os.environ.get("NETRC") or os.path.expanduser("~/.netrc")  # noqa: PTH111 (there may be no home)
    try:
        machines = netrc.netrc(path).hosts
    except OSError:
        return ""
    except (netrc.NetrcParseError, UnicodeError):
        # The parser's own message quotes the file, passwords included.
        raise UsageError(f"{path} is not a valid netrc file") from None
    for machine, (user, _, password) in machines.items():
        if machine.lower() == host:
            return f"{user}:{password}"
    return ""
