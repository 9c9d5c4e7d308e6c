"""The kinds of topic: a major, a floor, and sets of offers or burdens. Each knows a loss, and how to say it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import field, replace
from typing import ClassVar

from auditor.analysis.artifacts import Artifact
from auditor.analysis.needs import Needs
from auditor.model.platforms import load_failure
from auditor.model.versions import numbers
from auditor.policy import Policy
from auditor.policy.declarations import TOPICS as DECLARABLE
from auditor.policy.declarations import Stated
from auditor.prose import listed
from auditor.records import record

Values = tuple[str, ...]
# In place of a major, for libraries that contradict each other.
_MIXED = ("mixed",)


@record
class Change:
    """`old` is what only the old side has, and `new` what only the new one has."""

    topic: str
    old: Values
    new: Values
    # For imports: the library that has them.
    library: str = ""
    # Whether a user who upgrades loses `old`.
    is_loss: bool = False

    NOT_IN_JSON: ClassVar[Values] = ("is_loss",)


@record(kw_only=True)
class Loss:
    """A loss in the words of a finding."""

    # What the earlier release had, and what this one has instead.
    had: str
    has: str
    # Who is hurt, and what to do if it was not meant.
    harm: str
    remedy: str
    subjects: Values
    evidence: str = ""
    # The declaration that announces it.
    announced: Stated | None = None
    # Those who upgrade can still use the build, so it is only a warning.
    is_risk: bool = False
    # The key and the value that would announce it in [[declarations]]. Any other loss goes in [[dropped]].
    declaration: tuple[str, str] | None = None


@record
class Upgrade:
    """From one build to another."""

    before: Needs
    after: Needs
    policy: Policy
    # What was announced for the later one, by topic.
    declared: Mapping[str, Stated] = field(default_factory=dict)


def difference(topic: str, old: Iterable[str], new: Iterable[str], library: str = "") -> list[Change]:
    """Empty when both have the same names."""
    before = {name_key(name): name for name in old}
    after = {name_key(name): name for name in new}
    gone = tuple(name for key, name in before.items() if key not in after)
    gained = tuple(name for key, name in after.items() if key not in before)
    return [Change(topic, gone, gained, library)] if gone or gained else []


def name_key(name: str) -> str:
    """Windows ignores letter case."""
    return name.lower() if ".dll" in name.lower() else name


@record(kw_only=True)
class Topic:
    # Its key in diff's JSON, in the catalogue and in require.artifacts: letters and underscores. It never changes.
    name: str
    label: str
    # Who is hurt by a loss, as a sentence, and what undoes it, with no full stop. Both may use {old} and {new}.
    harm: str = ""
    remedy: str = ""
    # Reads it from one platform of an artifact. It gives None where that was not read, and None among its values is
    # passed over. Without it, the value is the field of Needs that has the topic's name.
    measure: Callable[[Artifact, str, Policy], Iterable[object] | None] | None = None
    # Whether `name` is a key of require.artifacts, which `init` writes.
    requirable: bool = True
    # For a version in a configuration: a pattern whose one group is the value, and an example for the message.
    # A number of another kind, such as a compiler's for a runtime's, would be a requirement that nothing fails.
    form: tuple[str, str] = (r"(\d{1,9}(?:\.\d{1,9}){0,3})", "1.2")

    # It is the same on all the platforms of one file, so its loss is told once.
    of_file: bool = False
    # Its values are many, so a catalogue keeps them only for the releases that the next one may follow.
    is_bulky: bool = False

    # It belongs to a package and not to one platform, and the rule platform-gap reports its loss.
    of_package: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.requirable and not self.name.isidentifier():
            raise ValueError(f"the topic '{self.name}' needs a name of letters and underscores")

    def measured(self, artifact: Artifact, platform: str, policy: Policy) -> Values | None:
        found = self.measure(artifact, platform, policy) if self.measure else None
        if found is None:
            return None
        return self.normal(str(each) for each in found if each)

    def normal(self, values: Iterable[str]) -> Values:
        return tuple(sorted(set(values)))

    def of(self, needs: Needs) -> Values | None:
        """None when it is unknown: it was not read, or was stored before the topic existed. That is never a loss."""
        if self.measure:
            return needs.topics.get(self.name)
        stored = getattr(needs, self.name)
        return self.normal(map(str, stored if isinstance(stored, tuple) else filter(None, [stored])))

    def lost(self, old: Values, new: Values, policy: Policy) -> Values:
        """The part of `old` that its users do not find in `new`."""
        return ()

    def change(self, upgrade: Upgrade) -> Change | None:
        old, new = self.of(upgrade.before), self.of(upgrade.after)
        if old is None or new is None or old == new:
            return None
        return Change(self.name, old, new, is_loss=bool(self.lost(old, new, upgrade.policy)))

    def losses(self, change: Change, upgrade: Upgrade) -> Iterator[Loss]:
        """For a change that is a loss."""
        return iter(())

    def subject(self, value: str) -> str:
        return f"{self.label} {value}"

    def answerable(self, required: Values, needs: Needs, policy: Policy) -> Values:
        """Those of the values of which enough was read to say whether the build serves them."""
        return () if self.of(needs) is None else required

    def in_common(self, builds: Iterable[Needs]) -> Values:
        """The most that can be required if all of these builds are to meet it."""
        return self.normal(set.intersection(*(set(self.of(build) or ()) for build in builds)))

    def parse(self, text: str) -> str:
        """A value as people write it in a configuration. Raises ValueError."""
        pattern, example = self.form
        match = re.fullmatch(rf"(?:[a-z]+[-_ ]?)?{pattern}", text.strip().lower(), re.ASCII)
        if not match:
            raise ValueError(f"'{text}' is not a version of {self.label}; write it like {example}")
        return match[1]


@record(kw_only=True)
class Major(Topic):
    """A version that must be the very one that the user has installed."""

    harm: str = "With {old} installed, loading fails with {failure}."
    remedy: str = "Build against {old}"
    # Between several values: " or " where any will do, " and " where all are needed.
    joint: str = " and "

    def normal(self, values: Iterable[str]) -> Values:
        return tuple(sorted(set(values), key=numbers))

    def of(self, needs: Needs) -> Values | None:
        return _MIXED if self.name == "cuda" and needs.mixed else super().of(needs)

    def lost(self, old: Values, new: Values, policy: Policy) -> Values:
        return old if new and old != _MIXED and set(old).isdisjoint(new) else ()

    def losses(self, change: Change, upgrade: Upgrade) -> Iterator[Loss]:
        stated = upgrade.declared.get(self.name)
        # Such a build is an error of cuda-mixed, or of cuda-major and its like, already.
        if change.new == _MIXED or (stated and stated.value not in change.new):
            return
        old, new = (self.subject(listed(values, last=self.joint)) for values in (change.old, change.new))
        words = {"old": old, "new": new, "failure": load_failure(upgrade.after.platform)}
        yield Loss(
            had=old,
            has=f"needs {new}",
            harm=self.harm.format_map(words),
            remedy=self.remedy.format_map(words),
            subjects=(new,),
            announced=stated,
            declaration=(self.name, change.new[-1]),
        )


@record(kw_only=True)
class Floor(Topic):
    """The oldest version of something that a build runs on. Of several measured values, the highest holds."""

    def normal(self, values: Iterable[str]) -> Values:
        return tuple(sorted(values, key=numbers)[-1:])

    def lost(self, old: Values, new: Values, policy: Policy) -> Values:
        return old if old and new and numbers(new[0]) > numbers(old[0]) else ()

    def losses(self, change: Change, upgrade: Upgrade) -> Iterator[Loss]:
        [old], [new] = self.of(upgrade.before) or (), self.of(upgrade.after) or ()
        systems = listed(self.systems_lost(old, new, upgrade.policy), 4, " or ") or "systems with an older one"
        words = {"old": old, "new": new, "systems": systems}
        yield Loss(
            had=self.subject(old),
            has=f"needs {self.subject(new)}",
            harm=self.harm.format_map(words),
            remedy=self.remedy.format_map(words),
            subjects=(self.subject(new),),
            announced=self.announcement(new, upgrade),
            declaration=self.declaration(new),
        )

    def declaration(self, floor: str) -> tuple[str, str] | None:
        key = self.name.removesuffix("_minor")
        return (key, floor) if key in DECLARABLE else None

    def systems_lost(self, old: str, new: str, policy: Policy) -> list[str]:
        """Their names, for {systems} in `harm`."""
        return []

    def announcement(self, floor: str, upgrade: Upgrade) -> Stated | None:
        stated = upgrade.declared.get(self.name)
        return stated if stated and numbers(stated.value) >= numbers(floor) else None

    def in_common(self, builds: Iterable[Needs]) -> Values:
        return self.normal(value for build in builds for value in self.of(build) or ())


@record(kw_only=True)
class SetOf(Topic):
    """Things that a build offers, each of which someone may use. `label` names several of them."""

    # How a finding names one.
    one: str = "{}"
    # How people spell those that have a spelling of their own.
    spellings: Mapping[str, str] = field(default_factory=dict)
    # For one that the configuration requires: what was declared, what was found, and the message.
    when_required: tuple[str, str, str] | None = None

    def lost(self, old: Values, new: Values, policy: Policy) -> Values:
        """People type a required name in any letter case."""
        kept = {name.lower() for name in new}
        return tuple(name for name in old if name.lower() not in kept)

    def change(self, upgrade: Upgrade) -> Change | None:
        before, after, policy = upgrade.before, upgrade.after, upgrade.policy
        old, new = self.of(before) or (), self.of(after) or ()
        gone = self.answerable(self.lost(old, new, policy), after, policy)
        gained = self.answerable(self.lost(new, old, policy), before, policy)
        return Change(self.name, gone, gained, is_loss=bool(gone)) if gone or gained else None

    def losses(self, change: Change, upgrade: Upgrade) -> Iterator[Loss]:
        for name in change.old:
            thing = self.one.format(self.spellings.get(name, name))
            yield Loss(
                had=thing,
                has=f"no {thing.removeprefix('the ')}",
                harm=self.harm.format(old=thing, new=""),
                remedy=self.remedy.format(old=thing, new=""),
                subjects=(self.subject(name),),
            )

    def subject(self, value: str) -> str:
        return f"{self.name.removesuffix('s')}:{value}"

    def parse(self, text: str) -> str:
        return text.strip()


@record(kw_only=True)
class Parts(SetOf):
    """Parts of a package that others build on. They go in dozens, so all that went are one loss."""

    requirable: bool = False
    is_bulky: bool = True
    of_file: bool = True
    remedy: str = "Pack what is gone again"

    def lost(self, old: Values, new: Values, policy: Policy) -> Values:
        kept = set(new)
        return tuple(name for name in old if name not in kept)

    def losses(self, change: Change, upgrade: Upgrade) -> Iterator[Loss]:
        names = listed(change.old, 3)
        things = self.one.format(names) if len(change.old) == 1 or self.one == "{}" else f"the {self.label} {names}"
        yield Loss(
            had=things,
            has=f"no {things.removeprefix('the ')}",
            harm=self.harm,
            remedy=self.remedy,
            subjects=tuple(map(self.subject, change.old)),
        )


@record(kw_only=True)
class Burdens(Topic):
    """Things that a build asks of its users. Here the loss is a new one."""

    requirable: bool = False
    is_risk: bool = False

    def added(self, upgrade: Upgrade) -> Values:
        """Those of the later build that leave out a user of the earlier one."""
        old = set(self.of(upgrade.before) or ())
        return tuple(each for each in self.of(upgrade.after) or () if each not in old)

    def change(self, upgrade: Upgrade) -> Change | None:
        old, new = self.of(upgrade.before), self.of(upgrade.after)
        if old is None or new is None:
            return None
        found = difference(self.name, old, new)
        return replace(found[0], is_loss=bool(self.added(upgrade))) if found else None

    def losses(self, change: Change, upgrade: Upgrade) -> Iterator[Loss]:
        added = self.added(upgrade)
        yield Loss(
            had=f"no need of {listed(added, 3, ' or ')}",
            has=f"needs {listed(added, 3, ' and ')}",
            harm=self.harm,
            remedy=self.remedy,
            subjects=added,
            is_risk=self.is_risk,
        )
