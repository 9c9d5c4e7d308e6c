"""A nupkg: dotnet restores it from a folder, builds a program with it, and runs that."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from auditor.analysis.artifacts import Artifact
from auditor.trial.archive import compile_headers
from auditor.trial.bench import ON_THE_CPU, Bench, Tool, ask_tool, find_tool, has_core, is_ort, is_plugin
from auditor.trial.process import Ended

_PROJECT = """<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <OutputType>Exe</OutputType>
    <TargetFramework>net$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework>
    <UseAppHost>false</UseAppHost>
    <NuGetAudit>false</NuGetAudit>
    <RestorePackagesPath>../packages</RestorePackagesPath>
    <DefineConstants>{constants}</DefineConstants>
  </PropertyGroup>
  <ItemGroup>{items}</ItemGroup>
</Project>"""
_ONLY_THE_FEED = (
    '<configuration><packageSources><clear /><add key="feed" value="../feed" /></packageSources></configuration>'
)
_ALONE = ("--disable-build-servers", "--verbosity", "quiet", "-consoleLoggerParameters:ErrorsOnly;NoSummary")
_ORT = "Microsoft.ML.OnnxRuntime"
# Every release of the managed package depends on it.
_WELL_KNOWN = {"System.Memory": "[4.5.5]"}


def find_tools() -> list[Tool]:
    dotnet = find_tool("dotnet")
    return [Tool(f".NET {ask_tool(dotnet, '--version')}", dotnet)]


def unfit(artifact: Artifact, tool: Tool) -> str:
    return ""


def file_name(artifact: Artifact) -> str:
    """It is checked to be a plain name, which also makes the id and the version safe in a project file."""
    return f"{artifact.package}.{artifact.version}.nupkg"


def try_out(bench: Bench) -> None:
    artifact, dotnet = bench.artifact, bench.tool.path
    # MSBuild would take these from the folders above.
    for name in ("Directory.Build.props", "Directory.Build.targets", "Directory.Packages.props"):
        bench.write(name, "<Project />")
    together = [bench.package, *bench.others]
    (bench.folder / "feed").mkdir()
    for given in together:
        shutil.copy(given.file, bench.folder / "feed")
    versions = {given.artifact.package: f"[{given.artifact.version}]" for given in together}
    # Once they are in the packages folder, no registry's copy of the same version is taken in their place.
    bench.write("given/nuget.config", _ONLY_THE_FEED)
    restore = (dotnet, "restore", *_ALONE)
    nothing = _project(bench, "nothing", {})
    control = (*restore, nothing, "--configfile", "given/nuget.config")
    bench.must("restore it from a folder", "", *restore, _project(bench, "given", versions), control=control)

    cores = [given.artifact.package for given in together if has_core(given.artifact)]
    is_meta = artifact.cuda_package and is_ort(artifact)
    runs_models = is_plugin(artifact) or (is_ort(artifact) and bool(cores or is_meta))
    # A user names one package, and what that depends on must bring the rest.
    named = {artifact.package: versions[artifact.package]}
    if runs_models and not has_core(artifact) and not is_meta:
        named |= {cores[0]: versions[cores[0]]} if cores else {_ORT: "*"}
    project = _project(bench, "trial", named, "PackageReference")
    bench.fetch(
        "resolve its dependencies",
        lambda: _restore_as_user(bench, project),
        lambda: _restore_as_user(bench, _project(bench, "control", _WELL_KNOWN), "--packages", "fresh"),
    )
    source = bench.program("Trial.cs") if runs_models else bench.write("Trial.cs", "return;")
    source.rename(project.with_name(source.name))
    bench.must("build a C# program", "", dotnet, "build", project, "--no-restore", "--output", "out", *_ALONE)

    unpacked = bench.unpack(bench.package.file)
    program = (dotnet, "out/trial.dll")
    if not runs_models:
        bench.leave_out("run a model", "", "no package with ORT's libraries was given with it")
    elif is_plugin(artifact):
        bench.run_on_providers(*program, plugin=unpacked / bench.plugin_library())
    elif bench.run_models(ON_THE_CPU, *program):
        bench.run_on_providers(*program)
    bench.load_libraries(unpacked.joinpath)
    compile_headers(bench, unpacked)


def _project(bench: Bench, name: str, versions: Mapping[str, str], item: str = "PackageDownload") -> Path:
    items = "".join(f'<{item} Include="{package}" Version="{version}" />' for package, version in versions.items())
    constants = "PLUGIN" if is_plugin(bench.artifact) else ""
    return bench.write(f"{name}/{name}.csproj", _PROJECT.format(items=items, constants=constants))


def _restore_as_user(bench: Bench, project: Path, *options: str) -> Ended:
    """With the feeds that hold in the user's folder. A restore leaves files in obj that import the package's own."""
    shutil.rmtree(project.with_name("obj"), ignore_errors=True)
    feeds = f'-property:RestoreRootConfigDirectory="{Path.cwd()}"'
    return bench.as_user(bench.tool.path, "restore", project, feeds, *options, *_ALONE)
