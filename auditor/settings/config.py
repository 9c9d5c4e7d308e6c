"""ort-audit.toml, or [tool.ort-audit] in pyproject.toml."""

import difflib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar

from auditor.analysis.faults import Severity, Subject
from auditor.analysis.findings import SEVERITIES
from auditor.checks import find_rule
from auditor.compare.requirements import Requirements
from auditor.errors import UsageError
from auditor.model.filenames import OWN_CONFIG, SHARED_CONFIG
from auditor.model.versions import Version
from auditor.policy import Policy, load_policy
from auditor.policy.channels import Channel, Package, Product, Protocol
from auditor.policy.contents import Dropped, Held
from auditor.policy.declarations import Declaration
from auditor.policy.gpus import Gpu
from auditor.policy.sizes import SizeLimit
from auditor.policy.validation import Table, read_toml, unknown, validated
from auditor.prose import listed
from auditor.records import record
from auditor.settings.waivers import Waiver

_TOOL = "ort-audit"
_SECTIONS = (
    "nvidia",
    "systems",
    "exports",
    "linking",
    "layouts",
    "stamps",
    "releases",
    "loading",
    "remedies",
    "symptoms",
    "trials",
)


@record(kw_only=True)
class ChannelSettings(Table):
    """What is left out stays as it is in rules/."""

    protocol: Protocol | None = None
    url: str | None = None
    packages: tuple[str, ...] | None = None
    default: bool | None = None
    nightly: bool | None = None
    follows: str | None = None


@dataclass(frozen=True, kw_only=True)
class Config(Table):
    channels: dict[str, ChannelSettings] = field(default_factory=dict)
    packages: tuple[Package, ...] = ()
    declarations: tuple[Declaration, ...] = ()
    partial: tuple[str, ...] = ()
    products: dict[str, Product] = field(default_factory=dict)
    contents: tuple[Held, ...] = ()
    dropped: tuple[Dropped, ...] = ()
    gpus: tuple[Gpu, ...] = ()
    size_limits: tuple[SizeLimit, ...] = ()
    # Parts of the files of these names in rules/. They are validated once they are laid over those.
    nvidia: dict[str, Any] = field(default_factory=dict)
    systems: dict[str, Any] = field(default_factory=dict)
    exports: dict[str, Any] = field(default_factory=dict)
    linking: dict[str, Any] = field(default_factory=dict)
    layouts: dict[str, Any] = field(default_factory=dict)
    stamps: dict[str, Any] = field(default_factory=dict)
    releases: dict[str, Any] = field(default_factory=dict)
    loading: dict[str, Any] = field(default_factory=dict)
    remedies: dict[str, Any] = field(default_factory=dict)
    symptoms: dict[str, Any] = field(default_factory=dict)
    trials: dict[str, Any] = field(default_factory=dict)
    severities: dict[str, str] = field(default_factory=dict)
    require: Requirements = field(default_factory=Requirements)
    waivers: tuple[Waiver, ...] = ()

    # What stands before the name of each table in its file.
    TABLE_PREFIX: ClassVar[str] = ""

    def policy(self, urls: Mapping[str, str] | None = None) -> Policy:
        """rules/, with this configuration and then `urls` laid over it."""
        base = load_policy()
        channels = dict(base.channels)
        for name, settings in self.channels.items():
            channels[name.lower()] = _channel(name.lower(), settings, base)
        policy = replace(
            base,
            channels=channels,
            products=base.products | self.products,
            packages=self.packages + base.packages,
            contents=self.contents + base.contents,
            dropped=self.dropped + base.dropped,
            own_declarations=self.declarations,
            own_dropped=self.dropped,
            partial=self.partial + base.partial,
            sizes=replace(base.sizes, limits=self.size_limits + base.sizes.limits),
            gpus=_with_gpus(base.gpus, self.gpus),
            additions={name: getattr(self, name) for name in _SECTIONS if getattr(self, name)},
        )
        _check_additions(policy)
        self._check_names(policy)
        for text, url in (urls or {}).items():
            name = policy.channel_name(text)
            channels[name] = replace(channels[name], url=url)
        return policy

    def _check_names(self, policy: Policy) -> None:
        """A misspelt channel, version or GPU would leave its row without effect."""
        for version in self.partial:
            Version.of(version)
        channels = [each.channel for each in self.waivers] + [each.channel for each in self.require.artifacts]
        for name in channels:
            if name and "*" not in name:
                policy.channel_name(name)
        gpus = [*self.require.gpus, *(waiver.gpu for waiver in self.waivers if waiver.gpu)]
        for required in self.require.artifacts:
            gpus += required.gpus
        for name in gpus:
            Subject.of_gpu_named(name, policy.gpus)

    def rule_severities(self) -> dict[str, Severity]:
        return {find_rule(name).id: _severity(text) for name, text in self.severities.items()}


