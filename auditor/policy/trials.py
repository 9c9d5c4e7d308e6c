"""What --run expects of a package, from rules/trials.toml. Its comments describe the keys."""

import re
from dataclasses import field

from auditor.policy.declarations import is_among
from auditor.policy.validation import Table
from auditor.records import record


@record(kw_only=True)
class Undeclared(Table):
    subpackages: tuple[str, ...]
    modules: tuple[str, ...]


@record(kw_only=True)
class ProviderTrial(Table):
    name: str
    gpu: bool = False
    required: bool = False
    options: dict[str, str] = field(default_factory=dict)


@record(kw_only=True)
class Trials(Table):
    java_module: str
    python_helpers: tuple[str, ...]
    large_extras: tuple[str, ...]
    elsewhere: dict[str, str]
    undeclared: tuple[Undeclared, ...]
    providers: dict[str, ProviderTrial]

    def __post_init__(self) -> None:
        for name in (self.java_module, *self.python_helpers):
            if not re.fullmatch(r"\w[\w.-]*", name):
                raise ValueError(f"'{name}' is not a plain name")

    def may_lack(self, subpackage: str, module: str) -> bool:
        return any(is_among(subpackage, row.subpackages) and is_among(module, row.modules) for row in self.undeclared)
