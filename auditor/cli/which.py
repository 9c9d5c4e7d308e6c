from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from auditor.cli.arguments import split
from auditor.cli.output import Output
from auditor.records import record

if TYPE_CHECKING:
    from auditor.choose import Demands

_WHY_THE_CPU = (
    "These are CPU builds: nvidia-smi shows no driver, and neither the loader nor the active Python environment has "
    "CUDA or cuDNN. Give --cuda or --gpu for GPU builds."
)


@record
class Asking:
    cuda: Annotated[list[str] | None, Option(metavar="VERSION", help="The CUDA that you have: 12, 12.4.")] = None
    cudnn: Annotated[list[str] | None, Option(metavar="VERSION", help="The cuDNN that you have.")] = None
    torch: Annotated[str | None, Option(metavar="VERSION", help="The PyTorch beside it: 2.8, 2.8.0+cu126.")] = None
    gpu: Annotated[list[str] | None, Option(metavar="NAME", help='A GPU to run on: h100, "RTX 4090", sm_90.')] = None
    driver: Annotated[str | None, Option(metavar="VERSION", help="NVIDIA's driver, as nvidia-smi shows it.")] = None
    channel: Annotated[list[str] | None, Option(metavar="NAME", help="Only this channel, without its side feeds.")] = (
        None
    )
    platform: Annotated[list[str] | None, Option(metavar="NAME", help="linux-x64, win_amd64, osx, arm64.")] = None
    python: Annotated[str | None, Option(metavar="X.Y", help="Only wheels for this Python.")] = None
    glibc: Annotated[str | None, Option(metavar="X.Y", help="The glibc that you have.")] = None
    cpu: Annotated[bool, Option("--cpu", help="Only packages that need no GPU.")] = False
    this_machine: Annotated[bool, Option("--this-machine", help="Fill in the other flags from this machine.")] = False

    def demands(self) -> "Demands":
        from auditor.choose import Demands

        given = Demands(
            cuda=tuple(split(self.cuda)),
            cudnn=tuple(split(self.cudnn)),
            gpu=tuple(split(self.gpu)),
            driver=self.driver,
            channel=tuple(split(self.channel)),
            platform=tuple(split(self.platform)),
            python=self.python,
            glibc=self.glibc,
            cpu=self.cpu,
            torch=self.torch,
        )
        return _with_this_machine(given) if self.this_machine else given


def _with_this_machine(given: "Demands") -> "Demands":
    from auditor.doctor import host

    machine = host.this_machine()
    channel = given.channel
    if not (channel or given.python or given.torch):
        # The machine's Python, which nobody asked for, would otherwise leave only wheels.
        channel = "all"
    demands = replace(
        given,
        channel=channel,
        platform=given.platform or machine.platform,
        python=given.python or machine.python,
        glibc=given.glibc or machine.glibc,
    )
    if given.cpu:
        return demands
    demands = replace(demands, driver=given.driver or machine.driver, gpu=given.gpu or machine.gpus)
    if given.torch:
        # PyTorch brings its own CUDA and cuDNN, whatever the machine has.
        return demands
    demands = replace(
        demands, cuda=given.cuda or machine.releases("cuda"), cudnn=given.cudnn or machine.releases("cudnn")
    )
    return replace(demands, cpu=not (demands.cuda or demands.cudnn or demands.driver or demands.gpu))


def command(
    *,
    asking: Asking,
    catalogue: Annotated[Path | None, Option(metavar="FILE", help="Use this catalogue, not the packed one.")] = None,
    output: Output,
) -> None:
    """Name the newest builds that fit a system, and how to install them. Works offline.

    Exits with 1 when none fits, and says which demand rules them out.

    Formats: text, json.
    """
    from auditor.choose import choose
    from auditor.choose.text import document_of
    from auditor.storage.catalogue import load_catalogue
    from auditor.storage.documents import to_json

    output.validate(("text", "json"))
    answer = choose(asking.demands(), load_catalogue(catalogue))
    if answer.demands.cpu and not asking.cpu:
        answer = replace(answer, notes=(*answer.notes, _WHY_THE_CPU))
    output.write(partial(document_of, answer), {"json": partial(to_json, answer)})
    raise Exit(0 if answer.offers else 1)
