"""Stand-in feeds. Each function publishes local package files on a Server, and returns the channel's address.

A file's package and version are those of its name. Publishing again under the same `root` replaces the feed, and
two roots make two feeds on one server. With `digests=False` a feed publishes no hashes. The versions in `withdrawn` are
yanked, unlisted or deprecated, each as its service documents it.
"""

import base64
import hashlib
import json
import tarfile
import zipfile
import zlib
from collections import defaultdict
from html import escape
from urllib.parse import quote

from packaging.utils import canonicalize_name

from auditor.extractors.nupkg import parse_nuspec
from auditor.extractors.patterns import NUSPEC
from auditor.model.filenames import parse_file_name
from tests.support.server import Response, as_json, redirect

_PACKAGE_ENDINGS = (".whl", ".nupkg", ".jar", ".aar", ".zip", ".tgz", ".tar.gz")


def package_bytes(server):
    """Body bytes served of packages, as opposed to listings and to the single byte that a probe takes."""
    return sum(request.body_bytes for request in server.requests(*_PACKAGE_ENDINGS) if request.body_bytes > 1)


def nuget(server, files, *, root="/nuget", digests=True, flat=True, withdrawn=()):
    """With digests it has a catalog, as the gallery does. Without `flat` the registration is the only listing.

    A `root` under /_packaging/ is taken for an Azure DevOps feed.
    """
    base = _fresh(server, root)
    kinds = {"registration": "RegistrationsBaseUrl/3.6.0"}
    if flat:
        kinds["flat"] = "PackageBaseAddress/3.0.0"
    if digests:
        kinds["catalog"] = "Catalog/3.0.0"
    resources = [{"@id": f"{base}/{path}/", "@type": kind} for path, kind in kinds.items()]
    for package, paths in _by(files, lambda named: named.package.lower()).items():
        leaves = [_nuget_leaf(server, root, package, path, withdrawn) for path in paths]
        versions = [leaf["catalogEntry"]["version"].lower() for leaf in leaves]
        server.route(f"{root}/flat/{package}/index.json", as_json({"versions": versions}))
        page = {"@id": f"{base}/registration/{package}/index.json#page", "items": leaves}
        server.route(f"{root}/registration/{package}/index.json", as_json({"items": [page]}))
    return server.route(f"{root}/index.json", as_json({"version": "3.0.0", "resources": resources}))


def pypi(server, files, *, root="/pypi", digests=True, html=False, withdrawn=()):
    """JSON with sizes, or with `html` the older form, which has none."""
    base = _fresh(server, root)
    for project, paths in _by(files, lambda named: canonicalize_name(named.package)).items():
        entries = []
        for path in paths:
            data = path.read_bytes()
            server.file(f"{root}/files/{path.name}", data)
            hashes = {"sha256": hashlib.sha256(data).hexdigest()} if digests else {}
            entry = {"filename": path.name, "url": f"../../files/{quote(path.name)}", "hashes": hashes}
            entry["yanked"] = "a stand-in reason" if parse_file_name(path.name).version in withdrawn else False
            entries.append({**entry, "size": len(data), "requires-python": _requires_python(path)})
        if html:
            page = f"<!DOCTYPE html><html><body>{''.join(map(_anchor, entries))}</body></html>"
            response = Response(page.encode(), headers={"Content-Type": "text/html"})
        else:
            content_type = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
            response = as_json({"meta": {"api-version": "1.1"}, "name": project, "files": entries}, 200, content_type)
        server.route(f"{root}/simple/{project}/", response)
    return f"{base}/simple/"


def maven(server, files, *, root="/maven", digests=True, group="com.microsoft.onnxruntime"):
    base = _fresh(server, root)
    for artifact, paths in _by(files, lambda named: named.package).items():
        folder, listed = f"{root}/{group.replace('.', '/')}/{artifact}", ""
        for path in paths:
            named, data = parse_file_name(path.name), path.read_bytes()
            stem = f"{folder}/{named.version}/{artifact}-{named.version}"
            server.file(f"{stem}.{named.kind}", data)
            server.file(f"{stem}.pom", f"<project><packaging>{named.kind}</packaging></project>".encode())
            for algorithm in ("sha1", "md5") if digests else ():
                server.file(f"{stem}.{named.kind}.{algorithm}", hashlib.new(algorithm, data).hexdigest().encode())
            listed += f"<version>{named.version}</version>"
        metadata = f"<metadata><versioning><versions>{listed}</versions></versioning></metadata>"
        server.file(f"{folder}/maven-metadata.xml", metadata.encode())
    return base


def npm(server, files, *, root="/npm", digests=True, withdrawn=()):
    base = _fresh(server, root)
    for package, paths in _by(files, lambda named: named.package).items():
        versions = {}
        for path in paths:
            data, version = path.read_bytes(), parse_file_name(path.name).version
            dist = {"tarball": server.file(f"{root}/{package}/-/{path.name}", data)}
            if digests:
                dist |= {"shasum": hashlib.sha1(data).hexdigest(), "integrity": f"sha512-{_sha512(data)}"}
            versions[version] = {"name": package, "version": version, "dist": dist, "dependencies": _needs(path)}
            if version in withdrawn:
                versions[version]["deprecated"] = "a stand-in reason"
        server.route(f"{root}/{package}", as_json({"name": package, "versions": versions}))
    return base


