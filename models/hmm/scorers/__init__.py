"""Scorers, by name."""

from beamscribe.models.hmm.parts import Scorer
from beamscribe.models.hmm.scorers.gmm import Gmm
from beamscribe.models.hmm.scorers.mlp import Mlp
from beamscribe.models.hmm.scorers.robust import Pmc, Universal
from beamscribe.models.hmm.scorers.vq import Vq

SCORERS: dict[str, type[Scorer]] = {"gmm": Gmm, "mlp": Mlp, "pmc": Pmc, "universal": Universal, "vq": Vq}
