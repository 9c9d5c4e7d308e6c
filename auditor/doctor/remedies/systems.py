"""Remedies for a system that does not fit the build."""

from auditor.doctor.context import Context
from auditor.doctor.library_cache import Module
from auditor.doctor.remedies.commands import PythonTool, argument, command_step
from auditor.doctor.results import Step
from auditor.model.versions import numbers
from auditor.policy import Policy
from auditor.prose import listed

_MOST_EXAMPLES = 3


def newer_linux(family: str, need: str, policy: Policy, for_image: bool = False) -> Step:
    text = "Start from a newer base image" if for_image else "Run it on a newer system or in a container"
    distributions = policy.systems.distributions
    new_enough = [each.name for each in distributions if numbers(each.newest(family)) >= numbers(need)]
    if not new_enough:
        return Step(f"{text}.")
    return Step(f"{text}, such as {listed(new_enough[:_MOST_EXAMPLES])}.")


def newer_libstdcxx(context: Context | None = None) -> list[Step]:
    """Only conda can update it apart from the system. Without a context, it is not known whether conda is in use."""
    if context is None:
        return [Step("Put a newer libstdc++ first. Under conda:", ("conda install -c conda-forge libstdcxx-ng",))]
    python = context.install.python
    if not python or not python.conda:
        return []
    command = PythonTool(context.host, python).conda_install(["libstdcxx-ng"])
    return [command_step(context.host, "Update the environment's libstdc++:", [command])]


def clear_executable_stack(context: Context, module: Module) -> Step:
    command = f"patchelf --clear-execstack {argument(context.host, module.path)}"
    return command_step(context.host, "Clear the flag (patchelf 0.18 or newer):", [command])
