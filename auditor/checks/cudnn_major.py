from auditor.checks.base import Rule, Traits
from auditor.checks.cuda_major import wrong_majors

RULE = Rule(
    id="cudnn-major",
    severity="error",
    summary="the imports mean another cuDNN major than the declared one",
    checks="The number of every imported cuDNN library. A build that loads cuDNN late, as the CUDA provider does "
    "from 1.28, shows no number and is no finding.",
    why="cuDNN 8 and 9 have different file names, so neither stands in for the other.",
    example="The CUDA 12 builds went from cuDNN 8 in 1.18.0 to cuDNN 9 in 1.18.1.",
    remedy="Build against the declared cuDNN, or announce the change and declare it.",
    run=lambda audit: wrong_majors(audit, "cudnn"),
    traits=Traits(topic="cudnn"),
)