class _SharedConfig(Config):
    """One that stands among the settings of other tools, as in pyproject.toml."""

    TABLE_PREFIX = f"tool.{_TOOL}."


def _check_additions(policy: Policy) -> None:
    """A mistake must show now, and not on the day that its section is first used."""
    for name in policy.additions:
        getattr(policy, name)
    if "exports" in policy.additions:
        unread = listed(sorted(policy.exports.sought() - load_policy().exports.sought()))
        if unread:
            raise UsageError(f"exports: libraries are searched only for what rules/exports.toml names, not {unread}")


def _with_gpus(known: tuple[Gpu, ...], added: tuple[Gpu, ...]) -> tuple[Gpu, ...]:
    """A row for a known architecture only adds its cards."""
    by_architecture = {gpu.sm: gpu for gpu in known}
    for gpu in added:
        if before := by_architecture.get(gpu.sm):
            gpu = replace(before, cards=before.cards + gpu.cards)
        by_architecture[gpu.sm] = gpu
    return tuple(by_architecture[sm] for sm in sorted(by_architecture))


def _severity(text: str) -> Severity:
    for severity in SEVERITIES:
        if severity == text.lower():
            return severity
    raise UsageError(unknown("severity", text, SEVERITIES))


def _channel(name: str, settings: ChannelSettings, base: Policy) -> Channel:
    given = {key: value for key, value in vars(settings).items() if value is not None}
    if name in base.channels:
        return replace(base.channels[name], **given)
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name) or name == "all":
        raise UsageError(f"'{name}' cannot name a channel; use letters, digits and hyphens")
    if settings.protocol is None:
        raise UsageError(f"a new channel needs a protocol; or, {unknown('channel', name, base.channels)}")
    if settings.protocol == "github":
        given.setdefault("packages", ("*",))
    return Channel(**given)


def load_config(path: str | Path | None = None, notice: Callable[[str], None] = lambda message: None) -> Config:
    """With no path: ort-audit.toml in the current folder, or else its pyproject.toml, or else the defaults."""
    files = [Path(name) for name in (OWN_CONFIG, SHARED_CONFIG) if Path(name).is_file()]
    if path:
        files = [Path(path)]
    tables = {}
    for file in files:
        table = _own_table(file)
        if table is not None:
            tables[file] = table
    if not tables:
        if path:
            raise UsageError(f"{path} has no [tool.{_TOOL}] table")
        return Config()
    file, *shadowed = tables
    config = validated(Config, tables[file], str(file))
    try:
        config.policy()
        config.rule_severities()
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from error
    if "tool" in read_toml(file):
        config = _SharedConfig(**vars(config))
    name = f"{file}" if tables[file] else f"{file} is empty, so it requires nothing"
    notice(f"configuration: {name}" + "".join(f"; [tool.{_TOOL}] in {each} is not read" for each in shadowed))
    return replace(config, channels={name: _anchored(each, file.parent) for name, each in config.channels.items()})


def configures(file: Path) -> bool:
    return file.is_file() and bool(_own_table(file))


def _own_table(file: Path) -> object:
    """None for a pyproject.toml that does not configure ort-audit. A near miss must not pass for that."""
    data = read_toml(file)
    if "tool" not in data and file.name.lower() != SHARED_CONFIG:
        return data
    for key in (each.name for each in fields(Config)):
        if key in data:
            raise UsageError(f"{file}: '{key}' stands outside [tool.{_TOOL}]; write it as tool.{_TOOL}.{key}")
    tools = data["tool"] if isinstance(data.get("tool"), dict) else {}
    names = {name.lower().replace("_", "-"): name for name in tools}
    for near in difflib.get_close_matches(_TOOL, names, n=1, cutoff=0.85):
        if near != _TOOL:
            raise UsageError(f"{file}: {unknown('tool', names[near], [_TOOL])}")
        return tools[names[near]]
    return None


def _anchored(settings: ChannelSettings, folder: Path) -> ChannelSettings:
    """A folder's path is relative to the file that names it."""
    if not settings.url or re.match(r"\s*\w\w+:", settings.url):
        return settings
    return replace(settings, url=str(folder / Path(settings.url).expanduser()))
