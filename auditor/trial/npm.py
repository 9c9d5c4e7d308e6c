"""An npm package: npm installs it without its scripts, and Node loads it with `require` and with `import`."""

import re

from auditor.analysis.artifacts import Artifact
from auditor.model.roles import NODE, role_of
from auditor.trial.bench import Bench, Hindered, Tool, ask_tool, find_tool, is_ort

# A range, a tag or an alias. From a folder or from Git, some npm versions run `prepare` in spite of --ignore-scripts.
_FROM_THE_REGISTRY = re.compile(r"(npm:(@[\w.-]+/)?)?(?!\.)[^:/\\]*")
_WELL_KNOWN = "semver"


def find_tools() -> list[Tool]:
    find_tool("npm")
    version, path = ask_tool(find_tool("node"), "-p", "process.versions.node + ' ' + process.execPath").split(" ", 1)
    return [Tool(f"Node {version}", path)]


def unfit(artifact: Artifact, tool: Tool) -> str:
    return ""


def file_name(artifact: Artifact) -> str:
    return "package.tgz"


def try_out(bench: Bench) -> None:
    artifact, node = bench.artifact, bench.tool.path
    for given in (bench.package, *bench.others):
        for dependency in given.artifact.manifest.dependencies + given.artifact.manifest.other_dependencies:
            if not _FROM_THE_REGISTRY.fullmatch(dependency.requirement):
                raise Hindered(f"it takes {dependency.name} from elsewhere than your registry, and --run does not")
    bench.write("package.json", "{}")
    # With no shell and no Git, nothing that is named further down the tree can run either.
    nothing = bench.folder / "disabled"
    npm = (find_tool("npm"), f"--cache={bench.folder / 'cache'}", "--loglevel=error", "--fetch-retries=0")
    safely = ("--ignore-scripts", f"--script-shell={nothing}", f"--git={nothing}", "--no-audit", "--no-fund")
    files = [given.file for given in (bench.package, *bench.others)]
    bench.fetch(
        "install",
        lambda: bench.as_user(*npm, "install", *safely, *files),
        lambda: bench.as_user(*npm, "view", _WELL_KNOWN, "version"),
    )

    program = bench.program("trial.cjs")
    has_webassembly = any(path.endswith(".wasm") for path in artifact.manifest.files)
    runs_models = NODE in map(role_of, artifact.libraries) or (is_ort(artifact) and has_webassembly)
    for how in ("require", "import"):
        command = (node, program, how, artifact.manifest.name)
        if not bench.answered(how, "it", bench.run(*command)):
            continue
        if runs_models and bench.run_models(f"after {how}", *command, "models") and how == "require":
            bench.run_on_providers(*command, "models")
    if not runs_models:
        bench.leave_out("run a model", "", "it has no runtime of ORT's")
    installed = bench.folder / "node_modules" / artifact.manifest.name
    bench.load_libraries(lambda member: installed / member.partition("/")[2])
