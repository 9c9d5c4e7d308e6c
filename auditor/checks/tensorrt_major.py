from auditor.checks.base import Rule, Traits
from auditor.checks.cuda_major import wrong_majors

RULE = Rule(
    id="tensorrt-major",
    severity="error",
    summary="the imports mean another TensorRT major than the declared one",
    checks="The number of every imported TensorRT library. On Windows, nvinfer.dll without a number means 8.",
    why="The TensorRT provider does not load with another major, and sessions fall back to slower providers.",
    example="1.17 imports libnvinfer.so.8, and 1.18.0 imports libnvinfer.so.10.",
    remedy="Build against the declared TensorRT, or announce the change and declare it.",
    run=lambda audit: wrong_majors(audit, "tensorrt"),
    traits=Traits(topic="tensorrt"),
)
