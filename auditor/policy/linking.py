"""Who supplies what a package does not ship, from rules/linking.toml."""

from auditor.policy.declarations import is_among, package_matches
from auditor.policy.validation import Table
from auditor.records import record


@record
class Program(Table):
    """A kind of program that opens libraries."""

    loads: tuple[str, ...] = ()
    table: str = ""
    defines: tuple[str, ...] = ()


@record(kw_only=True)
class Supplied(Table):
    """What users install themselves."""

    what: str = "what users install"
    libraries: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.libraries and not self.defines:
            raise ValueError("it declares nothing; give libraries or defines")

    def has(self, library: str) -> bool:
        """Windows ignores letter case, and on macOS an import has a path."""
        name = library.rpartition("/")[2]
        return is_among(name.lower(), map(str.lower, self.libraries)) or is_among(library, self.libraries)


@record(kw_only=True)
class Linking(Table):
    lend_nothing: tuple[str, ...]
    never_the_systems: tuple[str, ...]
    nvidia_names: tuple[str, ...]
    ort_names: tuple[str, ...]
    python_names: tuple[str, ...]
    tables: dict[str, tuple[str, ...]]
    brings: dict[str, tuple[str, ...]]
    programs: dict[str, Program]
    supplied: tuple[Supplied, ...]

    def __post_init__(self) -> None:
        known = {"", "glibc", "gcc", "msvc", "python", "node"}
        for name in (*self.tables, *(program.table for program in self.programs.values())):
            if name not in known:
                raise ValueError(f"there is no table of symbols named '{name}'")

    def table_of(self, library: str) -> str:
        """Empty for a library that has none."""
        return next((table for table, names in self.tables.items() if is_among(library.lower(), names)), "")

    def supplied_to(self, package: str) -> list[Supplied]:
        return [row for row in self.supplied if not row.packages or package_matches(package, row.packages)]
