"""The classic robustness experiments, rebuilt on AN4 with Gaussian mixtures. Figures are WER in %.

CORPUS has `an4`, room responses as `rooms/*-far-*.flac`, and `noise`. Utterance boundaries are given.
`--split dev` tests on talkers held out of the training table, for choosing settings.
"""

from dataclasses import replace
from functools import cache
from itertools import groupby

import numpy as np
from common import CIRCLE, RATE, read, row, run_parts
from scipy import signal

from beamscribe.models.features import HOP
from beamscribe.models.hmm import Hmm, Recipe, find_hmm, read_lexicon
from beamscribe.models.hmm.adaptation import adapt, with_sdcn
from beamscribe.models.hmm.training import align, fit
from beamscribe.models.language import compile_decoder, open_vocabulary
from beamscribe.streaming import Settings, StreamSettings
from beamscribe.streaming.enhancement.deferred_subtraction import DeferredSubtraction
from beamscribe.streaming.enhancement.subtraction import OnlineSubtraction, Talkers
from beamscribe.streaming.recognition.by_frame import FrameTranscriber
from beamscribe.streaming.signals import Audio, Offset, Onset, Routed
from beamscribe.workflows.augment import scenes_of, with_flat_noise
from beamscribe.workflows.enhance import enhanced
from beamscribe.workflows.evaluate import word_errors
from beamscribe.workflows.manifest import read_manifest
from beamscribe.workflows.simulation.rooms import Room
from beamscribe.workflows.simulation.sounds import at_level
from beamscribe.workflows.train import read_corpus

PLAIN, CMS = "level,cepstra,deltas", "level,cepstra,cms,deltas"


def talkers(corpus):
    return [list(group) for _, group in groupby(corpus, lambda speech: speech.talker)]


def per_talker(corpus, change, gap=RATE):
    """Pass each talker's utterances through `change` as one recording, with a second before each."""
    changed = []
    for number, group in enumerate(talkers(corpus)):
        heard = change(np.concatenate([np.pad(at_level(speech.samples, -30), (gap, 0)) for speech in group]), number)
        ends = np.cumsum([gap + len(speech.samples) for speech in group])
        changed += [
            s._replace(samples=heard[end - len(s.samples) : end].astype(np.float32))
            for s, end in zip(group, ends, strict=True)
        ]
    return changed


def subtracted(corpus, form):
    changed = []
    for group in talkers(corpus):
        stage = (
            OnlineSubtraction(Talkers())
            if form == "online"
            else DeferredSubtraction(Talkers(), offline=form == "offline")
        )
        signals = [
            part
            for speech in group
            for part in (
                Onset(1),
                *(Audio(0, x, voiced=True) for x in np.split(speech.samples, range(1024, len(speech.samples), 1024))),
                Offset(),
            )
        ]
        passed = [out for part in signals for out in stage.push(part)] + stage.drain()
        pieces = np.split(
            np.concatenate([out.samples for out in passed if isinstance(out, Audio)]),
            np.cumsum([len(s.samples) for s in group]),
        )
        changed += [speech._replace(samples=piece) for speech, piece in zip(group, pieces, strict=False)]
    return changed


def errors_of(model, corpus):
    """Through the live graph's own transcriber, with a free word loop."""
    transcriber, counts = (
        FrameTranscriber(model, compile_decoder(open_vocabulary(), model.speller), StreamSettings()),
        [],
    )
    for number, group in enumerate(talkers(corpus), 1):
        for speech in group:
            for part in Onset(number), Audio(0, speech.samples), Offset():
                transcriber.push(Routed(0, part))
            counts.append(
                word_errors(" ".join(speech.words), " ".join(e.text for e in transcriber.poll() if e.type == "final"))
            )
    return counts


def wer(model, corpus):
    return round(100 * sum(errors_of(model, corpus)) / sum(len(speech.words) for speech in corpus), 1)


