"""The layout of a converted model's folder."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from beamscribe.models.errors import ModelError

NETWORK = "network.onnx"
WEIGHTS = "weights.bin"
DESCRIPTION = "model.json"


class Description(BaseModel):
    """What it takes to run the network, besides the network."""

    format: Literal[1] = 1
    kind: Literal["parakeet-ctc"] = "parakeet-ctc"
    num_bands: int
    blank: int
    pieces: list[str]

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / DESCRIPTION).read_bytes())
        except (OSError, ValueError) as error:
            raise ModelError(
                f"{folder / DESCRIPTION} is damaged or comes from a later release. "
                "Delete its folder and run `beamscribe prepare`."
            ) from error
