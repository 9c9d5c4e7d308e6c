"""A command's document, as it is written."""

from functools import partial

from auditor.reports import written
from auditor.reports.document import View


def as_text(document_of, subject, **view):
    return written(partial(document_of, subject), View(**view))


def as_markdown(document_of, subject, **arguments):
    return written(partial(document_of, subject, **arguments), View(markdown=True))
