from auditor.cli.output import Output
from auditor.cli.stderr import say


def command(output: Output) -> None:
    """Catch the 1.18.0 mix-up on stand-in packages, offline.

    It shows a failing report, and exits 0.
    """
    from auditor.demo import INTRODUCTION, audit_demo
    from auditor.errors import ReadError

    output.validate()
    say(INTRODUCTION)
    report = audit_demo()
    output.write_report(report)
    if report.problems:
        raise ReadError("the demo's packages are damaged; install ort-audit again")
    say("A real audit with this report exits 1. Next: ort-audit latest --channel nuget, or ort-audit check FILE")
