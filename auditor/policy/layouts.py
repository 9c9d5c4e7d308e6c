"""rules/layouts.toml and stamps.toml: what makes a package the one that its name and version say."""

from auditor.model.filenames import Kind
from auditor.model.library import Library
from auditor.model.versions import numbers
from auditor.policy.declarations import Span
from auditor.policy.validation import Table
from auditor.records import record


@record(kw_only=True)
class RequiredPart(Span):
    """The file's own comments describe the keys. One that is left out narrows nothing."""

    what: str
    flavour: str = ""
    products: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    kinds: tuple[Kind, ...] = ()
    systems: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    imported: str = ""
    built_in: str = ""
    dependency: str = ""
    message: str = ""
    warning: bool = False


@record(kw_only=True)
class JavaFloor(Span):
    oldest: int
    source: str


@record(kw_only=True)
class Layouts(Table):
    without_natives: tuple[str, ...]
    private_subpackages: tuple[str, ...]
    python_modules: dict[str, tuple[str, ...]]
    java: JavaFloor
    parts: tuple[RequiredPart, ...]


@record
class Stamps(Table):
    dll_patch_since: str

    def shows_patch(self, library: Library) -> bool:
        return library.format != "pe" or numbers(library.version or "") >= numbers(self.dll_patch_since)
