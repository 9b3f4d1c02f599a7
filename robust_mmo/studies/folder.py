"""A study on disk: `study.json`, and one file in `runs/` for each finished run.

Every file is written under a temporary name and then renamed, so it is whole or it is absent.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from driftlab_base import InputError
from driftlab_base.files import replacing
from robust_mmo.studies.settings import Settings, difference, digest

FORMAT, VERSION = "driftlab robust study", 1
INDEX = "study.json"
SETTINGS = ("driftlab", "runs", "seed", "snapshots", "problems", "algorithms")
SNAPSHOT_FIELDS = {"divisor", "nfev", "score", "x", "estimates", "stderr"}
SCORE_FIELDS = {"best_f_eff", "first_f_eff", "abs_error", "modes", "peak_ratio", "f1"}

Record = dict[str, Any]


@dataclass(frozen=True)
class Folder:
    """A study's folder, and the settings that it was made with."""

    path: Path
    settings: Settings

    @classmethod
    def open(cls, path: Path) -> "Folder":
        """Read an existing study."""
        if not (path / INDEX).is_file():
            raise InputError(f"{path} is no study folder: there is no {path / INDEX}.")
        settings = _read(path / INDEX)
        if settings.get("format") != FORMAT:
            raise InputError(f"{path / INDEX} is damaged, or does not describe a driftlab study.")
        if settings.get("version") != VERSION:
            raise InputError(
                f"{path} has format version {settings.get('version')!r}, and this driftlab reads "
                f"version {VERSION}: please upgrade it."
            )
        if settings.get("id") != _identity(settings):
            raise InputError(f"{path / INDEX} has been changed since the study was made.")
        return cls(path, settings)

    @classmethod
    def open_or_create(cls, path: Path, settings: Settings) -> "Folder":
        """Start a study in a new or empty folder, or return the one there if it is the same."""
        if (path / INDEX).exists():
            folder = cls.open(path)
            if other := difference(folder.settings, settings):
                raise InputError(f"{path} holds a study with {other}: choose another folder.")
            return folder
        if path.is_file() or any(path.glob("[!.]*")):
            raise InputError(f"{path} exists and is no study: choose a new or empty folder.")
        path.mkdir(parents=True, exist_ok=True)
        settings = {"format": FORMAT, "version": VERSION} | settings
        settings["id"] = _identity(settings)
        _write(path / INDEX, json.dumps(settings, indent=1))
        return cls(path, settings)

    def read(self, problem: str, d: int, algorithm: str, run: int) -> Record | None:
        """Return the record of a run, or None if it has not been done."""
        file = self._file(problem, d, algorithm, run)
        if not file.exists():
            return None
        record = _read(file)
        named = [record.get(key) for key in ("study", "problem", "d", "algorithm", "run")]
        if named != [self.settings["id"], problem, d, algorithm, run] or not _is_whole(record):
            raise InputError(f"{file} is damaged or from another study: delete it, and resume.")
        return record

    def write(self, record: Record) -> None:
        """Store a finished run."""
        file = self._file(*(record[key] for key in ("problem", "d", "algorithm", "run")))
        file.parent.mkdir(exist_ok=True)
        _write(file, json.dumps({"study": self.settings["id"]} | record, allow_nan=False))

    def _file(self, problem: str, d: int, algorithm: str, run: int) -> Path:
        return self.path / "runs" / f"{_safe(problem)}_d{d}_{_safe(algorithm)}_{run}.json"


def _is_whole(record: Record) -> bool:
    try:
        return all(
            own.keys() >= SNAPSHOT_FIELDS and own["score"].keys() == SCORE_FIELDS
            for own in record["snapshots"]
        )
    except (AttributeError, KeyError, TypeError):
        return False


def _identity(settings: Settings) -> str:
    return digest(json.dumps({key: settings.get(key) for key in SETTINGS}, sort_keys=True))


def _safe(name: str) -> str:
    """Return a file name that no other name shares, even where letter case does not count."""
    if re.fullmatch(r"[a-z+-]{1,40}|(TP|G)[0-9]{1,20}", name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9+-]', '', name)[:24]}~{digest(name)[:8]}"


def _read(file: Path) -> dict[str, Any]:
    """Return a file's JSON object, or an empty one if it holds anything else."""
    try:
        content = json.loads(file.read_bytes())
    except ValueError:
        return {}
    return content if isinstance(content, dict) else {}


def _write(file: Path, text: str) -> None:
    try:
        with replacing(file) as stream:
            stream.write(text + "\n")
    except OSError as error:
        raise OSError(
            f"Cannot write {file}: {error.strerror}. The finished runs are safe, and the same "
            "command resumes."
        ) from error
