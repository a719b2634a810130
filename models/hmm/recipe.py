"""How an HMM model is made. A model's folder records its recipe."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

TransformName = Literal[
    "level", "synaptic", "rasta", "cepstra", "subbands", "gabor", "cms", "cmvn", "heq", "hocmn", "sdcn", "bsdcn",
    "cdcn", "temporal-pca", "temporal-lda", "deltas", "splice", "lda",
]  # fmt: skip

_ON_BANDS = ("level", "synaptic", "rasta")
_FROM_BANDS = ("cepstra", "subbands", "gabor")
_ON_CEPSTRA = ("sdcn", "bsdcn", "cdcn")
_CHAINS = {
    "mlp": "level,cepstra,cms,splice",
    "gmm": "level,cepstra,cms,splice,lda",
    "vq": "level,cepstra,cms,deltas",
    "pmc": "level,cepstra,deltas",
    "universal": "level,subbands,cms,deltas",
}
_SCORERS_OF = {"bias": ("mlp",), "tuning": ("mlp",)}


def _names(text: object) -> object:
    return [name.strip().lower() for name in text.split(",") if name.strip()] if isinstance(text, str) else text


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    spectrum: Literal["mel", "lpc"] = Field("mel", description="How each frame's 32 bands are measured.")
    vtln: bool = Field(True, description="Warp the frequencies by the talker's pitch.")
    transforms: Annotated[tuple[TransformName, ...], BeforeValidator(_names)] = Field(
        (), max_length=8, description="From bands to features, in order. Unset suits the scorer."
    )
    floor: float = Field(43, ge=5, le=100, description="Decibels below the loudest frame at which `level` masks.")
    cepstra: int = Field(0, ge=0, le=32, description="How many to keep; 0 is 20 for `mlp` and 13 otherwise.")
    units: Literal["triphones", "phones", "words"] = Field("triphones", description="What has a model of its own.")
    durations: Literal["geometric", "gamma", "counted"] = Field("geometric", description="How long states last.")
    scorer: Literal["mlp", "gmm", "vq", "pmc", "universal"] = Field("gmm", description="From features to scores.")
    mixtures: int = Field(20, ge=1, le=64, description="Gaussians a state, at most.")
    width: int = Field(384, ge=8, le=1024, description="Units in each of the MLP's three hidden layers.")
    epochs: int = Field(6, ge=1, le=100, description="Passes of the MLP over its data.")
    word_penalty: float = Field(6, ge=-20, le=100, description="Nats that each word costs.")
    adapter: Literal["auto", "map", "mllr", "maplr", "aaplr", "bias", "none"] = Field(
        "auto", description="How the model adapts to each live talker; `auto` is `maplr` for `gmm`, or else `none`."
    )

    @property
    def chain(self) -> tuple[str, ...]:
        return self.transforms or tuple(_CHAINS[self.scorer].split(","))

    @property
    def num_cepstra(self) -> int:
        return self.cepstra or (20 if self.scorer == "mlp" else 13)

    @property
    def live_adapter(self) -> str:
        return ("maplr" if self.scorer == "gmm" else "none") if self.adapter == "auto" else self.adapter

    def check_adapter(self, name: str) -> None:
        if self.scorer not in (scorers := _SCORERS_OF.get(name, ("gmm",))):
            raise ValueError(f"`{name}` adapts the scorer `{scorers[0]}`, and this model's is `{self.scorer}`")

    @model_validator(mode="after")
    def _check(self) -> Self:
        chain = self.chain
        turns = [index for index, name in enumerate(chain) if name in _FROM_BANDS]
        if len(turns) != 1 or any((name in _ON_BANDS) != (index < turns[0]) for index, name in enumerate(chain)):
            raise ValueError(f"transforms must be any of {_ON_BANDS}, then one of {_FROM_BANDS}, then the others")
        if any(name in _ON_CEPSTRA and chain[index - 1] != "cepstra" for index, name in enumerate(chain)):
            raise ValueError(f"{_ON_CEPSTRA} must come straight after `cepstra`")
        widening = [name for name in chain if name in ("gabor", "deltas", "splice", "lda")]
        if len(widening) - widening.count("lda") > 1:
            raise ValueError("transforms may have only one of `gabor`, `deltas` and `splice`")
        if self.scorer in ("vq", "pmc", "universal") and widening != ["deltas"]:
            raise ValueError(f"the scorer `{self.scorer}` needs `deltas`, and no `lda`")
        if self.scorer == "pmc" and chain[turns[0] :] != ("cepstra", "deltas"):
            raise ValueError("the scorer `pmc` needs plain `cepstra,deltas`")
        if self.live_adapter != "none":
            self.check_adapter(self.live_adapter)
        return self
