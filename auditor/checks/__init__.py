"""Every rule. Each module here defines one as RULE, and is found by itself. `base` and `formats` serve them all."""

import pkgutil
from importlib import import_module

from auditor.analysis.findings import Finding
from auditor.checks.base import Rule, Traits
from auditor.errors import UsageError
from auditor.policy.validation import unknown

# The order in which reports show the findings of one severity. A rule that is not named here comes last.
_ORDER = (
    "cuda-major",
    "cuda-mixed",
    "cudnn-major",
    "tensorrt-major",
    "cuda-in-core",
    "glibc-floor",
    "invalid-package",
    "provider-missing",
    "missing-export",
    "wrong-arch",
    "unresolved-import",
    "exec-stack",
    "run-failed",
    "broken-dependency",
    "dangling-reference",
    "version-mismatch",
    "artifact-missing",
    "broken-signature",
    "regression",
    "channel-drift",
    "release-split",
    "undeclared",
    "gpu-coverage",
    "search-path",
    "macos-floor",
    "windows-floor",
    "msvc-runtime",
    "unsigned",
    "android-page-size",
    "package-size",
    "platform-gap",
    "artifact-replaced",
    "artifact-removed",
)


def _all_rules() -> tuple[Rule, ...]:
    by_id: dict[str, Rule] = {}
    for module in pkgutil.iter_modules(__path__):
        if module.name not in ("base", "formats"):
            rule = import_module(f"{__name__}.{module.name}").RULE
            by_id[rule.id] = rule
    ordered = [by_id.pop(name) for name in _ORDER if name in by_id]
    return (*ordered, *by_id.values())


RULES = _all_rules()


def find_rule(text: str) -> Rule:
    for rule in RULES:
        if rule.id == text.strip().lower().replace("_", "-"):
            return rule
    raise UsageError(unknown("rule", text, (rule.id for rule in RULES)))


_TRAITS = {rule.id: rule.traits for rule in RULES}


def traits_of(rule: str) -> Traits:
    """A stored report or a filed issue may name a rule that this version does not have."""
    return _TRAITS.get(rule) or Traits()


def is_loss(finding: Finding) -> bool:
    """Whether it tells a change since another release, which is no fact about the build itself."""
    return bool(finding.member) and finding.member == traits_of(finding.rule).losses_under
