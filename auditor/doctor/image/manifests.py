"""From an archive's manifests to one image: its layers, and how it starts."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError

from auditor.doctor.image import bounds
from auditor.doctor.image.documents import Configuration, Descriptor, DockerEntry, OciDocument
from auditor.doctor.image.stores import Store
from auditor.errors import ReadError

T = TypeVar("T")
_DIGEST = re.compile(r"(sha256|sha512):([0-9a-f]{64,128})")
_DIGEST_IN_NAME = re.compile(r"(?:blobs/sha256/|sha256:)?([0-9a-f]{64})(?:\.json)?")
_NAME_ANNOTATIONS = ("io.containerd.image.name", "org.opencontainers.image.ref.name")


class Blob(NamedTuple):
    name: str
    # Of its bytes as they are stored. Empty where the manifest does not say.
    digest: str


@dataclass
class SavedImage:
    configuration: Configuration
    layers: list[Blob]
    tags: list[str] = field(default_factory=list)


def saved_images(store: Store) -> list[SavedImage]:
    """Every image that the store holds. Docker 25 and later write both kinds of manifest, and OCI's says more."""
    if not store.has("index.json") and not store.has("manifest.json"):
        raise ReadError("it has neither index.json nor manifest.json; is it truncated, or not a saved image?")
    found = _oci_images(store, "index.json") if store.has("index.json") else []
    # Early Docker 25 leaves index.json empty when it saves an image by its id.
    if not found and store.has("manifest.json"):
        # Skopeo's dir: format has one OCI manifest under Docker's name.
        is_oci = store.document("manifest.json").lstrip().startswith(b"{")
        found = _oci_images(store, "manifest.json") if is_oci else list(_docker_images(store))
    distinct: dict[str, SavedImage] = {}
    for image in found:
        same = distinct.setdefault(repr((image.configuration, image.layers)), image)
        same.tags = list(dict.fromkeys(same.tags + image.tags))
    if not distinct:
        raise ReadError("its manifests name no image that it holds")
    return list(distinct.values())


def _oci_images(store: Store, name: str) -> list[SavedImage]:
    return list(_OciWalk(store).images_in(_parse(store, Blob(name, ""), OciDocument), []))


def _docker_images(store: Store) -> Iterator[SavedImage]:
    entries = _parse(store, Blob("manifest.json", ""), list[DockerEntry])
    if len(entries) > bounds.IMAGES:
        raise ReadError(f"it names more than {bounds.IMAGES} images")
    for entry in entries:
        configuration = _parse(store, _named_blob(entry.config), Configuration)
        yield SavedImage(configuration, [_named_blob(name) for name in entry.layers or ()], entry.tags or [])


def _named_blob(name: str) -> Blob:
    match = _DIGEST_IN_NAME.fullmatch(name)
    return Blob(name, f"sha256:{match[1]}" if match else "")


class _OciWalk:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._visits = 0

    def images_in(self, document: OciDocument, tags: list[str], depth: int = 0) -> Iterator[SavedImage]:
        self._visits += 1
        if depth > bounds.INDEX_DEPTH or self._visits > bounds.IMAGES:
            raise ReadError(f"it names more than {bounds.IMAGES} images, or its indexes are nested too deeply")
        if document.config and document.is_runnable:
            configuration = _parse(self._store, self._blob(document.config), Configuration)
            yield SavedImage(configuration, [self._blob(layer) for layer in document.layers or ()], tags)
        for descriptor in document.manifests or ():
            blob = self._blob(descriptor)
            # Docker saves the index of all platforms, but only the manifests of those that it has pulled.
            is_left_out = descriptor.platform is not None and not self._store.has(blob.name)
            if descriptor.is_attestation or is_left_out:
                continue
            annotations = descriptor.annotations or {}
            names = [annotations[key] for key in _NAME_ANNOTATIONS if key in annotations]
            yield from self.images_in(_parse(self._store, blob, OciDocument), tags + names, depth + 1)

    def _blob(self, descriptor: Descriptor) -> Blob:
        match = _DIGEST.fullmatch(descriptor.digest)
        if not match:
            raise ReadError(f"a manifest names '{descriptor.digest[:100]}', which is not a digest")
        algorithm, value = match.groups()
        # The dir: format of skopeo has no blobs folder.
        for name in (value, f"{value}.manifest.json"):
            if self._store.has(name):
                return Blob(name, descriptor.digest)
        return Blob(f"blobs/{algorithm}/{value}", descriptor.digest)


def _parse(store: Store, blob: Blob, kind: type[T]) -> T:
    if not store.has(blob.name):
        raise ReadError(f"it lacks {blob.name}, which a manifest names")
    data = store.document(blob.name)
    if blob.digest.startswith("sha256:") and blob.digest != f"sha256:{hashlib.sha256(data).hexdigest()}":
        raise ReadError(f"{blob.name} is damaged: it does not have the digest that names it")
    try:
        return TypeAdapter(kind).validate_json(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "its top"
        raise ReadError(f"{blob.name} is not a valid manifest or configuration: {place}: {first['msg']}") from error