class Lab:
    def __init__(self, corpus, split):
        self.corpus, lexicon = corpus, read_lexicon((corpus / "an4/lexicon.txt").read_text(), "lexicon")
        train, test = (
            read_corpus(read_manifest(corpus / f"an4/{n}.tsv"), Settings(), lexicon.get) for n in ("train", "test")
        )
        if split == "dev":
            held = talkers(train)[3::6]
            train, test = [s for s in train if all(s.talker != g[0].talker for g in held)], [s for g in held for s in g]
        self.inventory, train = align(train, {w: lexicon[w] for s in train for w in s.words}, "triphones")
        self.close = {"train": train, "test": test}
        self.responses = [read(file) for file in sorted(corpus.glob("rooms/*-far-*.flac"))]
        self.speech, self.model = cache(self._speech), cache(self._model)

    def across(self, dry, number, kind):
        """One microphone; the eight aligned on the direct path and summed; or the product's front end."""
        rng, response = np.random.default_rng(number), self.responses[number % len(self.responses)]
        lags = np.argmax(np.abs(response) > 0.5 * np.abs(response).max(0), axis=0)
        size = 1 if kind == "far" else 8
        wet = at_level(signal.oaconvolve(dry[:, None], response[:, :size], axes=0)[lags[0] :][: len(dry)], -31)
        hum = signal.lfilter([1], [1, -0.95], rng.standard_normal((size, len(dry)), np.float32))
        wet += at_level(hum.T if size == 1 else Room(CIRCLE, rng).diffuse(hum), -50) + at_level(
            rng.standard_normal(wet.shape, np.float32), -70
        )
        if kind == "front end":
            return np.concatenate(list(enhanced([wet], CIRCLE, RATE, 8, StreamSettings(floor=Hmm.noise_floor))))
        return np.mean([np.roll(channel, lags[0] - lag) for channel, lag in zip(wet.T, lags, strict=False)], axis=0)

    def noisy(self, dry, number, noise, snr):
        rng = np.random.default_rng(number)
        noise, snr = rng.choice(noise.split("+")), snr if snr is not None else rng.choice([5, 10, 15, 20, 60])
        voices = sorted((self.corpus / "noise/talkers").iterdir())
        files = {"babble": rng.choice(voices, 8), "speech": rng.choice(voices, 1)}.get(
            noise, self.corpus.glob(f"noise/appliances/{noise}.*")
        )
        return dry + at_level(
            sum(np.resize(np.roll(at_level(read(file), 0), 9973 * number), len(dry)) for file in files), -30 - snr
        )

    def _speech(self, part, kind="close", *how):
        """`how` is a noise and its SNR, or forms of filtering and subtraction in order."""
        if kind == "noise":
            return per_talker(self.close[part], lambda dry, number: self.noisy(dry, number, *how))
        if kind == "flat":
            return [
                s for seed in range(3) for scene in scenes_of(self.close[part]) for s in with_flat_noise(scene, seed)
            ] + self.close[part]
        if how and how[-1] == "wiener":
            settings = StreamSettings(noise_filter="wiener", subtraction="none")
            return per_talker(
                self.speech(part, kind),
                lambda x, _: np.concatenate(list(enhanced([x], None, RATE, 1, settings))),
                gap=HOP,
            )
        if how:
            return subtracted(self.speech(part, kind, *how[:-1]), how[-1])
        return (
            self.close[part]
            if kind == "close"
            else per_talker(self.close[part], lambda dry, n: self.across(dry, n, kind))
        )

    def _model(self, transforms="", trained=("close",), **recipe):
        return fit(
            Recipe(**{"transforms": transforms, "vtln": False, "mixtures": 8, "adapter": "none"} | recipe),
            self.inventory,
            self.speech("train", *trained),
        )

    def scores(self, model, *kinds):
        return [wer(model, self.speech("test", *kind if isinstance(kind, tuple) else [kind])) for kind in kinds]


@cache
def lab_at(corpus, split):
    return Lab(corpus, split)


def part(experiment):
    def run(options):
        experiment(lab_at(options.corpus, options.split))

    run.__name__, run.__doc__ = experiment.__name__, experiment.__doc__
    return run


@part
def microphones(lab):
    """LEMS: LPC cepstra, three codebooks and gamma durations; tested close, far and on delay-and-sum"""
    for trained in "close", "far", "array":
        row(
            f"trained {trained}",
            *lab.scores(
                lab.model(PLAIN, (trained,), scorer="vq", spectrum="lpc", durations="gamma"), "close", "far", "array"
            ),
        )
    row("paper", "22.5 close to close; about 12 points more far to far; an array gains 10 to 15 points in noise")


@part
def cepstral(lab):
    """Stern et al.: trained close; tested close, far and on delay-and-sum"""
    row("none", *lab.scores(lab.model(PLAIN), "close", "far", "array"))
    pairs = [(lab.speech("train", kind)[::4], lab.close["train"][::4]) for kind in ("close", "far", "array")]
    row(
        "sdcn",
        *(
            lab.scores(with_sdcn(lab.model(PLAIN), *pair), kind)[0]
            for pair, kind in zip(pairs, ("close", "far", "array"), strict=True)
        ),
    )
    for name in "bsdcn", "cdcn", "cms":
        row(name, *lab.scores(lab.model(f"level,cepstra,{name},deltas"), "close", "far", "array"))
    row("trained far", *lab.scores(lab.model(PLAIN, ("far",)), "close", "far", "array"))
    row("paper", "13.1 close to close and 23.8 far to far; an array and CDCN together beat either")


