"""Whether each library exports what the others ask of it."""

from collections.abc import Iterator

from auditor.analysis.entry_points import missing_entry_points
from auditor.doctor import remedies
from auditor.doctor.context import Context
from auditor.doctor.results import Cause


def export_causes(context: Context) -> Iterator[Cause]:
    # A provider that was not asked for needs nothing of the core.
    in_use = [load.module for load in context.loads if context.is_required(load)]
    for module in in_use:
        if module not in context.install.modules:
            continue
        beside = [other.library for other in in_use if other is not module]
        for missing in missing_entry_points(module.library, context.host.policy.exports, beside):
            message = f"{module.name} does not export {missing.symbol}. {missing.harm}"
            if missing.provider:
                message += " Usually the CPU package's core has been copied over the right one."
            remedy = (remedies.reinstall(context),)
            yield Cause("missing-export", message, remedy, member=module.name, needed=missing.symbol, found="nothing")
