from auditor.analysis.artifacts import Artifact
from auditor.analysis.entry_points import has_entry_point
from auditor.analysis.needs import platform_of, promised_platforms
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip
from auditor.checks.formats.wheel import compiled_for_another_python
from auditor.model.library import Library
from auditor.model.platforms import HOST_CPUS, cpu_of, folder_platform, system_of
from auditor.model.python_modules import ModuleTag
from auditor.model.roles import role_of
from auditor.policy import Policy
from auditor.prose import listed

_FORMATS = {"win": "pe", "osx": "macho", "ios": "macho", "linux": "elf", "musl": "elf", "android": "elf"}


def _check(audit: Audit) -> Outcomes:
    judged = False
    for artifact in audit.artifacts:
        yield from _programs(artifact, audit.policy)
        yield from compiled_for_another_python(artifact)
        for slices in _slices_by_file(artifact):
            for platform in promised_platforms(slices[0], artifact.platforms):
                judged = True
                if not any(_fits(library, platform) for library in slices):
                    yield _built_for_another(artifact, slices, platform)
                elif not ModuleTag.of(slices[0].name).is_found_on(platform):
                    yield _named_for_another(artifact, slices[0], platform)
    if not judged:
        yield Skip("no tag or folder promises a platform")


def _programs(artifact: Artifact, policy: Policy) -> Outcomes:
    for library in artifact.libraries:
        if library.refuses_dlopen and has_entry_point(library, policy.exports):
            yield Fault(
                artifact,
                library,
                declared="a shared library",
                source="its name",
                found="a program, or a library that may not be opened",
                message="dlopen refuses it. Link it with -shared, and without -pie or -z nodlopen.",
                subjects=("program",),
            )


def _slices_by_file(artifact: Artifact) -> list[list[Library]]:
    by_path: dict[str, list[Library]] = {}
    for library in artifact.libraries:
        if _loads_in_process(library):
            by_path.setdefault(library.path, []).append(library)
    return list(by_path.values())


def _loads_in_process(library: Library) -> bool:
    """False for a helper program, and for code that runs on a coprocessor such as Qualcomm's Hexagon."""
    if library.name.lower().endswith(".exe"):
        return False
    return library.cpus[0] in HOST_CPUS or bool(role_of(library))


def _fits(library: Library, platform: str) -> bool:
    system = system_of(platform)
    return library.format == _FORMATS[system] and library.system in (system, "") and cpu_of(platform) in library.cpus


def _named_for_another(artifact: Artifact, module: Library, platform: str) -> Fault:
    suffix = "." + module.name.partition(".")[2]
    return Fault(
        artifact,
        member=module.path,
        platform=platform,
        declared=platform,
        source=_promised_by(module.path),
        found=f"a module that ends in {suffix}",
        message=f"Python on {platform} does not look for that suffix, so the import fails. "
        "Give the module the suffix of the Python that it is built for.",
        subjects=("suffix",),
    )


def _promised_by(path: str) -> str:
    return "its folder" if folder_platform(path) else "the package's tag or name"


def _built_for_another(artifact: Artifact, slices: list[Library], platform: str) -> Fault:
    path = slices[0].path
    built = listed(platform_of(library) for library in slices)
    return Fault(
        artifact,
        member=path,
        platform=platform,
        declared=platform,
        source=_promised_by(path),
        found=built,
        message=f"It cannot be loaded on {platform}. Package the build for that platform.",
        subjects=(built,),
    )


RULE = Rule(
    id="wrong-arch",
    severity="error",
    summary="a binary's CPU, system or Python is not that of its tag or folder",
    checks="Each library against its folder (runtimes/win-x64, jni/arm64-v8a) or else the package's tag or name. "
    "A universal2 file needs both slices, and a Python module a suffix for that platform. "
    "A pybind11 module must be compiled for the wheel's Python, and a library must be one that dlopen takes. "
    "Managed assemblies, .exe files and coprocessor code are left out.",
    why="The package manager picks the file by its label, and the loader then refuses it.",
    example="The macOS x86_64 wheel of 1.14.0 held an arm64 binary, and was withdrawn.",
    remedy="Package the output of the job for that platform.",
    run=_check,
)
