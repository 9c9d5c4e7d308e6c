"""The GPU code in a library, by the targets that it was compiled for."""

from dataclasses import field

from auditor.records import record


@record
class KernelGroups:
    """The groups of kernels that have the same targets. A group is one fatbin container: one source file's kernels."""

    count: int
    cubin: tuple[str, ...] = ()
    ptx: tuple[str, ...] = ()
    # The version of the PTX language, such as 8.2, which the driver must know.
    ptx_version: str = ""


@record
class GpuCode:
    """The targets in a library's fatbins, and how many containers hold each."""

    cubin: tuple[str, ...] = ()
    ptx: tuple[str, ...] = ()
    containers: int = 0
    cubin_containers: dict[str, int] = field(default_factory=dict)
    ptx_containers: dict[str, int] = field(default_factory=dict)
    # The most numerous first. Empty in a report of version 0.1.0.
    groups: tuple[KernelGroups, ...] = ()
