from functools import partial
from typing import Annotated

from typer import Argument

from auditor.cli.output import Output


def _ids(incomplete: str) -> list[str]:
    from auditor.checks import RULES

    return [rule.id for rule in RULES if rule.id.startswith(incomplete)]


def command(
    *, rule: Annotated[str | None, Argument(metavar="[ID]", autocompletion=_ids)] = None, output: Output
) -> None:
    """List the rules, or explain one.

    Formats: text, json, markdown.
    """
    from auditor.checks import RULES, find_rule
    from auditor.reports import manual

    output.validate(("text", "json", "markdown"))
    rules = [find_rule(rule)] if rule else RULES
    text = partial(manual.as_entry, rules[0]) if rule else partial(manual.as_table, rules)
    output.write(text, {"json": partial(manual.as_json, rules), "markdown": partial(manual.as_markdown, rules)})
