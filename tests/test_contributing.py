"""The topic and the rule that CONTRIBUTING.md works through do what it says."""

import re
from pathlib import Path

import pytest

from auditor.compare.kinds import SetOf
from auditor.pipeline import judge
from auditor.policy import load_policy
from fixtures.builds import ort_wheel
from tests.support.judging import checked

GUIDE = (Path(__file__).parents[1] / "CONTRIBUTING.md").read_text(encoding="utf-8")
TOPIC_ROW, RULE_MODULE, TEST_MODULE = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)


def test_the_worked_topic(tmp_path):
    topic = eval(TOPIC_ROW, {"SetOf": SetOf})
    [artifact] = checked(ort_wheel(tmp_path, "1.40.0", changes={"onnxruntime/a.onnx": b""})).artifacts
    assert topic.measure(artifact, "linux-x64", load_policy()) == ["onnxruntime/a.onnx"]


@pytest.mark.parametrize("name", re.findall(r"def (test_\w+)", TEST_MODULE))
def test_the_worked_rule(tmp_path, monkeypatch, name):
    module = {}
    exec(RULE_MODULE + TEST_MODULE, module)
    monkeypatch.setattr(judge, "RULES", (module["RULE"],))
    monkeypatch.setitem(judge._RULE_ORDER, "missing-soname", 0)
    module[name](tmp_path)
