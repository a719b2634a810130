"""Feature transforms, by name."""

from beamscribe.models.hmm.parts import Transform
from beamscribe.models.hmm.transforms import compensation, normalisation, spectral, temporal

TRANSFORMS: dict[str, type[Transform]] = {
    "level": normalisation.Level,
    "synaptic": temporal.Synaptic,
    "rasta": temporal.Rasta,
    "cepstra": spectral.Cepstra,
    "subbands": spectral.Subbands,
    "gabor": temporal.Gabor,
    "cms": normalisation.Cms,
    "cmvn": normalisation.Cmvn,
    "heq": normalisation.Equalisation,
    "hocmn": normalisation.Hocmn,
    "sdcn": compensation.Sdcn,
    "bsdcn": compensation.Bsdcn,
    "cdcn": compensation.Cdcn,
    "temporal-pca": temporal.PcaFilters,
    "temporal-lda": temporal.LdaFilters,
    "deltas": temporal.Deltas,
    "splice": temporal.Splice,
    "lda": spectral.Lda,
}
