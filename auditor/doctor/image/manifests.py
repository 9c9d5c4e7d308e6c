"""From an archive's manifests to the one image to judge: its layers, and how it starts.

The models hold only what doctor reads of the JSON documents. Go writes null for an empty list.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from auditor.doctor.image import bounds
from auditor.doctor.image.stores import Store
from auditor.errors import ReadError, UsageError
from auditor.model.platforms import cpu_of, parse_platform, parse_selector
from auditor.prose import listed

T = TypeVar("T")
_DIGEST = re.compile(r"(sha256|sha512):([0-9a-f]{64,128})")
_DIGEST_IN_NAME = re.compile(r"(?:blobs/sha256/|sha256:)?([0-9a-f]{64})(?:\.json)?")
_NAME_ANNOTATIONS = ("io.containerd.image.name", "org.opencontainers.image.ref.name")

_IMAGE_CONFIGURATIONS = (
    "",
    "application/vnd.oci.image.config.v1+json",
    "application/vnd.docker.container.image.v1+json",
)

# The same on every machine, unlike Docker's default.
_DEFAULT_CPU = "x64"
_GO_CPUS = {"386": "x86", "loong64": "loongarch64"}
_NAMES_SHOWN = 8


class _ImagePlatform(BaseModel):
    os: str = "linux"
    architecture: str = ""


class _Descriptor(BaseModel):
    digest: str
    media_type: str = Field(default="", alias="mediaType")
    platform: _ImagePlatform | None = None
    annotations: dict[str, str] | None = None

    @property
    def is_attestation(self) -> bool:
        """BuildKit lists provenance beside the images, as if it were one for an unknown platform."""
        if self.platform and self.platform.os == "unknown":
            return True
        return (self.annotations or {}).get("vnd.docker.reference.type") == "attestation-manifest"


class _OciDocument(BaseModel):
    """An index has manifests. A manifest has a configuration and layers."""

    manifests: list[_Descriptor] | None = None
    config: _Descriptor | None = None
    layers: list[_Descriptor] | None = None

    @property
    def is_runnable(self) -> bool:
        """Signatures and bills of materials are stored as manifests too."""
        if not self.config or self.config.media_type not in _IMAGE_CONFIGURATIONS:
            return False
        return not any(layer.media_type.endswith("json") for layer in self.layers or ())


class _DockerEntry(BaseModel):
    """One image in the manifest.json of `docker save`."""

    config: str = Field(alias="Config")
    layers: list[str] | None = Field(alias="Layers")
    tags: list[str] | None = Field(default=None, alias="RepoTags")


class Start(BaseModel):
    """How the image's program is started."""

    environment: list[str] | None = Field(default=None, alias="Env")
    folder: str | None = Field(default=None, alias="WorkingDir")
    user: str | None = Field(default=None, alias="User")
    entrypoint: list[str] | None = Field(default=None, alias="Entrypoint")
    command: list[str] | None = Field(default=None, alias="Cmd")


class _LayerDigests(BaseModel):
    # Of each layer once it is decompressed.
    diff_ids: list[str] | None = None


class Configuration(_ImagePlatform):
    start: Start | None = Field(default=None, alias="config")
    rootfs: _LayerDigests = _LayerDigests()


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


def choose_image(images: Sequence[SavedImage], tag: str | None, platform: str | None) -> tuple[SavedImage, list[str]]:
    """The image, and what was assumed in choosing it."""
    if tag:
        tagged = [image for image in images if any(_is_named(known, tag) for known in image.tags)]
        if not tagged:
            raise UsageError(f"--tag: it holds no image named '{tag}'; it has {_tags(images)}")
        images = tagged
    for_linux = [image for image in images if image.configuration.os == "linux"]
    if not for_linux:
        raise ReadError(f"it is an image for {images[0].configuration.os}, and --root reads only those for Linux")
    cpus = list(dict.fromkeys(image_cpu(image.configuration.architecture) for image in for_linux))
    assumed = []
    if platform:
        cpu = _asked_cpu(platform)
    elif len(cpus) == 1:
        cpu = cpus[0]
    else:
        cpu = _DEFAULT_CPU
        assumed.append(f"The machine is {cpu}. The image is built for {listed(cpus)}; --platform names another.")
    fitting = [image for image in for_linux if image_cpu(image.configuration.architecture) == cpu]
    if not fitting:
        advice = "leave out --platform" if len(cpus) == 1 else "name one of them with --platform"
        raise UsageError(f"the image is built for {listed(cpus)}, not for {cpu}; {advice}")
    if len({tuple(image.tags) for image in fitting}) > 1:
        raise UsageError(f"it holds several images; name one with --tag: {_tags(fitting)}")
    if len(fitting) > 1:
        assumed.append(f"Of the {len(fitting)} images for {cpu} that have the same name, the first is the one to run.")
    return fitting[0], assumed


def image_cpu(architecture: str) -> str:
    """Our name for Go's. Empty if the image does not say."""
    known = parse_platform(f"linux-{_GO_CPUS.get(architecture, architecture)}")
    return cpu_of(known[0]) if known else architecture


def _oci_images(store: Store, name: str) -> list[SavedImage]:
    return list(_OciWalk(store).images_in(_parse(store, Blob(name, ""), _OciDocument), []))


def _docker_images(store: Store) -> Iterator[SavedImage]:
    entries = _parse(store, Blob("manifest.json", ""), list[_DockerEntry])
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

    def images_in(self, document: _OciDocument, tags: list[str], depth: int = 0) -> Iterator[SavedImage]:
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
            yield from self.images_in(_parse(self._store, blob, _OciDocument), tags + names, depth + 1)

    def _blob(self, descriptor: _Descriptor) -> Blob:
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


def _asked_cpu(platform: str) -> str:
    """Docker's linux/arm64/v8 is as good as linux-arm64 or arm64."""
    words = platform.strip().lower().split("/")[:2]
    words[-1] = _GO_CPUS.get(words[-1], words[-1])
    selector = parse_selector("/".join(words))[0]
    return cpu_of(selector) or selector


def _is_named(known: str, given: str) -> bool:
    """Engines write app:1 as docker.io/library/app:1 or localhost/app:1, and app as app:latest."""
    given = given.strip()
    return f"/{known}".endswith((f"/{given}", f"/{given}:latest", f":{given}"))


def _tags(images: Sequence[SavedImage]) -> str:
    names = [image.tags[0] for image in images if image.tags]
    return listed(names, _NAMES_SHOWN) or "no names"
