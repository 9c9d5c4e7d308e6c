"""The GPUs and the driver that a program will run with, where the user names them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from auditor.doctor.host.description import Host
from auditor.errors import UsageError
from auditor.policy import Policy, load_policy
from auditor.policy.gpus import find_gpu

_DRIVER = re.compile(r"[rv]?(\d{3,4}(?:\.\d{1,4}){0,3})", re.ASCII | re.IGNORECASE)


class Target:
    def __init__(self, gpus: Sequence[str] = (), driver: str | None = None, policy: Policy | None = None) -> None:
        self._policy = policy
        known = (policy or load_policy()).gpus
        self._gpus = tuple(dict.fromkeys(find_gpu(known, name) for name in gpus))
        self._driver = None
        if driver is not None:
            match = _DRIVER.fullmatch(driver.strip())
            if not match:
                raise UsageError(f"--driver: '{driver}' is not a driver version; write it like 535 or 550.54.15")
            self._driver = match[1]

    def applied_to(self, host: Host) -> Host:
        """What is not named stays as the host has it."""
        host = replace(host, policy=self._policy or host.policy)
        if not self._gpus and not self._driver:
            return host
        return replace(host, gpus=self._gpus or host.gpus, driver=self._driver or host.driver, driver_supplied=True)


def hardware_assumptions(host: Host) -> list[str]:
    """What is left open about the machine that will run a CUDA build."""
    assumed = []
    if host.driver_supplied and not host.gpus:
        assumed.append("The machine has a GPU that this build has code for. Name yours with --gpu.")
    if host.driver_supplied and not host.driver:
        assumed.append("The machine has a driver that is new enough for this build. Name yours with --driver.")
    return assumed
