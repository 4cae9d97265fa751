"""The models that ship with Pretest, one JSON file each. `build` writes them.

`KEY.json` is a disease's default starter. `KEY-*.json` are others, which are registered inactive.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from models_registry.model_card import PUBLISHED_SOURCE, ModelCard
from models_registry.serialization import SerializedModel, encode_model_json

STARTERS_DIRECTORY = Path(__file__).parent
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Starter:
    """The content of a starter file."""

    method: str
    package: SerializedModel
    card: ModelCard
    validation: list[dict[str, Any]]
    profile: dict[str, Any]
    sketch: str  # a membership sketch of its training rows


def load_starters(disease_key: str, directory: Path = STARTERS_DIRECTORY) -> list[Starter]:
    """Return the disease's starter models, with the default one first."""
    paths = [directory / f"{disease_key}.json", *sorted(directory.glob(f"{disease_key}-*.json"))]
    return [_read_starter(path) for path in paths if path.is_file()]


def load_cohort_starter(disease_key: str) -> Starter | None:
    """Return the starter that was trained on the disease's public cohort, if there is one."""
    starters = load_starters(disease_key)
    return next(
        (starter for starter in starters if PUBLISHED_SOURCE not in starter.card.sources), None
    )


def _read_starter(path: Path) -> Starter:
    data = json.loads(path.read_bytes())
    if data["format"] != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format {data['format']}, but this release reads {FORMAT_VERSION}."
        )
    package = SerializedModel(
        "json", encode_model_json(data["model"]), data["sha256"], data["reference"]
    )
    return Starter(
        data["method"],
        package,
        ModelCard(**data["card"]),
        data["validation"],
        data["profile"],
        data["sketch"],
    )
