from functools import partial
from typing import Annotated

from typer import Argument

from auditor.cli.output import Output


def _ids(incomplete: str) -> list[str]:
    from auditor.reports.manual import explanations

    return [each.id for each in explanations() if each.id.startswith(incomplete)]


def command(
    *, rule: Annotated[str | None, Argument(metavar="[ID]", autocompletion=_ids)] = None, output: Output
) -> None:
    """List the rules and the ids of doctor's findings, or explain one.

    Formats: text, json, markdown.
    """
    from auditor.reports import manual

    output.validate(("text", "json", "markdown"))
    if rule:
        entries = [manual.find_explanation(rule)]
        document = partial(manual.page_of, entries[0])
    else:
        entries = manual.explanations()
        document = partial(manual.index_of, entries)
    output.write(document, {"json": partial(manual.as_json, entries)})
