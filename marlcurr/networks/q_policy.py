"""The greedy policy of an agent network, and its file."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch

from marlcurr.core.archive import check_format, damaged
from marlcurr.core.errors import InputError
from marlcurr.core.files import AnyPath, atomic_file
from marlcurr.core.policy import Actor, ArrayPolicy
from marlcurr.core.spec_json import spec_from_json, spec_to_json
from marlcurr.core.team import Step
from marlcurr.networks.agent import AgentMemory, AgentNetwork
from marlcurr.networks.choice import greedy
from marlcurr.networks.vision import shrink

FORMAT, VERSION = "policy", 1
FILE_NAME = "policy.safetensors"
"""In a run folder."""


class QPolicy(ArrayPolicy):
    """Each agent takes its legal action of highest value. A learner's policy follows its training."""

    def __init__(self, network: AgentNetwork) -> None:
        super().__init__(network.spec)
        self.network = network

    def identity(self) -> str:
        return f"a network with checksum {_checksum(self.network.state_dict()):08x}"

    def save(self, path: AnyPath) -> None:
        """Write one safetensors file, which `load_policy` opens with no other knowledge."""
        tensors = self.network.state_dict()
        network = {"kind": "q", "hidden_size": int(self.network.hidden_size), "recurrent": bool(self.network.recurrent)}
        header = {"format": FORMAT, "version": VERSION, "spec": spec_to_json(self.spec), "network": network}
        header["checksum"] = _checksum(tensors)
        with atomic_file(path) as file:
            file.write(safetensors.torch.save(tensors, {"marlcurr": json.dumps(header)}))

    def _actor(self, num_envs: int) -> Actor:
        memory = AgentMemory(self.network, num_envs)

        def act(step: Step, wanted: np.ndarray) -> np.ndarray:
            return greedy(memory.values(step, shrink(step.obs, self.spec.obs_shape)), step.legal)

        return act


def load_policy(path: AnyPath) -> QPolicy:
    """Open a file written by `policy.save`, or the policy in a run folder. Loading runs no code."""
    path = Path(path).expanduser()
    if path.is_dir():
        path /= FILE_NAME
    if not path.is_file():
        raise InputError(f"there is no policy file {path}")
    try:
        with safetensors.safe_open(path, "pt") as file:
            if "marlcurr" not in (file.metadata() or {}):
                raise ValueError("it holds tensors, but no description of a network")
            header = json.loads(file.metadata()["marlcurr"])
            check_format(path, header, FORMAT, VERSION)
            names = file.keys()
            return QPolicy(_network(header, {name: file.get_tensor(name).clone() for name in names}))
    except InputError:
        raise
    except (safetensors.SafetensorError, ArithmeticError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise damaged(path, FORMAT, error) from error


def _network(header: dict[str, Any], tensors: dict[str, torch.Tensor]) -> AgentNetwork:
    if _checksum(tensors) != header["checksum"]:
        raise ValueError("its weights do not match their checksum")
    sizes = header["network"]["hidden_size"], header["network"]["recurrent"]
    with torch.device("meta"):  # allocates nothing and draws no random numbers, whatever the header claims
        network = AgentNetwork(spec_from_json(header["spec"]), *sizes)
    network.load_state_dict(tensors, assign=True)
    return network


def _checksum(tensors: dict[str, torch.Tensor]) -> int:
    return zlib.crc32(b"".join(tensors[name].numpy().tobytes() for name in sorted(tensors)))
