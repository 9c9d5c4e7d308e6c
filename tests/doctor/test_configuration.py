"""What a configuration adds to rules/ reaches doctor. All libraries here are stand-ins."""

import tomllib

import pytest

from auditor.policy.validation import validated
from auditor.settings.config import Config
from fixtures.libraries import elf, pe
from fixtures.natives import natives

ENV = "/home/ada/app/.venv"
SITE = f"{ENV}/lib/python3.11/site-packages"
SYSTEM = "/usr/lib/x86_64-linux-gnu"
CAUSES = 'causes = [{ id = "damaged", text = "Mend it." }]'


def configure(machine, text):
    machine.change(policy=validated(Config, tomllib.loads(text), "").policy())


@pytest.fixture
def explained(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path))

    def run(configuration, error="it broke"):
        file = tmp_path / "own.toml"
        file.write_text(configuration)
        return cli("doctor", "--config", str(file), "--error", error)

    return run


@pytest.mark.parametrize("table", ["specific", "general"])
def test_a_symptom(explained, table):
    symptom = f"""[[symptoms.{table}]]
        when = ['no licence for (?P<name>\\w+)']
        message = "{{name}} is locked."
        causes = [{{ id = "licence", text = "Renew it:", paste = ["renew {{name}} ${{{{USER}}}}"] }}]"""
    assert explained("", "No licence for Acme").code == 3
    result = explained(symptom, "No licence for Acme")
    assert result.code == 1 and "Acme is locked." in result.out and "renew Acme ${USER}" in result.out


def test_a_missing_library_is_not_hidden_by_the_row_for_any_name(explained):
    row = f'[[symptoms.missing]]\nnames = "libacme.*"\nmessage = "Acme belongs on {{variable}}."\n{CAUSES}'
    assert "Acme belongs on LD_LIBRARY_PATH." in explained(row, "libacme.so.1").out
    assert "Install the package that holds it" in explained(row, "libother.so.1").out


def test_a_pasted_error_is_explained_with_the_other_sections(explained):
    assert "preload_dlls" not in explained("", "libcublas.so.11").out
    assert "preload_dlls" in explained("loading.preload.oldest_majors.cuda = 11", "libcublas.so.11").out


def specific(when="['a']", message="m", rest=CAUSES):
    return f"[[symptoms.specific]]\nwhen = {when}\nmessage = '{message}'\n{rest}"


def missing(rest, message="m"):
    return f"[[symptoms.missing]]\nmessage = '{message}'\n{CAUSES}\n{rest}"


def manager(commands):
    return f"[[remedies.package_managers]]\nprogram = '/bin/pkg'\npackages.'libacme.so' = 'acme'\ncommands = {commands}"


MISTAKES = [
    (specific("['a(']"), "'a(' is not a regular expression"),
    (specific('["a\\n("]'), "is not a regular expression"),
    (specific("['a +?']"), "is not a regular expression"),
    (specific("['a{99999999999999999999}']"), "repeats too often"),
    (specific(f"['{'(' * 2000}{')' * 2000}']"), "nested too deeply"),
    (specific("['No licence']"), "must be in lower case"),
    (specific("[]"), "when: needs at least one"),
    (specific("'a'"), "when: must be a list"),
    (specific(rest=f"{CAUSES}\nalso = ['[']"), "'[' is not a regular expression"),
    (specific(rest=f"{CAUSES}\nunless = ['*']"), "'*' is not a regular expression"),
    (specific(message="{name}"), "unknown field 'name'"),
    (specific(message="{}"), "unknown field ''"),
    (specific(message="a { b"), "lone brace"),
    (specific("['(?P<name>a)']", "{nmae}"), "did you mean 'name'"),
    (specific("['(?P<name>a)']", "{name.real}"), "unknown field 'name.real'"),
    (specific("['(?P<name>a)']", "{name:d}"), "only a name"),
    (specific("['(?P<name>a)', 'b']", "{name}"), "each pattern"),
    (specific(rest="causes = [{ id = 'a', text = '{who}' }]"), "unknown field 'who'"),
    (specific(rest="causes = [{ id = 'a', text = 'b', paste = ['${HOME}'] }]"), "unknown field 'HOME'"),
    (specific(rest=""), "causes: is required"),
    (specific(rest="causes = []"), "causes: needs at least one"),
    (specific(rest="causes = [{ id = 'a' }]"), "text: is required"),
    (specific(rest="causes = [{ id = '', text = 'b' }]"), "needs an id"),
    (missing(""), "either kind or names"),
    (missing("kind = 'cudn'"), "did you mean 'cudnn'"),
    (missing("names = '*.so'"), "is not a regular expression"),
    (missing("names = 'a'", "{name}"), "unknown field 'name'"),
    (manager("[]"), "commands: needs at least one"),
    (manager("['add {pakage}']"), "did you mean 'package'"),
]


