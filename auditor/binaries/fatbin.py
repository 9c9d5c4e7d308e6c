"""CUDA fatbins: which GPUs a library has code for. Only headers are read, so no CUDA tool is needed."""

import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import BinaryIO, NamedTuple

from auditor import limits
from auditor.binaries.bounds import bounded_count, read_table
from auditor.errors import BinaryError, BinaryLimitError
from auditor.model.library import GpuCode, KernelGroups
from auditor.model.versions import in_order

# The magic number, format version 1 and the header's own size.
CONTAINER_START = struct.pack("<IHH", 0xBA55ED50, 1, 16)
CONTAINER = struct.Struct("<8xQ")
IMAGE = struct.Struct("<H2xIQ8xHHI8xQ")
_PTX, _CUBIN = 1, 2
_EXACT_ARCHITECTURE, _FAMILY = 0x100000, 0x200000


class Image(NamedTuple):
    kind: int
    header_size: int
    payload_size: int
    minor: int
    major: int
    sm: int
    flags: int

    @property
    def size(self) -> int:
        return self.header_size + self.payload_size

    @property
    def target(self) -> str:
        if self.flags & _EXACT_ARCHITECTURE:
            return f"sm_{self.sm}a"
        if self.flags & _FAMILY:
            return f"sm_{self.sm}f"
        return f"sm_{self.sm}"


def parse_image(header: bytes, room: int) -> Image | None:
    """The image that starts with `header`, if it fits in the `room` that its container has left."""
    if len(header) < IMAGE.size:
        return None
    image = Image(*IMAGE.unpack_from(header))
    if image.header_size < IMAGE.size or image.size > room:
        return None
    return image


def read_gpu_code(file: BinaryIO, offset: int, size: int) -> GpuCode:
    """The targets of each container in the fatbin section."""
    counts: Counter[KernelGroups] = Counter()
    distinct_targets = 0
    for _, images in groupby(_images(file, offset, offset + size), key=itemgetter(0)):
        group = _group_of(image for _, image in images)
        if group not in counts:
            distinct_targets = bounded_count(distinct_targets + len(group.cubin + group.ptx), "GPU targets")
        counts[group] += 1
    cubin: Counter[str] = Counter()
    ptx: Counter[str] = Counter()
    for group, count in counts.items():
        cubin.update(dict.fromkeys(group.cubin, count))
        ptx.update(dict.fromkeys(group.ptx, count))
    return GpuCode(
        cubin=in_order(cubin),
        ptx=in_order(ptx),
        containers=counts.total(),
        cubin_containers={target: cubin[target] for target in in_order(cubin)},
        ptx_containers={target: ptx[target] for target in in_order(ptx)},
        # A container with neither kind of image holds only what a linker needs.
        groups=tuple(replace(group, count=count) for group, count in counts.most_common() if group.cubin or group.ptx),
    )


def _group_of(images: Iterable[Image]) -> KernelGroups:
    cubin, ptx = set(), set()
    version = (0, 0)
    for image in images:
        if image.kind == _CUBIN:
            cubin.add(image.target)
        elif image.kind == _PTX:
            ptx.add(image.target)
            version = max(version, (image.major, image.minor))
        bounded_count(len(cubin) + len(ptx), "GPU targets")
    ptx_version = f"{version[0]}.{version[1]}" if any(version) else ""
    return KernelGroups(1, in_order(cubin), in_order(ptx), ptx_version)


def _images(file: BinaryIO, position: int, end: int) -> Iterator[tuple[int, Image]]:
    """Each image, with the offset of its container."""
    container = container_end = position
    for _ in range(limits.GPU_IMAGES):
        if position >= end:
            return
        if position < container_end:
            image = parse_image(read_table(file, position, IMAGE.size, "GPU code"), container_end - position)
            if image is None:
                raise BinaryError("a GPU image does not fit its fatbin container")
            yield container, image
            position += image.size
            continue
        block = read_table(file, position, min(4096, end - position), "GPU code")
        padding = len(block) - len(block.lstrip(b"\0"))
        if padding:
            position += padding
            continue
        if len(block) < CONTAINER.size or not block.startswith(CONTAINER_START):
            raise BinaryError("the GPU code section holds something other than fatbins")
        [container_size] = CONTAINER.unpack_from(block)
        container = position
        position += CONTAINER.size
        container_end = position + container_size
        if container_end > end:
            raise BinaryError("a fatbin container runs past its section")
    raise BinaryLimitError(f"it has more than {limits.GPU_IMAGES} GPU images")
