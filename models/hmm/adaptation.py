"""A new model from an old one and a few recordings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from beamscribe.models.errors import ModelError
from beamscribe.models.hmm.adapters import ADAPTERS
from beamscribe.models.hmm.durations import count_durations, updated_durations
from beamscribe.models.hmm.model import Features, Hmm
from beamscribe.models.hmm.parts import Frames, Labelled, pooled
from beamscribe.models.hmm.recipe import Recipe
from beamscribe.models.hmm.training import Speech, force_align, sentence_graph
from beamscribe.models.hmm.transforms.compensation import Sdcn
from beamscribe.models.language import compile_decoder, open_vocabulary

METHODS = (*ADAPTERS, "durations")
DEFAULT_METHODS = {"gmm": ("aaplr",), "mlp": ("tuning",)}


def _features(model: Hmm, corpus: Sequence[Speech], depth: int | None = None) -> Iterator[Frames]:
    for _, utterances in groupby(corpus, lambda speech: speech.talker):
        features = Features(model.recipe, model.transforms[:depth])
        yield from (features(speech.samples) for speech in utterances)


def labelled(model: Hmm, corpus: Sequence[Speech]) -> list[Labelled]:
    """Each utterance aligned to its words or, if it has none, to those that the model hears."""
    free, data = compile_decoder(open_vocabulary(), model.speller).graph, []
    for speech, frames in zip(corpus, _features(model, corpus), strict=True):
        graph = sentence_graph(speech.words, model.speller) if speech.words else free
        if len(frames) and (symbols := force_align(graph, model.scorer.for_talker()(frames))) is not None:
            data.append(Labelled(frames, symbols))
    if not data:
        raise ModelError("No recording has speech that fits its words. Check the table.")
    return data


def adapt(model: Hmm, corpus: Sequence[Speech], methods: Sequence[str]) -> Hmm:
    """Apply each method in turn, aligning afresh with the model so far."""
    for method in methods:
        data = labelled(model, corpus)
        if method == "durations":
            observed = count_durations((each.symbols for each in data), model.parents)
            model = replace(model, durations=updated_durations(model.durations, observed))
        else:
            model = replace(model, scorer=ADAPTERS[method](model.scorer).learn(pooled(data)))
    return model


def with_sdcn(model: Hmm, far: Sequence[Speech], close: Sequence[Speech]) -> Hmm:
    """With SDCN after its cepstra, measured on the same utterances from two microphones, in step."""
    chain, transforms = list(model.recipe.chain), list(model.transforms)
    if "cepstra" not in chain or {"bsdcn", "cdcn"} & set(chain) or model.recipe.scorer == "pmc":
        raise ModelError("SDCN needs a model on cepstra that has no compensation of its own.")
    at = chain.index("cepstra") + 1
    pairs = [(z, x[: len(z)]) for z, x in zip(_features(model, far, at), _features(model, close, at), strict=True)]
    span = slice(at, at + ("sdcn" in chain))
    chain[span], transforms[span] = (
        ["sdcn"],
        [Sdcn.from_pairs([z[: len(x)] for z, x in pairs], [x for _, x in pairs])],
    )
    return replace(model, recipe=Recipe(**model.recipe.model_dump() | {"transforms": chain}), transforms=transforms)
