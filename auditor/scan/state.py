"""The digest with which each file was first seen.

An entry never changes, and only a nightly build's is ever dropped. So a replaced or removed file is reported until it
is put back, and no run, dry or cut short, can hide one from the next.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from auditor.analysis.artifacts import Artifact
from auditor.checks.base import Recorded
from auditor.errors import AuditError, UsageError, describe
from auditor.model.facts import Problem
from auditor.model.versions import Version
from auditor.policy import Policy
from auditor.policy.channels import ORT
from auditor.records import record
from auditor.storage.atomic import locked, write_atomically
from auditor.storage.documents import load_stored, to_json


@record
class _RecordedFile(Recorded):
    # Empty in the earliest state files.
    product: str = ""


@record
class _StateFile:
    schema: Literal[1]
    files: tuple[_RecordedFile, ...]


class State:
    def __init__(self, path: Path, policy: Policy) -> None:
        self._path, self._policy = path, policy
        self._at_start = self._load()
        self._seen: list[_RecordedFile] = []
        # By product and nightly feed: the builds that it still lists.
        self._builds: dict[tuple[str, str], set[Version]] = {}

    def files_of(self, product: str) -> tuple[Recorded, ...]:
        """Two products can have the same version on one channel, and neither's listing has the other's files."""
        return tuple(each for each in self._at_start if self._product_of(each) == product)

    def add(self, product: str, artifacts: Iterable[Artifact]) -> None:
        for each in artifacts:
            if each.sha256:
                self._seen.append(
                    _RecordedFile(each.channel, each.package, each.version, each.file, each.sha256, product)
                )

    def keep_only(self, product: str, nightly_feed: str, builds: set[Version]) -> None:
        self._builds[product, nightly_feed] = builds

    def save(self) -> list[Problem]:
        try:
            with locked(self._path):
                self._write()
        except (OSError, AuditError) as error:
            return [Problem(str(self._path), f"the state was not saved: {describe(error)}")]
        return []

    def _write(self) -> None:
        # Read again, since a scan of another channel may have written it meanwhile.
        before = self._load()
        kept = [each for each in before if not self._has_expired(each)]
        by_name: dict[tuple[str, str], _RecordedFile] = {}
        for each in kept + self._seen:
            by_name.setdefault((each.channel, each.file), each)
        files = tuple(by_name[name] for name in sorted(by_name))
        if files != before or not self._path.exists():
            write_atomically(self._path, to_json(_StateFile(1, files)).encode(), durable=True)

    def _load(self) -> tuple[_RecordedFile, ...]:
        if not self._path.exists():
            return ()
        try:
            return load_stored(_StateFile, self._path, "a state file of ort-audit scan").files
        except UsageError as error:
            raise UsageError(f"{error}. It was left as it is; to start afresh, move it away") from error

    def _has_expired(self, file: _RecordedFile) -> bool:
        builds = self._builds.get((self._product_of(file), file.channel))
        return builds is not None and Version.parse(file.version) not in builds

    def _product_of(self, file: _RecordedFile) -> str:
        if file.product:
            return file.product
        channel = self._policy.channels.get(file.channel)
        package = channel and self._policy.any_package(channel.protocol, file.package, Version.parse(file.version))
        return package.product if package else ORT
