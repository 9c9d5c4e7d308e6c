"""Command lines for the shell of a host, and for the tool that manages a Python environment."""

import re
import shlex
from collections.abc import Sequence
from pathlib import PurePath

from auditor.choose.install import quoted
from auditor.doctor.host import Host
from auditor.doctor.install import Distribution, Python
from auditor.doctor.results import Step
from auditor.records import record

_OUTSIDE_PIP = "pip --python"


def command_step(host: Host, text: str, commands: Sequence[str]) -> Step:
    """For an image, the commands become one instruction of its Dockerfile."""
    if any(command.startswith(_OUTSIDE_PIP) for command in commands):
        where = "in a stage that has one" if host.image else "with another"
        text = f"{text.removesuffix(':')} (the environment has no pip, so {where}, 22.3 or newer):"
    if not host.image:
        return Step(text, tuple(commands))
    lines = [f"RUN {commands[0]}"]
    for command in commands[1:]:
        lines[-1] += " \\"
        lines.append(f" && {command}")
    return Step(text, tuple(lines))


def argument(host: Host, path: PurePath) -> str:
    """Quoted where it must be. On Windows, for PowerShell."""
    text = host.spell(path)
    if not host.windows:
        return shlex.quote(text)
    if re.fullmatch(r"[\w:\\.-]+", text):
        return text
    return "'" + text.replace("'", "''") + "'"


def make_environment_again(host: Host, python: Python, prefix: PurePath) -> Step:
    if host.image:
        return Step(
            f"Make {host.spell(prefix)} with the Python that this image has, at the same path. "
            "In a Dockerfile of several stages, start the one that builds it and the last one from the same base image."
        )
    if project := PythonTool(host, python).project:
        return Step("Make the environment again:", (f"uv venv --clear {argument(host, prefix)}", f"uv sync {project}"))
    if python.installer == "uv":
        command = "uv venv"
    elif host.windows:
        command = "py -m venv"
    elif python.interpreter and not host.real(python.interpreter).is_relative_to(host.real(prefix)):
        command = f"{argument(host, host.real(python.interpreter))} -m venv"
    else:
        command = "python3 -m venv"
    text = "Make the environment again, which empties it. Then install your requirements:"
    return Step(text, (f"{command} --clear {argument(host, prefix)}",))


@record
class PythonTool:
    """Each command names the environment, since the first pip on PATH may belong to another Python."""

    host: Host
    python: Python

    @property
    def is_conda(self) -> bool:
        return self.python.installer == "conda" and self.python.prefix is not None

    @property
    def is_uv(self) -> bool:
        return self.python.installer == "uv"

    @property
    def _lacks_pip(self) -> bool:
        """A virtual environment may be made without it, or lose it to make an image smaller."""
        python = self.python
        if not python.prefix or not python.interpreter or not self.host.child(python.prefix, "pyvenv.cfg"):
            return False
        return not any(self.host.child(site, "pip") for site in python.site_packages)

    @property
    def project(self) -> str:
        """The flag that names uv's project. Empty where there is none."""
        if self.is_uv and self.python.project:
            return f"--project {argument(self.host, self.python.project)}"
        return ""

    def add(self, requirements: Sequence[str]) -> str:
        """In a project, so that the next `uv sync` does not undo it."""
        if self.project:
            return f"uv add {self.project} {quoted(requirements)}"
        return self.install(requirements)

    def install(self, requirements: Sequence[str], *flags: str) -> str:
        if target := self._target:
            flags = (*flags, "--upgrade", "--target", argument(self.host, target))
        return " ".join((self._pip("install"), *flags, quoted(requirements)))

    def conda_install(self, requirements: Sequence[str], *flags: str) -> str:
        return " ".join((self._conda("install"), "-c conda-forge", *flags, quoted(requirements)))

    def remove_all(self) -> list[str]:
        """Every distribution of ONNX Runtime, each with the tool that installed it."""
        distributions = self.python.distributions
        if self._target and distributions:
            return [self._delete(self._target, distributions)]
        from_wheels = [each.manifest.name for each in distributions if not self._is_from_conda(each)]
        commands = []
        if from_wheels:
            confirm = "" if self.is_uv else "-y "
            commands.append(f"{self._pip('uninstall')} {confirm}{quoted(from_wheels)}")
        if len(from_wheels) < len(distributions):
            commands.append(f"{self._conda('remove')} --force onnxruntime")
        return commands

    def came_from_conda(self, name: str) -> bool:
        named = [each for each in self.python.distributions if each.manifest.name == name]
        return bool(named) and self._is_from_conda(named[0])

    def _is_from_conda(self, distribution: Distribution) -> bool:
        return distribution.installer == "conda" and self.python.prefix is not None

    @property
    def _target(self) -> PurePath | None:
        """The folder that `pip install --target` has filled. It belongs to no Python."""
        python = self.python
        if python.prefix or python.interpreter or python.frozen:
            return None
        site = python.site_packages[0]
        return None if site.name in ("site-packages", "dist-packages") else site

    def _delete(self, target: PurePath, distributions: Sequence[Distribution]) -> str:
        """pip uninstalls nothing from such a folder."""
        names = ["onnxruntime"]
        for each in distributions:
            names.append(re.sub(r"[^\w.+-]", "_", f"{each.manifest.name.replace('-', '_')}-{each.manifest.version}"))
            names[-1] += ".dist-info"
        paths = [argument(self.host, target / name) for name in names]
        if self.host.windows:
            return f"Remove-Item -Recurse {', '.join(paths)}"
        return f"rm -r {' '.join(paths)}"

    def _pip(self, verb: str) -> str:
        interpreter = "python"
        if self.python.interpreter:
            interpreter = argument(self.host, self.python.interpreter)
        if self.is_uv:
            # An environment of uv's has no pip.
            command = f"uv pip {verb} --python {interpreter}"
        elif self._lacks_pip:
            command = f"{_OUTSIDE_PIP} {interpreter} {verb}"
        elif self.host.windows and interpreter.startswith("'"):
            command = f"& {interpreter} -m pip {verb}"
        else:
            command = f"{interpreter} -m pip {verb}"
        if self._is_externally_managed:
            command += " --break-system-packages"
        return command

    @property
    def _is_externally_managed(self) -> bool:
        """pip refuses to change a distribution's own Python without a flag, which the first install needed too."""
        interpreter = self.python.interpreter
        if interpreter is None or self.host.child(interpreter.parent.parent, "pyvenv.cfg"):
            return False
        return bool(self.host.glob(interpreter.parent.parent, "lib/python3*/EXTERNALLY-MANAGED"))

    def _conda(self, verb: str) -> str:
        prefix = f" -p {argument(self.host, self.python.prefix)}" if self.python.prefix else ""
        return f"conda {verb} -y{prefix}"
