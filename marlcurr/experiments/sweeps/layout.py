"""The sweep folder: TASK/METHOD/seed-N, with a `group.json` beside each method's seeds."""

import collections
import contextlib
import itertools
import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from marlcurr.core.errors import InputError
from marlcurr.experiments.config import TrainConfig
from marlcurr.experiments.folder import RunFolder, check_unchanged, exclusive, read_record, write_record
from marlcurr.experiments.inputs import comparable
from marlcurr.experiments.methods import known_defaults
from marlcurr.experiments.sweeps.plan import Group

FORMAT, VERSION = "sweep group", 1
GROUP_FILE = "group.json"
_KEYS = {"task": str, "name": str, "label": str, "place": int, "seeds": list, "chosen": list, "settings": dict}
_LONGEST_NAME = 60


@dataclass(frozen=True)
class Job:
    """One run of a sweep. `given` holds the settings that were chosen for it, as JSON values."""

    name: str
    given: dict[str, Any]
    config: TrainConfig

    @property
    def folder(self) -> RunFolder:
        """Where its results go."""
        return RunFolder(self.config.folder)

    def is_finished(self) -> bool:
        """Whether its folder holds all of this run. A folder that holds another run is refused."""
        folder = self.folder
        if not folder.config.exists():
            return False
        check_unchanged(f"the run in {folder.path}", folder.read_config(), self.config)
        if (reached := folder.last_step()) > self.config.steps:
            raise InputError(f"the run in {folder.path} already has {reached:,} steps, more than --steps")
        return reached == self.config.steps and folder.curve.exists()


class SweepFolder:
    """Gives each group its folder. A group that has been here before gets the same one, however the sweep has grown."""

    def __init__(self, path: Path, groups: list[Group], seeds: list[int]) -> None:
        self.path, self.jobs = path, list[Job]()
        self._records: dict[Path, dict[str, Any]] = {}
        earlier = {file.parent: read_group(file) for file in path.glob(f"*/*/{GROUP_FILE}")}
        homes, taken = _homes(groups, earlier), set(map(_folded, earlier))
        places = itertools.count(max((record["place"] + 1 for record in earlier.values()), default=0))
        for index, planned in enumerate(groups):
            folder, group = homes.get(index) or (self._new_folder(planned, taken), planned)
            place = earlier[folder]["place"] if folder in earlier else next(places)
            names = {"task": group.task, "name": group.name, "label": group.label}
            self._records[folder] = names | {
                "place": place,
                "seeds": seeds,
                "chosen": list(group.given),
                "settings": group.settings,
            }
            for seed in seeds:
                config = replace(group.config, seed=seed, out=seed_folder(folder, seed), resume=True)
                given = group.given | group.kept | {"seed": seed}
                self.jobs.append(Job(f"{group.task} {group.label} seed {seed}", given, config))

    def write(self) -> None:
        """Record the groups, so that even a run that never starts is counted."""
        for folder, record in self._records.items():
            write_record(folder / GROUP_FILE, FORMAT, VERSION, record)

    def _new_folder(self, group: Group, taken: set[str]) -> Path:
        parent, name = self.path / _folder_name(group.task), _folder_name(group.label)
        options = (parent / (name if number == 1 else f"{name}-{number}") for number in itertools.count(1))
        folder = next(option for option in options if _folded(option) not in taken)
        taken.add(_folded(folder))
        return folder


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other sweeps out of a folder."""
    with exclusive(path / ".sweep.lock", f"another sweep is running in {path}"):
        yield


def read_group(file: Path) -> dict[str, Any]:
    """What `SweepFolder.write` recorded of one group."""
    return read_record(file, FORMAT, VERSION, _KEYS)


def seed_folder(group: Path, seed: int) -> Path:
    """The run folder of one of a group's seeds."""
    return group / f"seed-{seed}"


def _folder_name(name: str) -> str:
    """One part of a path, which any system and any shell takes as it is."""
    plain = re.sub(r"[^\w.=+]+", "-", unicodedata.normalize("NFC", name))[:_LONGEST_NAME].strip("-.=+")
    return f"_{plain}" if re.fullmatch(r"(?i)((con|prn|aux|nul|com\d|lpt\d)(\..*)?)?", plain) else plain


def _folded(path: Path) -> str:
    return str(path).casefold()  # many file systems ignore case


def _homes(groups: list[Group], earlier: dict[Path, dict[str, Any]]) -> dict[int, tuple[Path, Group]]:
    """By a group's index, the earlier folder with its settings or else its label, and the group as it goes on there."""
    homes: dict[int, tuple[Path, Group]] = {}
    if not earlier:
        return homes
    free = {folder: _marks(own["settings"], own["task"], own["label"]) for folder, own in sorted(earlier.items())}
    wanted = [_marks(group.settings, group.task, group.label) for group in groups]
    for mark in ("both", "settings", "label"):
        candidates = collections.defaultdict(list)
        for folder, marks in free.items():
            candidates[marks[mark]].append(folder)
        for index, group in enumerate(groups):
            if index not in homes and (found := candidates[wanted[index][mark]]):
                del free[folder := found.pop(0)]
                begun = mark == "label" and any(folder.glob("*/config.json"))
                homes[index] = folder, _continued(group, folder, earlier[folder]) if begun else group
    return homes


def _continued(group: Group, folder: Path, record: dict[str, Any]) -> Group:
    group = group.continuing(record["settings"], record["chosen"])
    check_unchanged(f"{group.label} in {folder}", record["settings"], group.config)
    return group


def _marks(settings: dict[str, Any], task: str, label: str) -> dict[str, Any]:
    """What a group is known by. Its files' paths do not count, nor do settings that a later release adds."""
    usual = known_defaults()
    own = {name: value for name, value in comparable(settings, settings).items() if [value] != usual.get(name)}
    key = json.dumps(own, sort_keys=True)
    return {"both": (key, task, label), "settings": key, "label": (task, label)}