@pytest.mark.parametrize(("configuration", "words"), MISTAKES, ids=[words for _, words in MISTAKES])
def test_a_mistake_is_one_line_as_the_configuration_is_loaded(explained, configuration, words):
    result = explained(configuration)
    [line] = result.err.splitlines()
    assert result.code == 2 and "own.toml" in line and words in line


def test_a_package_manager(linux):
    linux.put("/app", {"libonnxruntime.so": elf("libonnxruntime.so", needed=["libacme.so"])})
    linux.put("/bin", {"pkg": ""})
    assert "pkg add" not in linux.doctor("/app").text("library-missing")
    configure(linux, manager("['pkg add {package}']"))
    assert "pkg add acme" in linux.doctor("/app").text("library-missing")


def test_what_comes_with_the_driver(linux):
    linux.put("/app", {"libonnxruntime.so": elf("libonnxruntime.so", needed=["libacme.so"])})
    linux.change(driver_supplied=True)
    assert linux.doctor("/app").rules() == ["library-missing"]
    configure(linux, "loading.driver.supplied = ['libacme.*']")
    assert linux.doctor("/app").rules() == []


def test_the_name_of_the_drivers_library(linux):
    linux.put("/app", natives("linux-x64", "1.22.0", 12))
    linux.put(SYSTEM, linux.cuda(12))
    linux.put("/cuda/stubs", {"libcuda.so.2": elf(None)})
    linux.set(LD_LIBRARY_PATH="/cuda/stubs")
    assert linux.doctor("/app").rules() == []
    configure(linux, "loading.driver.library = 'libcuda.so.2'")
    assert "takes libcuda.so.2 from /cuda/stubs" in linux.doctor("/app").text("driver")


@pytest.fixture
def wrong_cuda(linux):
    linux.put(ENV, {"pyvenv.cfg": "version = 3.11.2", "bin/python": elf(None)})
    linux.pip_install(SITE, "onnxruntime-gpu", "1.18.0", 11)
    linux.put(SYSTEM, linux.cuda(12))
    return linux


def test_another_build_is_still_offered_beside_a_channel_of_ones_own(wrong_cuda):
    plain = wrong_cuda.doctor(ENV).text("cuda-major")
    configure(wrong_cuda, "channels.own = { protocol = 'pypi', url = 'http://127.0.0.1:9/simple' }")
    assert "install onnxruntime-gpu==" in plain and wrong_cuda.doctor(ENV).text("cuda-major") == plain


@pytest.mark.parametrize("channel", ["pypi", "nuget"])
def test_a_remedy_shows_no_secret_of_a_configured_address(wrong_cuda, channel):
    wrong_cuda.put("/app", natives("linux-x64", "1.18.0", 11) | {"Microsoft.ML.OnnxRuntime.dll": pe("any.dll")})
    configure(wrong_cuda, f"channels.{channel} = {{ default = false, url = 'http://ada:secret@127.0.0.1:9/a?secret' }}")
    text = wrong_cuda.doctor(ENV if channel == "pypi" else "/app").text("cuda-major")
    assert "http://127.0.0.1:9/a" in text and "secret" not in text
