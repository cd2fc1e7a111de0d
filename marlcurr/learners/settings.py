"""The learners' settings. This module imports no heavy library, so the command line can show them at once."""

import re
from dataclasses import dataclass, fields
from typing import Any, Self

from marlcurr.core.errors import InputError, check_choice, check_integer, check_number, check_positive

MIXERS = ("qmix", "vdn")
OPTIMIZERS = ("adam", "soap")
MAX_WIDTH = 4096
HARDWARE = ("device", "cores")
"""The settings that checkpoints do not record, so that a run may change them."""


@dataclass(frozen=True, kw_only=True)
class LearnerSettings:
    """What every learner has."""

    device: str = "cpu"
    """Where updates run: cpu, cuda, or a numbered GPU such as cuda:1. It may change when a run is resumed."""
    cores: int | None = None
    """CPU cores that share each update; by default up to 2, and 1 in a sweep. It never changes a result."""
    threads: int = 1
    """Threads for torch. More help only with images, and change the last digits of a run."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "device", str(self.device))  # so that a torch.device serves too
        if not re.fullmatch(r"cpu|cuda(:[0-9]+)?", self.device):
            raise InputError(f"device must be cpu, cuda, or a numbered GPU such as cuda:1, got {self.device!r}")
        check_integer("threads", self.threads, 1)
        if self.cores is not None:
            check_integer("cores", self.cores, 1)

    @classmethod
    def named(cls, settings: dict[str, Any]) -> Self:
        """These settings. A misspelt name is refused with the nearest right one."""
        for name in settings:
            check_choice("setting", name, [field.name for field in fields(cls)])
        return cls(**settings)


@dataclass(frozen=True, kw_only=True)
class QMIXSettings(LearnerSettings):
    """The defaults are those of fine-tuned QMIX (Hu et al., 2023). Schedules count environment steps."""

    mixer: str = "qmix"
    """How agents' values become the team's: qmix, or vdn for their sum."""
    entities: bool = False
    """Whether agents see units as sets, and value an aimed action by its target. Battles describe theirs."""
    hidden_size: int = 64
    """Width of the agent network."""
    recurrent: bool = True
    """Whether agents have a GRU, or are feed-forward."""
    mixer_size: int = 32
    """Width of the mixing layer."""
    hypernet_size: int = 64
    """Width of the networks that make the mixer's weights."""
    optimizer: str = "adam"
    """adam, or soap: Adam along the principal directions of each layer's inputs, which needs far fewer updates."""
    lr: float = 1e-3
    """Its learning rate."""
    max_grad_norm: float = 10.0
    """Limit on the norm of the gradient, agents and mixer together."""
    gamma: float = 0.99
    """Discount."""
    td_lambda: float = 0.6
    """From one-step targets at 0 to Monte Carlo returns at 1."""
    td_weight: float = 1.0
    """Weight of the TD loss. At 0 only the regulariser is left."""
    guided_share: float = 0.0
    """The share of the regulariser that is taken over a prior's steps alone. The learner then copies it sooner."""
    epsilon_start: float = 1.0
    """Each agent's chance of a random legal action at first."""
    epsilon_end: float = 0.05
    """That chance once it has fallen."""
    epsilon_steps: int = 100_000
    """Steps over which it falls."""
    buffer_size: int = 5000
    """Episodes in the replay."""
    recency: float = 1.0
    """Batches come from this latest share of all episodes so far, so that a young run soon leaves its past behind."""
    batch_size: int = 128
    """Episodes in an update. Updates start once this many are stored."""
    round_episodes: int = 8
    """Episodes collected between rounds of updates."""
    updates: int = 1
    """Updates in a round."""
    extra_updates: int = 0
    """Further updates in a round at first, falling to none. DUCE uses 3."""
    extra_update_steps: int = 100_000
    """Steps over which they fall."""
    target_episodes: int = 200
    """Episodes collected between copies to the target networks."""
    averaging: float = 0.0
    """If above 0, in place of those copies: the targets move by this share after each update, and are the policy."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("mixer", self.mixer, MIXERS)
        check_choice("optimizer", self.optimizer, OPTIMIZERS)
        for name in ("hidden_size", "mixer_size", "hypernet_size"):
            check_integer(name, getattr(self, name), 1, MAX_WIDTH)
        for name in ("lr", "max_grad_norm", "epsilon_steps", "extra_update_steps"):
            check_positive(name, getattr(self, name))
        for name in ("gamma", "td_lambda", "epsilon_start", "epsilon_end", "averaging", "recency", "guided_share"):
            check_number(name, getattr(self, name), 0, 1)
        for name in ("buffer_size", "batch_size", "round_episodes", "updates", "target_episodes"):
            check_integer(name, getattr(self, name), 1)
        check_number("td_weight", self.td_weight, 0)
        check_integer("extra_updates", self.extra_updates, 0)
        if self.batch_size > self.buffer_size:
            raise InputError(f"batch_size ({self.batch_size}) must be at most buffer_size ({self.buffer_size})")
