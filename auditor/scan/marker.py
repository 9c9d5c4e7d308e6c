"""The part of an issue's body that the scan owns: a marker line, the text, and a line that ends it."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from functools import cached_property
from typing import Any, Self
from urllib.parse import quote, unquote

from auditor.analysis.faults import Severity
from auditor.errors import UsageError
from auditor.model.versions import Version
from auditor.policy.channels import ORT
from auditor.records import record
from auditor.scan.audited import token
from auditor.storage.documents import from_data

BODY_CHARACTERS = 65_536
# In place of the packages, platforms or Pythons that an audit must take in.
EVERYTHING = "*"
# Of each set in a marker, the lowest are kept.
MOST_TOKENS = 300
_VERSION = "1"
# Text from a package never starts a line, so it cannot pass for one of these.
_START = re.compile(r"^<!-- ort-audit v(?P<version>\d+) (?P<channel>\S+) (?P<data>.*?) -->[ \t]*$", re.MULTILINE)
_END = "<!-- ort-audit end -->"
_HASH_OF_NO_PREVIOUS = "d2736ac11b"
_EDITED = "\n\n<details><summary>The earlier text, which was edited</summary>\n\n{}\n\n</details>"


@record(kw_only=True)
class Track:
    """What a marker says of the fault on one channel. docs/scan.md describes the fields."""

    channel: str
    witnesses: frozenset[str] = frozenset()
    proofs: frozenset[str] = frozenset()
    # The skips that stood beside the finding, and so did not hide it.
    skip_codes: frozenset[str] = frozenset()
    packages: frozenset[str] = frozenset()
    platforms: frozenset[str] = frozenset()
    pythons: frozenset[str] = frozenset()
    first_bad: str = ""
    last_bad: str = ""
    last_good: str = ""
    gone_in: str = ""

    @property
    def first(self) -> Version:
        return Version.of(self.first_bad)

    @property
    def last(self) -> Version:
        return Version.of(self.last_bad)


@record(kw_only=True)
class Marker(Track):
    """It is the track of its first channel, and holds those of the others."""

    # Empty in the earliest markers, which knew only ORT.
    product: str = ""
    release: str
    rule: str
    severity: Severity
    subjects: frozenset[str]
    strands: frozenset[str] = frozenset()
    declared: frozenset[str] = frozenset()
    places: frozenset[str] = frozenset()
    evidence: frozenset[str] = frozenset()
    others: tuple[Track, ...] = ()
    closing: int = 0
    author: str = ""
    title: str = ""
    text: str = ""

    @cached_property
    def tracks(self) -> tuple[Track, ...]:
        own = {field.name: getattr(self, field.name) for field in fields(Track)}
        return (Track(**own), *self.others)

    def track(self, channel: str) -> Track | None:
        for track in self.tracks:
            if track.channel == channel:
                return track
        return None

    def names(self, strand: str, subjects: frozenset[str]) -> bool:
        """The earliest markers hold no strands, and there the subject has to do."""
        return strand in self.strands if self.strands else not subjects.isdisjoint(self.subjects)

    def is_about(self, product: str, package_witnesses: set[str]) -> bool:
        """Before markers named a product, --package could name any package, and only the witnesses tell which."""
        if self.product:
            return self.product == product
        return product == ORT or not self.witnesses.isdisjoint(package_witnesses)

    def with_tracks(self, tracks: Sequence[Track]) -> Self:
        return replace(self, **asdict(tracks[0]), others=tuple(tracks[1:]))

    def line(self) -> str:
        values = asdict(self)
        del values["channel"]
        data = json.dumps(values, default=lambda tokens: sorted(tokens)[:MOST_TOKENS], separators=(",", ":"))
        # Two hyphens may end a comment.
        data = data.replace("--", "-\\u002d")
        return f"<!-- ort-audit v{_VERSION} {quote(self.channel)} {data} -->"


def names_channel(body: str, channel: str) -> bool:
    """Whether the body has a marker of this channel, be it sound or damaged."""
    start = _START.search(body.replace("\r\n", "\n"))
    if not start:
        return False
    return start["channel"] == quote(channel) or f'"channel":{json.dumps(channel)}' in start["data"]


def _read_marker(channel: str, data: str) -> Marker:
    try:
        marker = from_data(Marker, _up_to_date({**json.loads(data), "channel": unquote(channel)}))
        for track in marker.tracks:
            if track.first > track.last:
                raise ValueError("the versions are out of order")
    except (ValueError, TypeError, KeyError, RecursionError, UsageError):
        raise ValueError("its marker is damaged; restore it from the issue's edit history, or delete it") from None
    return marker


def _up_to_date(stored: dict[str, Any]) -> dict[str, Any]:
    """Gives the earliest markers the fields that they lack. Their one track stays the first."""
    if stored.get("platforms"):
        return stored
    witnesses = stored.get("witnesses", [])
    return stored | {
        "first_bad": stored.get("first_bad") or stored["last_bad"],
        "proofs": stored.get("proofs") or witnesses,
        "skip_codes": [
            *stored.get("skip_codes", []),
            *(_code_of_hashed_skip(stored["rule"], hashed) for hashed in stored.get("skips", [])),
        ],
        # They do not say which parts they need. A package's witness is all that they have.
        "packages": [EVERYTHING] if witnesses == [token("channel", stored["channel"])] else [],
        "platforms": [EVERYTHING],
        "pythons": [EVERYTHING],
    }


def _code_of_hashed_skip(rule: str, hashed: str) -> str:
    """The messages named packages and versions, but the rule tells which skip could stand beside its finding."""
    if rule == "artifact-missing":
        return "not-selected"
    if rule != "platform-gap":
        return "input-lacking"
    return "no-previous" if hashed == _HASH_OF_NO_PREVIOUS else "partial-release"


def digest(text: str) -> str:
    """The same after a web editor has changed line ends or trailing blanks."""
    return token(*text.split())


@record
class Body:
    marker: Marker
    text: str
    # What people have written around it.
    before: str = ""
    after: str = ""

    @classmethod
    def parse(cls, body: str) -> Self:
        """Raises ValueError if there is no marker that can be read."""
        body = body.replace("\r\n", "\n")
        start = _START.search(body)
        if not start:
            raise ValueError("it has no marker")
        if start["version"] != _VERSION:
            raise ValueError("it takes a newer ort-audit to read its marker")
        marker = _read_marker(start["channel"], start["data"])
        text, _, after = body[start.end() :].partition(f"\n{_END}")
        return cls(marker, text.strip(), body[: start.start()], after)

    @property
    def edited(self) -> bool:
        return digest(self.text) != self.marker.text

    def cleared(self) -> Self:
        """Without the scan's text. If a person has written into that, it moves below."""
        after = self.after
        if self.edited:
            after += _EDITED.format(self.text)
        return replace(self, text="", after=after)

    def holding(self, marker: Marker, text: str) -> Self:
        return replace(self, marker=replace(marker, text=digest(text)), text=text)

    @property
    def room(self) -> int:
        return BODY_CHARACTERS - len(str(self))

    def __str__(self) -> str:
        return f"{self.before}{self.marker.line()}\n{self.text}\n\n{_END}{self.after}"
