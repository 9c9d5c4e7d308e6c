from datetime import date
from pathlib import Path

import pytest

from auditor import load_report
from auditor.policy import load_policy
from auditor.settings.waivers import Waiver, apply_waivers, waiver_notices


@pytest.mark.parametrize(("day", "holds"), [(29, True), (30, True), (31, False)])
def test_a_waiver_holds_on_its_last_day_and_no_longer(day, holds):
    mix_up = load_report(Path(__file__).with_name("stored") / "8662f84/report.json").findings[0]
    waiver = Waiver(rule="cuda-major", channel="nuget", reason="announced", expires=date(2027, 7, 30))
    given = [mix_up], [waiver], {}, date(2027, 7, day), load_policy()
    [finding], notices = apply_waivers(*given), waiver_notices(*given)
    assert (finding.waived, bool(notices)) == (holds, not holds)