def github(server, files, *, root="/repos/example/onnxruntime", digests=True, page_size=100, extra=(), prefixed=None):
    """One release a version. The files in `extra`, whatever their names, are attached to each.

    `prefixed` holds other products' files by the prefix of their tags: {"plugin-ep-cuda/": [path]}.
    """
    base = _fresh(server, f"{root}/releases")
    tagged = _by(files, lambda named: f"v{named.version}")
    for paths in tagged.values():
        paths += extra
    for prefix, paths in (prefixed or {}).items():
        for path in paths:
            tagged[f"{prefix}v{parse_file_name(path.name).version}"].append(path)
    releases = []
    for number, (tag, paths) in enumerate(tagged.items(), 1):
        assets = [_asset(server, root, tag, path, digests) for path in paths]
        release = {"id": number, "tag_name": tag, "draft": False, "assets": assets[:30]}
        server.route(f"{root}/releases/tags/{tag}", as_json(release))
        server.route(f"{root}/releases/{number}/assets", paged(server, assets, page_size))
        releases.insert(0, release)
    server.route(f"{root}/releases", paged(server, releases, page_size))
    return base.removesuffix("/releases")


def paged(server, items, page_size):
    """A handler that pages by Link, as GitHub does."""

    def handle(request):
        page = int(request.query.get("page", 1))
        more = page * page_size < len(items)
        link = {"Link": f'<{server.url}{request.path}?page={page + 1}>; rel="next"'} if more else {}
        return as_json(items[(page - 1) * page_size : page * page_size], headers=link)

    return handle


def _fresh(server, root):
    server.routes = {path: handler for path, handler in server.routes.items() if not path.startswith(root + "/")}
    return server.url + root


def _by(files, key):
    groups = defaultdict(list)
    for path in files:
        groups[key(parse_file_name(path.name))].append(path)
    return groups


def _sha512(data):
    return base64.b64encode(hashlib.sha512(data).digest()).decode()


def _member(path, is_wanted):
    """Empty for a damaged package, which a feed serves all the same."""
    try:
        with zipfile.ZipFile(path) as packed:
            return next((packed.read(name) for name in packed.namelist() if is_wanted(name)), b"")
    except (zipfile.BadZipFile, zlib.error):
        return b""


def _requires_python(path):
    lines = _member(path, lambda name: name.endswith(".dist-info/METADATA")).decode().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("Requires-Python:")), None)


def _needs(path):
    try:
        with tarfile.open(path) as packed:
            return json.load(packed.extractfile("package/package.json")).get("dependencies", {})
    except (tarfile.TarError, EOFError, KeyError):
        return {}


def _anchor(entry):
    link = entry["url"] + "".join(f"#{name}={value}" for name, value in entry["hashes"].items())
    python = f' data-requires-python="{escape(entry["requires-python"])}"' if entry["requires-python"] else ""
    yanked = f' data-yanked="{entry["yanked"]}"' if entry["yanked"] else ""
    return f'<a href="{link}"{python}{yanked}>{entry["filename"]}</a><br>'


def _nuget_leaf(server, root, package, path, withdrawn):
    data, version = path.read_bytes(), parse_file_name(path.name).version
    nuspec = _member(path, NUSPEC.fullmatch)
    nuspec = (
        nuspec or f"<package><metadata><id>{package}</id><version>{version}</version></metadata></package>".encode()
    )
    manifest, folder = parse_nuspec(nuspec, path.name), f"{root}/flat/{package}/{version.lower()}"
    server.file(f"{folder}/{package}.nuspec", nuspec)
    details = {"packageHash": _sha512(data), "packageHashAlgorithm": "SHA512", "packageSize": len(data)}
    needed = [{"id": each.name, "range": each.requirement} for each in manifest.dependencies]
    entry = {"id": manifest.name, "version": version, "dependencyGroups": [{"dependencies": needed}]}
    if version in withdrawn:
        entry |= {"listed": False, "published": "1900-01-01T00:00:00+00:00"}
    entry["@id"] = server.route(f"{root}/catalog/{package}.{version}.json", as_json(details))
    return {"catalogEntry": entry, "packageContent": server.file(f"{folder}/{package}.{version.lower()}.nupkg", data)}


def _asset(server, root, tag, path, digests):
    data = path.read_bytes()
    sha256 = hashlib.sha256(data).hexdigest()
    number = zlib.crc32(f"{tag} {path.name} {sha256}".encode())
    stored = redirect(server.file(f"{root}/releases/store/{tag}/{path.name}", data) + "?signature=secret")

    def by_api(request):
        return stored if request.headers["Accept"] == "application/octet-stream" else as_json({"id": number})

    return {
        "id": number,
        "name": path.name,
        "state": "uploaded",
        "size": len(data),
        "digest": f"sha256:{sha256}" if digests else None,
        "updated_at": "2024-05-21T00:00:00Z",
        "url": server.route(f"{root}/releases/assets/{number}", by_api),
        "browser_download_url": server.route(f"{root}/releases/download/{tag}/{path.name}", stored),
    }
