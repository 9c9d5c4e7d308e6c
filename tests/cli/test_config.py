import pytest

from fixtures.builds import ort_archive, ort_wheel
from fixtures.libraries import elf

WAIVER = '[[waivers]]\nrule = "cuda-major"\npackage = "onnxruntime-gpu"\nreason = "known"\n'


@pytest.fixture
def gate(cli, tmp_path):
    """Checks a faulty wheel under a configuration."""
    wheel = ort_wheel(tmp_path / "dist", "1.18.0", cuda=12)

    def run(text, *arguments, name="ort-audit.toml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return cli("check", wheel, "--against=none", *arguments)

    return run


@pytest.mark.parametrize(
    "text",
    [
        WAIVER,
        "\ufeff" + WAIVER.replace("\n", "\r\n"),
        WAIVER.replace('"', "'"),
        WAIVER.replace("cuda-major", "CUDA-Major").replace("onnxruntime-gpu", "OnnxRuntime_GPU"),
        WAIVER + 'version = "v1.18.0"\nplatform = "linux"\nmember = "*_cuda.so"\nexpires = 2999-01-01\n',
        WAIVER + 'version = "1.18.*"\nexpires = "2999-01-01"\n',
    ],
)
def test_a_waived_finding_passes_and_stays_visible(gate, text):
    result = gate(text)
    assert result.code == 0 and "error[cuda-major]" in result.out and "waived: known" in result.out


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[tool.ort-audit]\n" + WAIVER, "tool.ort-audit.waivers"), ("[tool.ort-audti]", "did you mean 'ort-audit'")],
)
def test_a_near_miss_in_pyproject_is_not_ignored(gate, text, cause):
    result = gate(text, name="pyproject.toml")
    assert result.code == 2 and cause in result.err


@pytest.mark.parametrize(("text", "remark"), [(WAIVER, ""), ("", " is empty, so it requires nothing")])
def test_a_shadowed_pyproject_is_named(gate, text, remark):
    gate("[tool.ort-audit]\n[tool.pip-audit]", name="pyproject.toml")
    assert f"configuration: ort-audit.toml{remark}; [tool.ort-audit] in pyproject.toml is not read" in gate(text).err


def test_pyproject(gate):
    assert gate("[project]\nname = 'a'\n", name="pyproject.toml").code == 1
    assert gate(WAIVER.replace("[[", "[[tool.ort-audit."), name="pyproject.toml").code == 0


@pytest.mark.parametrize(
    ("extra", "notice"), [("expires = 2020-01-01", "expired on 2020-01-01"), ('platform = "win"', "unused")]
)
def test_an_expired_or_unused_waiver_is_reported(gate, extra, notice):
    result = gate(WAIVER + extra)
    assert result.code == 1 and notice in result.out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (WAIVER.replace("waivers", "waiver"), "did you mean 'waivers'"),
        (WAIVER.replace("reason", "raeson"), "waivers #1: unknown key 'raeson'; did you mean 'reason'"),
        (WAIVER.replace("known", " "), "needs a reason"),
        (WAIVER.replace('package = "onnxruntime-gpu"', ""), "needs a scope"),
        (WAIVER.replace("cuda-major", "cuda-mayor"), "did you mean 'cuda-major'"),
        (WAIVER.replace("[[waivers]]", "[waivers]"), "[[double]]"),
        (WAIVER.replace('"', "\u201d"), "not valid TOML"),
        (WAIVER.encode("utf-16"), "not UTF-8"),
        ("[channels.pypi]\nuri = 'x'", "channels.pypi: unknown key 'uri'; did you mean 'url'"),
        ("[channels.pipy]\nurl = 'x'", "did you mean 'pypi'"),
        ("[severities]\nunsinged = 'error'", "did you mean 'unsigned'"),
        ("[[declarations]]\ncuda = 'twelve'", "not a CUDA version"),
        ("[[declarations]]\ncuda = 12\nchannels = ['nugget']", "did you mean 'nuget'"),
        ("[require]\ngpus = ['h1000']", "unknown GPU 'h1000'"),
    ],
)
def test_a_wrong_configuration_names_its_cause(gate, text, cause):
    result = gate(text)
    assert (result.code, result.err.count("\n")) == (2, 1) and cause in result.err and "ort-audit.toml" in result.err


def test_severities_and_own_declarations(gate):
    assert gate("[severities]\ncuda-major = 'Warning'").code == 0
    assert gate("[severities]\ncuda-major = 'warning'", "--fail-on", "warning").code == 1
    assert gate("[[declarations]]\nsince = 1.18\ncuda = 12").code == 0
    assert gate("[[declarations]]\nsince = 1.20\ncuda = 12").code == 1


def test_a_forks_own_channel_with_a_folder_beside_the_file(cli, tmp_path):
    ort_wheel(tmp_path / "project/wheels", "2.0.0", name="fork-gpu", cuda=12)
    text = "[channels.fork]\nprotocol = 'pypi'\nurl = 'wheels'\npackages = ['fork-gpu']\n"
    (tmp_path / "project/a.toml").write_text(
        text + "[[declarations]]\nchannels = ['fork']\ncuda = 13\nsource = 'our notes'"
    )
    result = cli("2.0.0", "--channel", "fork", "--config", "project/a.toml")
    assert result.code == 1 and "our notes" in result.out


def test_a_baseline_excuses_old_faults_in_a_new_version_and_nothing_else(cli, tmp_path):
    def release(version, need):
        return ort_archive(tmp_path, version, changes={f"lib/liba.so.{version}": elf("a", symbols={need: ["f"]})})

    assert cli("check", release("1.21.0", "GLIBC_2.32"), "--output", "json=old.json").code == 1
    same = cli("check", release("1.22.0", "GLIBC_2.32"), "--baseline", "old.json")
    assert same.code == 0 and "in the baseline" in same.out
    assert cli("check", release("1.22.0", "GLIBC_2.34"), "--baseline", "old.json").code == 1


@pytest.mark.parametrize(("content", "cause"), [("{", "not valid JSON"), ("{}", "verdict"), ('{"schema": 2}', "newer")])
def test_a_baseline_that_is_no_report(gate, tmp_path, content, cause):
    (tmp_path / "old.json").write_text(content)
    result = gate("", "--baseline", "old.json")
    assert result.code == 2 and cause in result.err
