from typing import Annotated, Literal

from typer import Argument

from auditor.cli.flags import CacheDir
from auditor.cli.output import Output
from auditor.reports.document import Line


def command(
    *,
    action: Annotated[Literal["show", "clear"], Argument(case_sensitive=False)] = "show",
    cache_dir: CacheDir = None,
    output: Output,
) -> None:
    """Show or clear the cache of what earlier runs have read.

    Formats: text, json.
    """
    from auditor.limits import size_text
    from auditor.prose import counted
    from auditor.storage.cache import Cache
    from auditor.storage.documents import to_json

    output.validate(("text", "json"))
    cache = Cache(cache_dir)
    usage = cache.usage()
    line = f"{usage.folder}: facts of {counted(usage.packages, 'package')}, {size_text(usage.size)}"
    if action == "clear":
        cache.clear()
        line = f"cleared {line}"
        usage = cache.usage()
    elif usage.stale_size:
        line += f", of which {size_text(usage.stale_size)} from other versions of ort-audit"
    document = {"schema": 1, **vars(usage)}
    output.write(lambda view: [[Line(line)]], {"json": lambda: to_json(document)})
