"""CUDA fatbins: which GPUs a library has code for. No CUDA tool is needed, and nothing is decompressed."""

import os
import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import BinaryIO, NamedTuple

from auditor import limits
from auditor.binaries import ELF_MAGIC
from auditor.binaries.bounds import bounded_count, read_table
from auditor.binaries.forward import ForwardReader
from auditor.errors import BinaryError, BinaryLimitError
from auditor.model.gpu_code import GpuCode, KernelGroups
from auditor.model.versions import in_order, numbers

# The magic number, format version 1 and the header's own size.
CONTAINER_START = struct.pack("<IHH", 0xBA55ED50, 1, 16)
_CONTAINER = struct.Struct("<8xQ")
_IMAGE = struct.Struct("<H2xIQ8xHHI8xQ")
_PTX, _CUBIN = 1, 2
# A cubin with no kernel is smaller than this.
_EMPTY_CUBIN_BYTES = 4_096
_EXACT_ARCHITECTURE, _FAMILY = 0x100000, 0x200000


class _GpuImage(NamedTuple):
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
    def may_be_empty(self) -> bool:
        return self.kind == _CUBIN and self.payload_size <= _EMPTY_CUBIN_BYTES

    @property
    def target(self) -> str:
        if self.flags & _EXACT_ARCHITECTURE:
            return f"sm_{self.sm}a"
        if self.flags & _FAMILY:
            return f"sm_{self.sm}f"
        return f"sm_{self.sm}"


def read_gpu_code(file: BinaryIO, offset: int, size: int) -> GpuCode:
    """The targets of each container in the fatbin section."""
    counts: Counter[KernelGroups] = Counter()
    with_kernels: Counter[KernelGroups] = Counter()
    distinct_targets = 0
    for _, images in groupby(_images(file, offset, offset + size), key=itemgetter(0)):
        group, has_kernels = _group_of(file, ((position, image) for _, position, image in images))
        if group not in counts:
            distinct_targets = bounded_count(distinct_targets + len(group.cubin + group.ptx), "GPU targets")
        counts[group] += 1
        if has_kernels:
            with_kernels[group] += 1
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
        groups=tuple(replace(group, count=count) for group, count in with_kernels.most_common()),
    )


def with_relocatable_ptx(linked: GpuCode, relocatable: GpuCode) -> GpuCode:
    """With -rdc, the sources are linked into one container of cubins. Where none fits, the driver links their PTX."""
    if len(linked.groups) != 1 or linked.groups[0].count != 1 or linked.ptx or not relocatable.groups:
        return linked
    shared = tuple(target for target in relocatable.ptx if all(target in each.ptx for each in relocatable.groups))
    version = max((each.ptx_version for each in relocatable.groups), key=numbers) if shared else ""
    return replace(linked, groups=(replace(linked.groups[0], ptx=shared, ptx_version=version),))


def copy_without_payloads(chunks: Iterator[bytes], file: BinaryIO) -> None:
    """Copies a library from a stream to a file, and leaves holes where GPU payloads would be.

    Over 90% of a provider is payload that no reader needs. The section table that locates it comes last in an ELF
    file, so fatbins are recognised as they stream by.
    """
    reader = ForwardReader(chunks)
    room = 0
    for _ in range(limits.GPU_IMAGES):
        image = _parse_image(reader.peek(_IMAGE.size), room)
        if image:
            _copy_image(reader, image, file)
            room -= image.size
            continue
        file.writelines(reader.until(CONTAINER_START))
        header = reader.peek(_CONTAINER.size)
        if not header:
            break
        [room] = _CONTAINER.unpack(header.ljust(_CONTAINER.size, b"\0"))
        file.writelines(reader.up_to(_CONTAINER.size))
    file.writelines(reader.up_to(limits.MEMBER_BYTES))
    file.truncate()
    file.flush()


def _copy_image(reader: ForwardReader, image: _GpuImage, file: BinaryIO) -> None:
    file.writelines(reader.up_to(image.header_size))
    # A small cubin is looked into, to see whether it has any kernel.
    if image.may_be_empty and reader.peek(len(ELF_MAGIC)) == ELF_MAGIC:
        file.writelines(reader.up_to(image.payload_size))
        return
    start = reader.position
    reader.skip_to(start + image.payload_size)
    file.seek(reader.position - start, os.SEEK_CUR)


def _parse_image(header: bytes, room: int) -> _GpuImage | None:
    """The image that starts with `header`, if it fits in the `room` that its container has left."""
    if len(header) < _IMAGE.size:
        return None
    image = _GpuImage(*_IMAGE.unpack_from(header))
    if image.header_size < _IMAGE.size or image.size > room:
        return None
    return image


def _group_of(file: BinaryIO, images: Iterable[tuple[int, _GpuImage]]) -> tuple[KernelGroups, bool]:
    """Its targets, and whether it has kernels. Other kinds of image hold only what a linker needs."""
    cubin, ptx = set(), set()
    version = (0, 0)
    has_kernels = False
    for position, image in images:
        if image.kind == _CUBIN:
            cubin.add(image.target)
            has_kernels = has_kernels or not _is_empty_cubin(file, position, image)
        elif image.kind == _PTX:
            ptx.add(image.target)
            version = max(version, (image.major, image.minor))
            has_kernels = True
        bounded_count(len(cubin) + len(ptx), "GPU targets")
    ptx_version = f"{version[0]}.{version[1]}" if any(version) else ""
    return KernelGroups(1, in_order(cubin), in_order(ptx), ptx_version), has_kernels


def _is_empty_cubin(file: BinaryIO, position: int, image: _GpuImage) -> bool:
    """A library that nvcc has linked holds one, for the default architecture. Each kernel has a section .text.NAME."""
    if not image.may_be_empty:
        return False
    payload = read_table(file, position + image.header_size, image.payload_size, "GPU code")
    return payload.startswith(ELF_MAGIC) and b".text." not in payload


def _images(file: BinaryIO, position: int, end: int) -> Iterator[tuple[int, int, _GpuImage]]:
    """Each image, after the offset of its container and its own."""
    container = container_end = position
    for _ in range(limits.GPU_IMAGES):
        if position >= end:
            return
        if position < container_end:
            image = _parse_image(read_table(file, position, _IMAGE.size, "GPU code"), container_end - position)
            if image is None:
                raise BinaryError("a GPU image does not fit its fatbin container")
            yield container, position, image
            position += image.size
            continue
        block = read_table(file, position, min(4096, end - position), "GPU code")
        padding = len(block) - len(block.lstrip(b"\0"))
        if padding:
            position += padding
            continue
        if len(block) < _CONTAINER.size or not block.startswith(CONTAINER_START):
            raise BinaryError("the GPU code section holds something other than fatbins")
        [container_size] = _CONTAINER.unpack_from(block)
        container = position
        position += _CONTAINER.size
        container_end = position + container_size
        if container_end > end:
            raise BinaryError("a fatbin container runs past its section")
    raise BinaryLimitError(f"it has more than {limits.GPU_IMAGES} GPU images")
