"""A release archive: a C program is built against it directly, through CMake and through pkg-config, and run."""

import posixpath
import re
import shutil
import sys
from pathlib import Path

from auditor.analysis.artifacts import Artifact
from auditor.model.roles import CORE, role_of
from auditor.model.versions import numbers
from auditor.trial.bench import Bench, Command, Copy, NotRun, Tool, find_tool, has_core, is_plugin

_WINDOWS = sys.platform == "win32"
_C_HEADER = "onnxruntime_c_api.h"
_CPP_HEADER = "onnxruntime_cxx_api.h"
_NOTHING = "int main(void) { return 0; }\n"
_CMAKE_START = "cmake_minimum_required(VERSION 3.15)\nproject(trial C)\n"
_CMAKE_PROJECT = """find_package(onnxruntime {version} CONFIG REQUIRED PATHS ${{ARCHIVE}} NO_DEFAULT_PATH)
add_executable(trial ../trial.c)
target_link_libraries(trial PRIVATE onnxruntime::onnxruntime)
set_target_properties(trial PROPERTIES RUNTIME_OUTPUT_DIRECTORY "$<1:${{OUTPUT}}>" OUTPUT_NAME through-cmake)
"""
# A user may copy the archive there, so a pkg-config file may say that it lies there.
_SYSTEM_PREFIX = re.compile(r"^(-[IL])/usr(/local)?(?=/(include|lib))")
_KEEPING_SYSTEM_FOLDERS = {"PKG_CONFIG_ALLOW_SYSTEM_CFLAGS": "1", "PKG_CONFIG_ALLOW_SYSTEM_LIBS": "1"}


def find_tools() -> list[Tool]:
    compiler = find_tool("cl") if _WINDOWS else find_tool("cc", "gcc", "clang")
    return [Tool(Path(compiler).stem, compiler)]


def unfit(artifact: Artifact, tool: Tool) -> str:
    return ""


def file_name(artifact: Artifact) -> str:
    return "archive"


def try_out(bench: Bench) -> None:
    artifact = bench.artifact
    unpacked = bench.unpack(bench.package.file)
    if has_core(artifact):
        program = _build_directly(bench, bench.package, unpacked)
        if program and bench.run_models("when built directly", program):
            bench.run_on_providers(program)
            _through_cmake(bench, unpacked, program.parent)
            _through_pkg_config(bench, unpacked, program.parent)
        compile_headers(bench, unpacked)
    elif is_plugin(artifact) and bench.others:
        if program := _build_directly(bench, bench.others[0], bench.unpack(bench.others[0].file)):
            bench.run_on_providers(program, plugin=unpacked / bench.plugin_library())
    else:
        bench.leave_out("run a model", "", "no archive with ORT's libraries was given with it")
    bench.load_libraries(unpacked.joinpath)


def _members(artifact: Artifact, name: str) -> list[str]:
    return [path for path in artifact.manifest.files if re.fullmatch(name, posixpath.basename(path))]


def _library_folder(bench: Bench, artifact: Artifact) -> str:
    return next((each.folder for each in bench.native_libraries(artifact) if role_of(each) == CORE), "")


def _build_directly(bench: Bench, ort: Copy, unpacked: Path) -> Path | None:
    libraries = unpacked / _library_folder(bench, ort.artifact)
    headers = [(unpacked / path).parent for path in _members(ort.artifact, _C_HEADER)]
    if not headers and not ort.artifact.row:
        bench.leave_out("run a model", "", "it has no C header")
        return None
    include = headers[0] if headers else libraries.with_name("include")
    if _WINDOWS:
        # System32 may have an onnxruntime.dll of its own, and only the program's folder comes before that.
        program = libraries / "direct.exe"
        return _build(bench, "directly", program, [f"/I{include}", libraries / "onnxruntime.lib"])
    flags = [f"-I{include}", f"-L{libraries}", "-lonnxruntime", f"-Wl,-rpath,{libraries}"]
    return _build(bench, "directly", bench.folder / "direct", flags)


def _build(bench: Bench, how: str, program: Path, flags: Command) -> Path | None:
    output: Command = (f"/Fe{program}", "/nologo") if _WINDOWS else ("-o", program)
    command = (bench.tool.path, bench.program("trial.c").name, *output, *flags)
    control: Command = (bench.tool.path, bench.write("nothing.c", _NOTHING), *output)
    return program if bench.step("build a C program", how, *command, control=control) else None


