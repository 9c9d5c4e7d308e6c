"""What `inspect` shows: facts, and no verdict."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from auditor.analysis.needs import LoadSet, Needs, builds_of, load_sets
from auditor.limits import size_text
from auditor.model.facts import Contents
from auditor.model.gpu_code import GpuCode
from auditor.model.library import Library
from auditor.model.manifest import Defect, FrameworkSlice, Manifest
from auditor.policy import load_policy
from auditor.policy.declarations import named_majors
from auditor.policy.nvidia import Family
from auditor.prose import counted, listed
from auditor.reports.document import Document, Fields, Heading, Line, Phrase, Section, View
from auditor.storage.documents import to_json

_FAMILIES: tuple[Family, ...] = ("cuda", "cudnn", "tensorrt")
_LABEL_WIDTH = len("entry points")


@dataclass(frozen=True)
class Inspection(Contents):
    """What a package or a library holds."""

    schema: Literal[1] = 1
    builds: tuple[Needs, ...] = ()


def as_json(contents: Contents) -> str:
    return to_json(Inspection(**vars(contents), builds=builds_of(_load_sets(contents))))


def _load_sets(contents: Contents) -> list[LoadSet]:
    return load_sets(contents.libraries, load_policy().nvidia, preloads=contents.manifest.preloads)


def document_of(contents: Contents, view: View) -> Document:
    manifest = contents.manifest
    package = list(_package_facts(manifest).items())
    for load_set in _load_sets(contents):
        package.append(("needs", _nvidia_needs(load_set)))
    package += [("defect", _defect(defect)) for defect in manifest.defects]

    document = [_section(" ".join(filter(None, (manifest.kind, manifest.name, manifest.version))), package)]
    for framework in manifest.frameworks or ():
        document += [_section(each.path, _slice_facts(each).items()) for each in framework.slices]
    document += [_section(library.path, _facts(library).items()) for library in contents.libraries]
    document[-1] += [Line(Phrase(f"problem: {each.subject} {each.reason}", "yellow")) for each in contents.problems]
    return document


def _section(title: str, facts: Iterable[tuple[str, str]]) -> Section:
    return [Heading(Phrase(title, "bold")), Fields(list(facts), _LABEL_WIDTH, gap=1)]


def _package_facts(manifest: Manifest) -> dict[str, str]:
    claims = [claim for claim in manifest.claims if claim.topic != "version"]
    dependencies = manifest.dependencies + manifest.mobile_dependencies
    return {
        "tags": ", ".join(manifest.tags),
        "claims": ", ".join(f"{claim.topic} {claim.value} ({claim.source})" for claim in claims),
        "depends on": ", ".join(f"{each.name} {each.requirement}".strip() for each in dependencies),
        "Python": manifest.requires_python,
        "Java": str(manifest.java or ""),
        "imports": ", ".join(dict.fromkeys(each.name for each in manifest.outside_imports)),
        "downloads": ", ".join(f"{each.path} for {each.platform}" for each in manifest.downloads),
    }


def _defect(defect: Defect) -> str:
    words = " ".join(filter(None, (defect.code, defect.member)))
    if defect.details:
        return f"{words}: {listed(defect.details)}"
    return words


def _slice_facts(framework_slice: FrameworkSlice) -> dict[str, str]:
    facts = {"serves": ", ".join(framework_slice.platforms) or "nothing"}
    if framework_slice.minimum_os:
        facts["at least"] = f"OS {framework_slice.minimum_os}"
    return facts


def _nvidia_needs(load_set: LoadSet) -> str:
    needs = []
    for family in filter(load_set.majors, _FAMILIES):
        minor = load_set.least_minor(family)
        needs.append(named_majors(family, load_set.majors(family)) + (f" ({minor} or later)" if minor else ""))
    if load_set.mixed:
        needs.append("mixed CUDA majors")
    if not needs:
        return ""
    return f"{', '.join(needs)} on {load_set.platform}"


def _facts(library: Library) -> dict[str, str]:
    floors = {
        "GLIBC_": library.glibc,
        "GLIBCXX_": library.glibcxx,
        "CXXABI_": library.cxxabi,
        "OS ": library.minimum_os,
    }
    kind = (library.format, "managed" if library.managed else library.arch, size_text(library.size))
    signer = library.signer
    return {
        "kind": ", ".join(kind),
        "soname": library.soname or "",
        "version": library.version or "",
        "imports": ", ".join(library.imports),
        "delayed": ", ".join(library.delay_imports),
        "P/Invoke": ", ".join(library.pinvokes),
        "at least": ", ".join(name + value for name, value in floors.items() if value),
        "RPATH": ":".join(library.rpath),
        "RUNPATH": ":".join(library.runpath),
        "stack": library.stack or "",
        "alignment": str(library.load_align or ""),
        "linker": library.linker or "",
        "signer": f"{signer.subject}, issued by {signer.issuer} (its chain is not verified)" if signer else "",
        "signature": library.signature or "",
        "entry points": ", ".join(library.exports or ()),
        "built in": ", ".join(library.built_in or ()),
        "can load": ", ".join(library.loads_providers or ()),
        "Python": ", ".join(library.python_versions or ()),
        "undefined": ", ".join(library.undefined_symbols or ()),
        "dlopen": "refused" if library.refuses_dlopen else "",
        "calls": ", ".join(library.system_calls or ()),
        "NumPy": ", ".join(library.numpy_modules or ()),
        "GPU code": _gpu(library.gpu),
    }


def _gpu(code: GpuCode) -> str:
    shapes = []
    for each in code.groups:
        ptx = f"PTX {each.ptx_version}".strip() + f" for {', '.join(each.ptx)}" if each.ptx else ""
        shapes.append(
            f"{counted(each.count, 'group')} with " + " and ".join(filter(None, (", ".join(each.cubin), ptx)))
        )
    return "; ".join(shapes)