@part
def subtraction(lab):
    """Gelbart and Morgan: trained close with the same processing, and no mean subtraction; tested close and far"""
    for how in (
        (),
        ("offline",),
        ("past-and-present",),
        ("online",),
        ("wiener",),
        ("wiener", "offline"),
        ("wiener", "online"),
    ):
        row(
            " then ".join(how) or "none", *lab.scores(lab.model(PLAIN, ("close", *how)), ("close", *how), ("far", *how))
        )
    row("paper", "4.1 to 3.0 close, and 26.3 to 8.2 far")


@part
def unseen_noise(lab):
    """Ming: clean; then at 10 dB, seen babble and bike, and unseen ringtone, song and speech"""
    tests = "close", *(("noise", name, 10) for name in ("babble", "bike", "ringtone", "song", "speech"))
    row("clean", *lab.scores(lab.model(CMS), *tests))
    row("multi-condition", *lab.scores(lab.model(CMS, ("noise", "babble+bike+dishes", None)), *tests))
    row("pmc", *lab.scores(lab.model(scorer="pmc"), *tests))
    row("clean, on sub-bands", *lab.scores(lab.model("level,subbands,cms,deltas"), *tests))
    row("flat noise alone", *lab.scores(lab.model("level,subbands,cms,deltas", ("flat",)), *tests))
    row("universal", *lab.scores(lab.model(trained=("flat",), scorer="universal"), *tests))
    row("paper", "universal beats clean training, is near multi-condition on seen noise, and beats it on unseen")


@part
def features(lab):
    """trained close; tested close, far, and in babble or the bike at 20, 15, 10, 5 and 0 dB"""
    tests = "close", "far", *(("noise", "babble+bike", snr) for snr in (20, 15, 10, 5, 0))
    chains = [
        f"cepstra,{name},deltas" for name in ("cms", "cmvn", "heq", "hocmn", "cms,temporal-pca", "cms,temporal-lda")
    ]
    for chain in (
        *chains,
        "synaptic,cepstra,cms,deltas",
        "rasta,cepstra,deltas",
        "gabor,lda,cms",
        "cepstra,cms,splice,lda",
    ):
        row(chain, *lab.scores(lab.model(f"level,{chain}"), *tests))
    row("the last, with vtln", *lab.scores(lab.model(vtln=True), *tests))
    row("the last, with gamma durations", *lab.scores(lab.model(durations="gamma"), *tests))
    row("mlp", *lab.scores(lab.model(scorer="mlp"), *tests))
    row("paper", "HOCMN beats CMVN in every noise, and equalisation in most")


@part
def adaptation(lab):
    """trained close, adapted on 40 transcribed utterances of other talkers; tested close, far, summed, and front end"""
    kinds, gmm, mlp = ("close", "far", "array", "front end"), lab.model(), lab.model(scorer="mlp")
    few = [speech for group in talkers(lab.close["train"])[:16] for speech in group[-3:]][:40]
    data = {"close": few} | {
        kind: per_talker(few, lambda dry, n, kind=kind: lab.across(dry, n, kind)) for kind in kinds[1:]
    }
    for model, methods in [(gmm, m) for m in ("", "map", "mllr", "maplr", "aaplr", "maplr map", "durations")] + [
        (mlp, ""),
        (mlp, "tuning"),
    ]:
        row(
            f"{model.recipe.scorer} {methods}",
            *(lab.scores(adapt(model, data[kind], methods.split()), kind)[0] for kind in kinds),
        )
    for model, name in (gmm, "maplr"), (mlp, "bias"):
        live = replace(model, recipe=model.recipe.model_copy(update={"adapter": name}))
        row(f"{model.recipe.scorer} live {name}", *lab.scores(live, *kinds))


@part
def combined(lab):
    """trained close; tested close, far and on the front end; and the % of the far microphone's added errors removed"""
    close, far = lab.scores(lab.model(), "close", "far")
    for name, model in {
        "none": lab.model(),
        "vtln and live maplr": lab.model(vtln=True, adapter="maplr"),
        "and cmvn": lab.model("level,cepstra,cmvn,splice,lda", vtln=True, adapter="maplr"),
        "and floor=36": lab.model("level,cepstra,cmvn,splice,lda", vtln=True, adapter="maplr", floor=36),
    }.items():
        scores = lab.scores(model, "close", "far", "front end")
        row(name, *scores, 100 * (far - scores[-1]) / (far - close))


@part
def bundled(lab):
    """the bundled model, which has heard the dev talkers; tested close, far, summed, and front end"""
    row("alphadigits", *lab.scores(Hmm.load(find_hmm("alphadigits")), "close", "far", "array", "front end"))


if __name__ == "__main__":
    run_parts(
        __doc__,
        [microphones, cepstral, subtraction, unseen_noise, features, adaptation, combined, bundled],
        corpus=None,
        split="test",
    )