def _tool_for(bench: Bench, how: str, members: list[str], name: str) -> str:
    """Empty if that way is left out."""
    tool = shutil.which(name) if members else None
    if not tool:
        bench.leave_out("build a C program", how, f"{name} is not on PATH" if members else "it has no file for that")
    return tool or ""


def _through_cmake(bench: Bench, unpacked: Path, output: Path) -> None:
    how = "through CMake"
    if not (cmake := _tool_for(bench, how, _members(bench.artifact, r".*\.cmake"), "cmake")):
        return
    version = ".".join(map(str, numbers(bench.artifact.version)[:3]))
    bench.write("cmake/CMakeLists.txt", _CMAKE_START + _CMAKE_PROJECT.format(version=version))
    bench.write("nothing/CMakeLists.txt", _CMAKE_START)
    top = (unpacked / _library_folder(bench, bench.artifact)).parent
    # Debian's CMake would pass lib64 over.
    folders = ";".join(each.as_posix() for each in (top, top / "lib64/cmake"))
    places = (f"-DARCHIVE={folders}", f"-DOUTPUT={output.as_posix()}")
    configure = (cmake, "--log-level=ERROR", "-S", "cmake", "-B", "cmake/build", *places)
    control = (cmake, "-S", "nothing", "-B", "nothing/build")
    is_configured = bench.step("find it", "with CMake", *configure, control=control)
    if is_configured and bench.step("build a C program", how, cmake, "--build", "cmake/build"):
        bench.run_models(f"when built {how}", output / "through-cmake")


def _through_pkg_config(bench: Bench, unpacked: Path, output: Path) -> None:
    how = "through pkg-config"
    files = [] if _WINDOWS else _members(bench.artifact, r"(lib)?onnxruntime\.pc")
    if not (pkg_config := _tool_for(bench, how, files, "pkg-config")):
        return
    file = unpacked / files[0]
    libraries = unpacked / _library_folder(bench, bench.artifact)
    variables = {"PKG_CONFIG_LIBDIR": str(file.parent), **_KEEPING_SYSTEM_FOLDERS}
    ended = bench.run(pkg_config, "--print-errors", "--cflags", "--libs", file.stem, variables=variables)
    if not bench.record("find it", "with pkg-config", ended):
        return
    bench.check_version(bench.run(pkg_config, "--modversion", file.stem, variables=variables).output, "from pkg-config")
    top = libraries.parent.as_posix()
    # It escapes a space with a backslash.
    words = [re.sub(r"\\(.)", r"\1", word) for word in re.findall(r"(?:\\.|\S)+", ended.output)]
    flags = [_SYSTEM_PREFIX.sub(lambda match: match[1] + top, word) for word in words]
    if program := _build(bench, how, output / "through-pkg-config", [*flags, f"-Wl,-rpath,{libraries}"]):
        bench.run_models(f"when built {how}", program)


def compile_headers(bench: Bench, unpacked: Path) -> None:
    """All that lie beside the C++ API, but those that another includes."""
    artifact, action = bench.artifact, "compile its headers as C++"
    for header in _members(artifact, _CPP_HEADER)[:1]:
        try:
            compiler = find_tool("cl") if _WINDOWS else find_tool("c++", "g++", "clang++")
        except NotRun as reason:
            bench.leave_out(action, "", str(reason))
            return
        folder = posixpath.dirname(header)
        included = {path for each in artifact.manifest.references if each.kind == "include" for path in each.targets}
        beside = [path for path in _members(artifact, r"[\w.-]+\.h") if posixpath.dirname(path) == folder]
        names = [_CPP_HEADER, *(posixpath.basename(path) for path in beside if path not in included)]
        source = bench.write("headers.cpp", "".join(f'#include "{name}"\n' for name in dict.fromkeys(names)))
        options = ("/nologo", "/Zs", "/EHsc", "/std:c++17") if _WINDOWS else ("-fsyntax-only", "-std=c++17")
        control = (compiler, *options, bench.write("nothing.cpp", "#include <vector>\n"))
        bench.step(action, "", compiler, *options, f"-I{unpacked / folder}", source.name, control=control)
