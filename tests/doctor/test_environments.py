"""Whether Python starts, and which onnxruntime it then imports. All libraries here are stand-ins."""

import shutil

import pytest

from auditor.doctor import Root, diagnose_image
from fixtures.libraries import elf
from fixtures.natives import Build
from tests.doctor.conftest import SYSTEM, Seen

PROJECT = "/home/ada/app"
ENV = f"{PROJECT}/.venv"
SITE = f"{ENV}/lib/python3.11/site-packages"
MODULE = "onnxruntime_pybind11_state.cpython-{}-x86_64-linux-gnu.so"


def link(machine, path, target):
    file = machine.host.path(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    file.symlink_to("../" * (path.count("/") - 1) + target.lstrip("/"))


def install(machine, site, tag="311", name="onnxruntime", cuda=None):
    module = Build("linux-x64", "1.22.0", cuda).library(MODULE.format(tag))
    machine.pip_install(site, name, "1.22.0", cuda, more={MODULE.format(tag): module, "_pybind_state.py": b""})
    machine.remove(f"{site}/onnxruntime/capi/onnxruntime_pybind11_state.so")


def as_image(machine, path=None, **variables):
    return Seen(diagnose_image(Root(machine.host.root, variables=variables), path))


@pytest.fixture
def system(linux):
    linux.put("/usr/bin", {"python3.11": elf(None), "python3.12": elf(None)})
    link(linux, "/usr/bin/python3", "/usr/bin/python3.11")
    return linux


@pytest.fixture
def env(system):
    system.put(ENV, {"pyvenv.cfg": "version = 3.11.2"})
    link(system, f"{ENV}/bin/python", "/usr/bin/python3")
    install(system, SITE)
    system.change(current_folder=PROJECT)
    return system


def test_an_environment_whose_python_is_gone(env):
    assert env.doctor().code == as_image(env).code == 0
    link(env, f"{ENV}/bin/python", "/usr/local/bin/python3")
    assert env.doctor().rules() == as_image(env).rules() == ["python-missing"]
    assert f"python3 -m venv --clear {ENV}" in env.doctor().text("python-missing")
    assert "same base image" in as_image(env).text("python-missing")
    assert "its own Python" not in str(as_image(env).diagnosis.notices)


@pytest.mark.parametrize("path", [None, ENV])
def test_another_python_may_take_its_packages_through_pythonpath(env, path):
    link(env, f"{ENV}/bin/python", "/usr/local/bin/python3")
    assert not as_image(env, path, PYTHONPATH=SITE).diagnosis.findings


def test_an_environment_whose_python_is_gone_on_windows(windows):
    windows.put("C:/env", {"pyvenv.cfg": "home = C:\\Python311", "Scripts/python.exe": b""})
    windows.pip_install("C:/env/Lib/site-packages", "onnxruntime", "1.22.0")
    assert windows.doctor("C:/env").rules() == ["python-missing"]
    windows.put("C:/Python311", {"python.exe": b""})
    assert windows.doctor("C:/env").code == 0


def test_an_environment_whose_python_was_updated_is_made_again(env):
    link(env, "/usr/bin/python3", "/usr/bin/python3.12")
    text = env.doctor().text("python-mismatch")
    assert f"/usr/bin/python3.12 -m venv --clear {ENV}" in text and "pip" not in text


def test_an_environment_without_pip(env):
    shutil.rmtree(env.host.path(f"{SITE}/pip"))
    shutil.rmtree(env.host.path(f"{SITE}/numpy"))
    text = as_image(env).text("numpy")
    assert f"RUN pip --python {ENV}/bin/python install numpy" in text and "has no pip" in text


def test_packages_where_the_images_python_does_not_look(system):
    install(system, "/app/deps")
    seen = as_image(system)
    assert seen.code == 0 and "ENV PYTHONPATH=/app/deps" in seen.text("not-searched")
    assert not as_image(system, PYTHONPATH="/app/deps").diagnosis.findings


def test_packages_in_the_images_current_folder(system):
    install(system, "/")
    assert not as_image(system).diagnosis.findings


def test_only_debians_python_passes_over_local_site_packages(system):
    install(system, "/usr/local/lib/python3.11/site-packages")
    assert not as_image(system).diagnosis.findings
    system.put("/etc", {"debian_version": "12.5"})
    assert as_image(system).rules("warning") == ["not-searched"]


def test_the_copy_on_pythonpath_is_the_one_that_is_judged(env):
    env.set(PYTHONPATH="/old")
    assert not env.doctor().diagnosis.findings
    install(env, "/old", "310")
    seen = env.doctor()
    assert (seen.rules(), seen.rules("warning")) == (["python-mismatch"], ["shadowed"])
    assert "Take /old off PYTHONPATH" in seen.text("python-mismatch")
    env.set(PYTHONPATH=f"{SITE}:/old")
    assert not env.doctor().diagnosis.findings


def test_a_cpu_copy_on_pythonpath_hides_cuda(env):
    install(env, SITE, name="onnxruntime-gpu", cuda=12)
    install(env, "/old")
    env.set(PYTHONPATH="/old")
    assert env.doctor().rules() == ["shadowed"]
    assert env.doctor(providers=["cpu"]).code == 0
    assert "shadowed" in as_image(env, PYTHONPATH="/old").rules()


def test_pythonpath_says_nothing_of_a_folder_that_is_no_environment(env):
    env.set(PYTHONPATH=SITE)
    assert env.doctor("/usr/lib").code == 3


@pytest.mark.parametrize("name", ["onnxruntime.py", "onnxruntime/__init__.py"])
def test_a_file_of_the_users_with_the_packages_name(env, name):
    env.put(PROJECT, {name: ""})
    assert (env.doctor().code, env.doctor().rules("warning")) == (0, ["shadowed"])
    env.set(PYTHONPATH=PROJECT)
    assert env.doctor().rules() == ["shadowed"]


def test_a_python_file_that_the_import_runs_is_gone(env):
    env.remove(f"{SITE}/onnxruntime/capi/_pybind_state.py")
    assert "lacks _pybind_state.py" in env.doctor().text("damaged")
    env.put(f"{SITE}/onnxruntime/capi", {"_pybind_state.pyc": b""})
    assert env.doctor().code == 0


def test_the_images_python_lacks_a_library_of_its_own(env):
    env.put("/usr/bin", {"python3.11": elf(None, needed=["libz.so.1"])})
    assert "python3.11 imports libz.so.1" in as_image(env).text("library-missing")
    env.put(SYSTEM, {"libz.so.1": elf("libz.so.1")})
    assert as_image(env).code == 0
