"""From a channel's protocol and address (a URL, a folder, or nothing) to its versions and files."""

import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from auditor.errors import UsageError
from auditor.fetchers.base import Fetcher, RemoteFile
from auditor.fetchers.http.client import Http
from auditor.fetchers.http.credentials import GITHUB_TOKEN, find_credential
from auditor.model.urls import origin, resolve, without_userinfo

__all__ = ["Fetcher", "RemoteFile", "open_fetcher"]


def open_fetcher(
    protocol: Literal["nuget", "pypi", "maven", "github", "npm"],
    channel: str,
    address: str,
    http: Http,
    tag_prefix: str = "",
) -> Fetcher:
    """`address` is a URL, a folder, or empty for the protocol's default. No request is made yet.

    `tag_prefix` is what stands before the version in a product's GitHub tags, such as plugin-ep-cuda/.
    """
    # Each fetcher is imported where it is needed, since a run on local files needs none.
    address = address.strip() or default_address(protocol)
    if not address:
        raise UsageError(f"channel {channel} has no address, and {protocol} has no default one")
    folder = _folder_at(address, channel)
    if folder:
        from auditor.fetchers.folder import FolderFetcher

        return FolderFetcher(protocol, folder)
    url = _web_address(address, channel)
    credential = find_credential(protocol, channel, url)
    if credential and credential.source == GITHUB_TOKEN:
        credential = replace(credential, ambient=True)
    url = without_userinfo(url)

    from auditor.fetchers import github, maven, npm, nuget, pypi

    match protocol:
        case "nuget":
            return nuget.NuGetFetcher(http, url, credential)
        case "pypi":
            return pypi.PyPIFetcher(http, url, credential)
        case "maven":
            return maven.MavenFetcher(http, url, credential)
        case "npm":
            return npm.NpmFetcher(http, url, credential)
        case "github":
            return github.GitHubFetcher(http, url, credential, tag_prefix)


def default_address(protocol: str) -> str:
    """Empty for a protocol whose address stands in the rules."""
    purl2url = import_module("packageurl.contrib.purl2url")
    if protocol == "pypi":
        return resolve(purl2url.get_repo_url("pkg:pypi/name"), "/simple/")
    if protocol == "maven":
        return resolve(purl2url.get_repo_url("pkg:maven/group/name@1"), "../../")
    if protocol == "npm":
        return resolve(purl2url.get_download_url("pkg:npm/name@1"), "/")
    return ""


def _folder_at(address: str, channel: str) -> Path | None:
    """None when the address is written as a URL of any scheme but file."""
    if address.lower().startswith("file:"):
        path = _path_of(address, channel)
    elif "://" in address:
        return None
    else:
        path = os.path.expanduser(address)  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        # It may be a URL that lost its scheme but not its password.
        shown = "its address" if "@" in address or "?" in address else repr(address)
        raise UsageError(f"channel {channel}: {shown} is neither a folder nor an http or https URL")
    return Path(path)


def _web_address(address: str, channel: str) -> str:
    if not origin(address):
        message = f"channel {channel}: its address is not a well-formed http or https URL"
        if "@" in address:
            message += " (percent-encode / ? and # in a password)"
        raise UsageError(message)
    return address


def _path_of(url: str, channel: str) -> str:
    from urllib.request import url2pathname

    try:
        parts = urlsplit(url)
        if parts.netloc in ("", "localhost"):
            return url2pathname(parts.path)
        return url2pathname(f"//{parts.netloc}{parts.path}")
    except (ValueError, OSError):
        raise UsageError(f"channel {channel}: its address is not a well-formed file URL") from None
