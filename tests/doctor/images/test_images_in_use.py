"""Images and programs as the usual tools leave them."""

import json

import pytest

from fixtures.images import Image, docker_files, under
from fixtures.libraries import managed
from fixtures.natives import natives
from fixtures.packages import Link
from tests.doctor.conftest import Machine

POETRY = "root/.cache/pypoetry/virtualenvs/app-py3.11"


@pytest.fixture
def with_poetry(images, tmp_path):
    """A sound CPU copy, and in Poetry's cache a GPU one that lacks CUDA."""
    root = tmp_path / "layer"
    machine = Machine(root, "linux-x64", "/root")
    machine.pip_install("/usr/local/lib/python3.11/site-packages", "onnxruntime", "1.22.0")
    machine.pip_install(f"/{POETRY}/lib/python3.11/site-packages", "onnxruntime-gpu", "1.22.0", 12)
    files = {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}
    files |= {"usr/local/bin/python3.11": b"", "usr/local/bin/python3": Link("python3.11")}
    files |= under(POETRY, {"pyvenv.cfg": "home = /usr/local/bin\n", "bin/python": Link("/usr/local/bin/python3.11")})
    return lambda *variables: images.doctor(Image([images.base, files], {"Env": list(variables)}))


@pytest.mark.parametrize("variable", [f"PATH=/{POETRY}/bin:/usr/local/bin", f"VIRTUAL_ENV=/{POETRY}"])
def test_an_environment_in_a_cache_is_judged_when_the_image_uses_it(with_poetry, variable):
    seen = with_poetry(variable)
    assert (seen.code, sorted(each.package for each in seen.diagnosis.artifacts)) == (
        1,
        ["onnxruntime", "onnxruntime-gpu"],
    )


def test_and_not_otherwise(with_poetry):
    assert with_poetry().code == 0


def test_an_index_with_no_manifests_leaves_it_to_dockers_own(images):
    index = json.dumps({"schemaVersion": 2, "manifests": None})
    assert images.doctor({**docker_files(images.complete()), "index.json": index}).code == 0


def test_a_published_dotnet_program_has_one_package_and_not_two(images):
    name = "Microsoft.ML.OnnxRuntime/1.22.0"
    dependencies = json.dumps({"libraries": {name: {"type": "package", "path": name.lower()}}}, indent=2)
    assembly = managed("Microsoft.ML.OnnxRuntime.dll", pinvokes=["onnxruntime"], version="1.22.0")
    app = {**natives("linux-x64", "1.22.0"), "Microsoft.ML.OnnxRuntime.dll": assembly, "App.deps.json": dependencies}
    assert images.doctor(Image([images.base, under("app", app)])).diagnosis.findings == ()
