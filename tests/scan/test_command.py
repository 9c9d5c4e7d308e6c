"""Flags, formats, dry runs, and the text of an issue."""

import re
from dataclasses import replace

import pytest

from auditor.reports import FORMATS
from auditor.scan import survey
from auditor.scan.marker import BODY_CHARACTERS
from auditor.storage.reports import load_report
from tests.support.github_issues import REPO, error


def test_a_dry_run_needs_no_token_and_shows_the_issue(scan, shelf, github, monkeypatch):
    shelf.nuget()
    monkeypatch.delenv("GITHUB_TOKEN")
    result = scan("--format", "text", write=False)
    assert (result.code, github.log) == (1, [])
    assert "would create an issue" in result.out and "### Affected files" in result.out
    assert result.out.splitlines()[-1].startswith("FAIL")


def test_a_dry_run_shows_what_the_real_run_then_writes(scan, shelf, github):
    # The mended file replaces a published one, which is a fault of its own.
    for cuda, did in ((12, [("create", 1)]), (11, [("create", 2), ("close", 1)])):
        shelf.nuget(windows=cuda)
        before = len(github.writes)
        plan = scan("--repo", REPO, "--state", "state.json", write=False).json["actions"]
        assert len(github.writes) == before
        assert scan("--state", "state.json").did == did
        for planned, (action, number) in zip(plan, did, strict=True):
            assert (planned["action"], planned["done"]) == (action, False)
            assert github.issues[number]["body"] == planned["body"]


@pytest.mark.parametrize(
    ("flags", "minors"), [((), [16, 17, 18]), (("--last", 1), [18]), (("--since", "v1.15"), [15, 16, 17, 18])]
)
def test_the_window(scan, shelf, flags, minors):
    for version in ("1.14.0", "1.15.0", "1.16.0", "1.17.0", "1.18.0", "1.19.0rc1"):
        shelf.wheel(version)
    result = scan(*flags, channel="pypi")
    assert [each["version"] for each in result.json["artifacts"]] == [f"1.{minor}.0" for minor in minors]


def test_nothing_to_audit_is_not_a_pass(scan, shelf):
    assert scan().code == 3
    shelf.nuget()
    result = scan("--since", "1.30")
    assert result.code == 3
    assert "its newest is 1.18.0" in result.json["problems"][0]["reason"]


def test_all_takes_in_the_side_feeds_of_those_versions(cli, shelf):
    for platform in ("win-x64", "linux-x64"):
        shelf.wheel(platform=platform, cuda=11)
    channels = ("nuget", "pypi", "maven", "github", "npm", "nuget-cuda-12", "pypi-cuda-12")
    urls = [f"--url={name}={shelf.folder}" for name in channels]
    report = cli("scan", "--channel", "all", *urls, "--format", "json").json
    assert [(each["channel"], each["rule"]) for each in report["actions"]] == [("pypi-cuda-12", "cuda-major")]


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_has_the_fault_and_the_same_exit_code(cli, arguments, shelf, name):
    shelf.nuget()
    result = cli(*arguments("--format", name))
    assert result.code == 1
    assert "cuda-major" in result.out


def test_its_json_is_also_a_report(scan, shelf, tmp_path):
    shelf.nuget()
    scan("--output", "json=scan.json")
    assert load_report(tmp_path / "scan.json").findings[0].rule == "cuda-major"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--file-issues",), "needs --repo"),
        (("--file-issues", "--repo", REPO), "GITHUB_TOKEN"),
        (("--repo", ""), "OWNER/NAME"),
        (("--repo", "example/.."), "OWNER/NAME"),
        (("--repo", "example/tracker/issues"), "OWNER/NAME"),
        (("--last", 2, "--since", "1.18"), "not both"),
        (("--since", "yesterday"), "not a version"),
        (("--last", 0), "--last"),
    ],
)
def test_wrong_usage(scan, monkeypatch, github, flags, said):
    monkeypatch.delenv("GITHUB_TOKEN")
    result = scan(*flags, write=False)
    assert (result.code, github.log) == (2, [])
    assert said in result.err


@pytest.mark.parametrize(("status", "said"), [(403, "issues: write"), (410, "turned off"), (404, "does not exist")])
def test_a_refusal_names_its_cause(scan, shelf, github, status, said):
    shelf.nuget()
    github.refusals["POST"].append(error(status, "No"))
    result = scan("--fail-on", "never")
    assert result.code == 3
    assert said in result.json["problems"][0]["reason"]


def test_the_token_of_the_release_channel_is_not_sent_to_the_issues(scan, shelf, monkeypatch):
    monkeypatch.setenv("ORT_AUDIT_TOKEN_GITHUB", "of-a-mirror")
    shelf.nuget()
    assert scan().did == [("create", 1)]


def test_an_interrupted_scan_writes_nothing(scan, shelf, github, monkeypatch):
    shelf.nuget()
    audit = survey.audit_published
    monkeypatch.setattr(survey, "audit_published", lambda run, *more: (audit(run, *more), run.stop.set())[0])
    result = scan("--fail-on", "never")
    assert (result.code, result.json["interrupted"], github.log) == (3, True, [])


@pytest.fixture
def findings_become(monkeypatch):
    def patch(change):
        def audit(*arguments):
            report = real(*arguments)
            return replace(report, findings=tuple(change(report.findings[0])))

        real = survey.audit_published
        monkeypatch.setattr(survey, "audit_published", audit)

    return patch


def test_text_from_a_package_stays_text(scan, shelf, github, findings_become):
    text = "@team #12 a|b <img>\n<!-- ort-audit end -->\n# [x](y)"
    findings_become(lambda one: [replace(one, member=text, found=text, evidence=text, message=text, package="@team")])
    shelf.nuget()
    scan()
    issue = github.issues[1]
    lines = issue["body"].splitlines()
    outside_code = re.sub(r"`[^`]*`|^    .*", "", "\n".join(lines[1:-1]), flags=re.MULTILINE)
    assert not re.search(r"@team|#12|(?<!\\)(<img|<!--|\[x|\|b)", outside_code)
    assert not re.search(r"@team|#12|\n", issue["title"])
    assert sum(line.startswith("<!--") for line in lines) == 2
    assert scan().did == []


def test_a_huge_fault_fits_also_beside_a_persons_long_text(scan, shelf, github, findings_become):
    def many(one):
        names = [f"{index}-{'x' * 500}" for index in range(320)]
        return [replace(one, member=name, found=name, package=name, subjects=("one", name)) for name in names]

    findings_become(many)
    shelf.nuget()
    assert scan().did == [("create", 1)]
    assert "more rows" in github.issues[1]["body"]
    assert scan().did == []
    body = github.issues[1]["body"]
    log = "y" * (BODY_CHARACTERS - len(body))
    github.change(1, body=body + log)
    findings_become(lambda one: [replace(each, message="z" * 400) for each in many(one)])
    assert scan().did == [("update", 1)]
    assert github.issues[1]["body"].endswith(log)
    assert scan().did == []
