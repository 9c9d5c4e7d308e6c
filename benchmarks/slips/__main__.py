"""Breaks real packages as a build pipeline can, and shows what ort-audit says of each.

Exits with 1 when a slip is missed or a sound package fails, and with 3 when some could not be made or run.
"""

import argparse
import sys
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks.slips import archives, foreign_wheels, maven, npm, nupkgs, running, sources, wheels
from benchmarks.slips.slip import Base, Slip
from benchmarks.slips.tools import UnavailableError
from benchmarks.slips.trial import Outcome, Trial, make, try_slip

SLIPS = wheels.SLIPS + foreign_wheels.SLIPS + nupkgs.SLIPS + maven.SLIPS + npm.SLIPS + archives.SLIPS
SLIPS += running.SLIPS
_ROW = "{:48}  {:9}  {:14}  {:8}  {}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.slips", description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="NAME", help="only these slips or steps; * is a wildcard")
    parser.add_argument("--list", action="store_true", help="name the slips, and run none")
    parser.add_argument("--write", type=Path, metavar="FOLDER", help="write the broken packages there, and run none")
    parser.add_argument("--run", action="store_true", help="also run the slips that reading should catch")
    parser.add_argument("-v", "--verbose", action="store_true", help="say what harm each slip does")
    arguments = parser.parse_args()
    for pattern in arguments.patterns:
        if not chosen([pattern]):
            parser.error(f"no slip or step is called {pattern}; --list names them")
    slips = chosen(arguments.patterns or ["*"])
    if arguments.list:
        for slip in slips:
            print(f"{slip.name:44}  {slip.step}")
        return 0
    if arguments.write:
        return _write(slips, arguments.write)
    return _run(slips, run_all=arguments.run, verbose=arguments.verbose)


def chosen(patterns: list[str]) -> list[Slip]:
    return [slip for slip in SLIPS if any(fnmatchcase(slip.name, each) or slip.step == each for each in patterns)]


def _write(slips: list[Slip], folder: Path) -> int:
    try:
        for slip in slips:
            print(make(slip, folder / slip.name))
    except UnavailableError as error:
        print(f"error: {error}", file=sys.stderr)
        return 3
    return 0


def _run(slips: list[Slip], *, run_all: bool, verbose: bool) -> int:
    print(f"The packages are kept in {sources.FOLDER}", file=sys.stderr)
    print(_ROW.format("slip", "step", "caught by", "--run", "rules"))
    trials = []
    gaps: Counter[str] = Counter()
    unfetched: dict[Base, str] = {}
    for slip in slips:
        needs_running = slip in running.SLIPS
        try:
            _fetch_once(slip.base, unfetched)
            trial = try_slip(slip, run=run_all or needs_running)
        except UnavailableError as error:
            gaps[f"not made, since {error}"] += 1
            continue
        if needs_running and not trial.ran:
            gaps["not run, for want of a tool or a registry"] += 1
            continue
        trials.append(trial)
        _show(trial, verbose=verbose)
    print()
    print("\n".join(totals(trials)))
    for reason, count in gaps.items():
        print(f"{count} {reason}")
    if any(trial.outcome in (Outcome.MISSED, Outcome.FALSE_ALARM) for trial in trials):
        return 1
    return 3 if gaps else 0


def _fetch_once(base: Base, unfetched: dict[Base, str]) -> None:
    """A registry that cannot be reached is not asked again for each slip."""
    if base in unfetched:
        raise UnavailableError(unfetched[base])
    try:
        base.source()
    except UnavailableError as error:
        unfetched[base] = str(error)
        raise


def _show(trial: Trial, *, verbose: bool) -> None:
    slip = trial.slip
    running = "fails" if trial.failed else "passes" if trial.ran else "-"
    print(_ROW.format(slip.name, slip.step, trial.outcome.value, running, ", ".join(trial.rules)).rstrip(), flush=True)
    harm = "; ".join(trial.failed) or slip.breaks or slip.risks
    if harm and (verbose or trial.outcome in (Outcome.MISSED, Outcome.FALSE_ALARM)):
        print(f"    {harm[:200]}")


def totals(trials: list[Trial]) -> list[str]:
    counts = Counter(trial.outcome for trial in trials)
    lines = [f"{outcome.value}: {counts[outcome]}" for outcome in Outcome if counts[outcome]]
    ran = [trial for trial in trials if trial.ran and trial.slip.step != "control"]
    return [*lines, f"of {len(ran)} slips that were run, {sum(bool(trial.failed) for trial in ran)} failed there"]


if __name__ == "__main__":
    sys.exit(main())
