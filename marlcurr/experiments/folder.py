"""The run folder. Reading one imports no torch."""

import contextlib
import csv
import importlib.metadata
import json
import platform
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from marlcurr import __version__
from marlcurr.core.errors import InputError, check_same
from marlcurr.core.files import DRAFTS, POLICY_FILE, atomic_file, check_format, damaged
from marlcurr.experiments.config import TrainConfig, as_json
from marlcurr.experiments.inputs import CHECKSUM, checksums, comparable
from marlcurr.experiments.methods import completed
from marlcurr.learners.settings import HARDWARE

FORMAT, VERSION = "run", 1
MAY_CHANGE = ("steps", "workers", "checkpoint_seconds", "tensorboard", "wandb", *HARDWARE)
"""The settings that a resumed run may change."""
_KEYS = {"env": str, "method": str, "steps": int, "seed": int}
_LIBRARIES = ("torch", "numpy", "numba", "gymnasium", "pettingzoo")


class RunFolder:
    """The files of one run. The curve is written last, so only a run that has ended has one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.config, self.metrics, self.curve = path / "config.json", path / "metrics.csv", path / "curve.png"
        self.policy, self.checkpoint = path / POLICY_FILE, path / "checkpoint.zip"
        self.first_policy, self.log, self.error = path / "first.safetensors", path / "log.txt", path / "error.txt"

    def check_free(self) -> None:
        """Refuse to start a new run here if any of a run's files exists."""
        files = self.config, self.metrics, self.curve, self.policy, self.checkpoint, self.first_policy
        if any(file.exists() for file in files):
            raise InputError(f"{self.path} already holds a run; continue it with --resume, or choose another --out")

    def check(self, config: TrainConfig) -> dict[str, Any] | None:
        """Refuse a config that may not run here. Returns the saved record if it continues a run."""
        if not (config.resume and self.config.exists()):
            if config.resume and self.checkpoint.exists():
                raise InputError(f"{self.config} is missing, so the run cannot be checked and resumed")
            self.check_free()
            return None
        saved = self.read_config()
        if not self.checkpoint.exists() and (self.policy.exists() or self.metrics.exists()):
            raise InputError(f"{self.checkpoint} is missing, so the run cannot be resumed; it has been left as it is")
        check_unchanged(f"the run in {self.path}", saved, config)
        return saved

    @contextlib.contextmanager
    def locked(self, seconds: float = 0) -> Iterator[None]:
        """Keep other processes out of the folder, and clear what a killed one left half-written."""
        with exclusive(self.path / ".lock", f"another process is training in {self.path}", seconds):
            for draft in self.path.glob(DRAFTS):
                draft.unlink()
            yield

    def write_config(self, config: TrainConfig, prior_score: dict[str, Any] | None) -> None:
        """Record every setting, the libraries' versions, and how the prior does alone."""
        versions = {"marlcurr": __version__, "python": platform.python_version()}
        versions |= {name: importlib.metadata.version(name) for name in _LIBRARIES}
        saved = self.read_config() if self.config.exists() else {}  # a dataset may be gone once it has been learned
        record = {name: value for name, value in saved.items() if name.endswith(CHECKSUM)}
        record = config.flat() | record | identity(config)
        write_record(self.config, FORMAT, VERSION, record | {"prior_score": prior_score, "versions": versions})

    def read_config(self) -> dict[str, Any]:
        """What `write_config` recorded."""
        return read_record(self.config, FORMAT, VERSION, _KEYS)

    def write_error(self, message: str) -> None:
        """Note why the run failed."""
        with atomic_file(self.error) as file:
            file.write(f"{message}\n".encode(errors="replace"))

    def read_metrics(self) -> dict[str, np.ndarray]:
        """Each column of the metrics so far, with NaN for an empty cell."""
        if not self.metrics.exists():
            return {}
        try:
            with self.metrics.open(encoding="utf-8-sig", newline="") as file:
                names, *rows = (row for row in csv.reader(file) if row)
            if rows and len(rows[-1]) < len(names):  # it is being written
                rows.pop()
            cells = np.array([[float(cell or "nan") for cell in row] for row in rows]).reshape(len(rows), len(names))
            if "step" not in names:
                raise ValueError("it has no column named step")
        except (ValueError, csv.Error) as error:
            raise damaged(self.metrics, "table of metrics", error) from error
        return dict(zip(names, cells.T, strict=True)) if rows else {}

    def last_row(self) -> dict[str, float]:
        """The latest row of metrics, without its empty cells."""
        return {name: column[-1] for name, column in self.read_metrics().items() if not np.isnan(column[-1])}

    def last_step(self) -> int:
        """The step of the latest evaluation, or -1."""
        return int(self.last_row().get("step", -1))


def identity(config: TrainConfig) -> dict[str, Any]:
    """The settings that may not change in a run, and the checksums of its files."""
    settings = {name: value for name, value in config.flat().items() if name not in MAY_CHANGE}
    return settings | checksums(as_json(config.values() | {"env": config.env, "out": None}))


def check_unchanged(what: str, saved: Mapping[str, Any], config: TrainConfig) -> None:
    """Refuse a config whose `identity` is not the `saved` one."""
    given, before = comparable(identity(config), saved), completed(config.family, saved)
    check_same(what, {name: before.get(name) for name in given}, given)


@contextlib.contextmanager
def exclusive(lock: Path, refusal: str, seconds: float = 0) -> Iterator[None]:
    """Hold a lock file, which the system frees if this process dies. After waiting that long for it, refuse."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(lock).acquire(timeout=seconds)
    except filelock.Timeout:
        raise InputError(refusal) from None
    with held:
        yield


def write_record(path: Path, kind: str, version: int, record: dict[str, Any]) -> None:
    """Write a JSON file that names its format."""
    with atomic_file(path) as file:
        file.write(json.dumps({"format": kind, "version": version} | record, indent=2).encode() + b"\n")


def read_record(path: Path, kind: str, version: int, keys: Mapping[str, type]) -> dict[str, Any]:
    """What `write_record` wrote, if it has these keys with these types."""
    try:
        record = json.loads(path.read_bytes())
        check_format(path, record, kind, version)
        if wrong := [key for key, wanted in keys.items() if not isinstance(record.get(key), wanted)]:
            raise ValueError(f"its {wrong[0]} is {record.get(wrong[0])!r}")
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, kind, error) from error
    return record
