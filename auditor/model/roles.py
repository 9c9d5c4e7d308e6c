"""The part that a library plays in ONNX Runtime, told by its name."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from auditor.model.library import Library


_ENDING = r"(?:\.\d+)*\.(?:dll|dylib|jnilib|so(?:\.\d+)*)"
_PROVIDER_NAME = re.compile(rf"(?:lib)?onnxruntime_providers_(\w+){_ENDING}")

CORE = "core"
PYTHON = "python"
JNI = "jni"
NODE = "node"
SHARED = "providers_shared"
ASSEMBLY = "assembly"
PROVIDER = "provider:"
CUDA_PROVIDER = PROVIDER + "cuda"
TENSORRT_PROVIDER = PROVIDER + "tensorrt"
# The Python module has the core linked in, and loads providers itself.
LOADERS = (CORE, PYTHON)
BINDINGS = (PYTHON, JNI, NODE)

_NAMES = {
    CORE: re.compile(rf"(?:lib)?onnxruntime{_ENDING}"),
    SHARED: re.compile(rf"(?:lib)?onnxruntime_providers_shared{_ENDING}"),
    PYTHON: re.compile(r"onnxruntime_pybind11_state\b.*\.(?:so|pyd)"),
    JNI: re.compile(rf"(?:lib)?onnxruntime4j_jni{_ENDING}"),
    NODE: re.compile(r"onnxruntime_binding\.node"),
    ASSEMBLY: re.compile(r"microsoft\.ml\.onnxruntime(\.[\w.]+)?\.dll"),
}


def role_of_name(name: str) -> str:
    """Empty for another maker's library."""
    name = name.rpartition("/")[2].lower()
    for role, pattern in _NAMES.items():
        if pattern.fullmatch(name):
            return role
    provider = _PROVIDER_NAME.fullmatch(name)
    if provider:
        return PROVIDER + provider[1]
    return ""


def role_of(library: Library) -> str:
    return role_of_name(library.name) or role_of_name(library.soname or "")
