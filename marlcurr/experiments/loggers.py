"""Callbacks that write a learner's metrics to disk."""

import csv
import io
from pathlib import Path
from typing import Any

from marlcurr.core.errors import InputError, missing_extra
from marlcurr.core.files import AnyPath, atomic_file
from marlcurr.learners.hooks import Callback


class CSVLogger(Callback):
    """Keeps a CSV file equal to `learner.metrics`. On resuming, rows later than the checkpoint go.

    A new learner refuses a file that exists.
    """

    def __init__(self, path: AnyPath) -> None:
        self.path = Path(path).expanduser()
        self._columns: list[str] = []

    def on_start(self, learner: Any) -> None:
        if learner.metrics:
            self._rewrite(learner.metrics)
        elif self.path.exists() and self.path.stat().st_size:
            raise InputError(f"{self.path} holds another run's metrics; choose a new file")

    def on_metrics(self, learner: Any, metrics: dict[str, Any]) -> None:
        if not metrics.keys() <= set(self._columns):
            self._rewrite(learner.metrics)
            return
        with self.path.open("a", newline="", encoding="utf-8") as file:
            csv.DictWriter(file, self._columns).writerow(metrics)

    def _rewrite(self, rows: list[dict[str, Any]]) -> None:
        self._columns, text = list({name: None for row in rows for name in row}), io.StringIO()
        # A spreadsheet would run a name that starts like a formula.
        csv.writer(text).writerow(f"'{name}" if name.startswith(tuple("=+-@")) else name for name in self._columns)
        csv.DictWriter(text, self._columns).writerows(rows)
        with atomic_file(self.path) as file:
            file.write(text.getvalue().encode())


class TensorBoardLogger(Callback):
    """Writes each metric as a TensorBoard scalar. It needs the `tensorboard` extra."""

    def __init__(self, folder: AnyPath) -> None:
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError as error:
            raise missing_extra("tensorboard") from error
        self.folder, self._open = Path(folder).expanduser(), SummaryWriter

    def on_start(self, learner: Any) -> None:
        # Hide what a killed run logged after its last checkpoint.
        self._writer = self._open(
            str(self.folder), purge_step=learner.metrics[-1]["step"] + 1 if learner.metrics else 0
        )

    def on_metrics(self, learner: Any, metrics: dict[str, Any]) -> None:
        for name, value in metrics.items():
            if name != "step" and value is not None:
                self._writer.add_scalar(name, value, metrics["step"])
        self._writer.flush()

    def on_exit(self, learner: Any) -> None:
        self._writer.close()
