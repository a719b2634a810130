"""Word errors of the front end's methods, and on hard scenes and faulty input.

SCENES has the five conditions, and HARD comes from `scenes.py`.
"""

import subprocess
import tempfile
from pathlib import Path

import jiwer
import numpy as np
import soundfile
import soxr
from common import BEAMSCRIBE, RATE, read, results_of, row, run_parts, wer
from joblib import Parallel, delayed

from beamscribe.models.language import plain_words
from beamscribe.workflows.compare import rows_of
from beamscribe.workflows.evaluate import by_condition, summarise, word_errors
from beamscribe.workflows.manifest import read_manifest

CHANGES = [
    *("delays=tdcm", "delays=gcc-phat", "beamformer=mvdr", "beamformer=griffiths-jim", "beamformer=superdirective"),
    *(
        "beamformer=delay-and-sum",
        "beamformer=none",
        "dereverberation=none",
        "postfilter=coherence",
        "postfilter=spatial",
    ),
    "postfilter=none",
]
NOISY = "babble", "appliance", "rival"


def scenes(options, conditions=None):
    groups = {}
    for recording in read_manifest(options.scenes / "scenes.jsonl"):
        groups.setdefault(recording.condition, []).append(recording)
    return [each for name in conditions or groups for each in groups[name][: options.takes]]


def cells(results):
    return [wer(group) for group in by_condition(results).values()]


def ablation(options):
    """WER with one thing changed"""
    row("Change", *NOISY)
    chosen = scenes(options, NOISY)
    for change in "", *CHANGES:
        row(change or "default", *cells(results_of(chosen, change, options.jobs)))
    unknown = [each.model_copy(update={"array": None}) for each in chosen if each.look is None]
    row("no geometry", *cells(results_of(unknown, "", options.jobs)), "")


def subtraction(options):
    """long-term subtraction: WER, its paired 95 % interval against none, and WER by utterance number"""
    results = {form: results_of(scenes(options), f"subtraction={form}", options.jobs) for form in ("none", "online")}
    for each in rows_of(results):
        row(each.condition, each.settings, each.wer, "{:+.1f} to {:+.1f}".format(*each.change) if each.change else "")
    for form, each in results.items():
        counts = np.zeros((3, 2))
        for result in (result for result in each if result.recording.condition != "turns"):
            for number, said in enumerate(result.recording.utterances):
                heard = [
                    w.word
                    for final in result.finals
                    for w in final.words
                    if said.start - 0.6 < w.start < said.end + 0.6
                ]
                counts[min(number // 2, 2)] += word_errors(said.text, " ".join(heard)), len(plain_words(said.text))
        row(form, "utterances 1-2, 3-4, 5 on", *(100 * counts[:, 0] / counts[:, 1]))


def confidence(options):
    """the area under the ROC curve of right words against wrong ones"""
    right, wrong = [], []
    for result in results_of(scenes(options, NOISY), options.settings, options.jobs):
        words = [word for final in result.finals for word in final.words]
        spoken = " ".join(plain_words(result.recording.text))
        for span in jiwer.process_words(spoken, " ".join(word.word for word in words)).alignments[0]:
            (right if span.type == "equal" else wrong).extend(
                w.confidence for w in words[span.hyp_start_idx : span.hyp_end_idx]
            )
    row(f"{len(right)} right, {len(wrong)} wrong", float(np.mean(np.sign(np.subtract.outer(right, wrong))) + 1) / 2)


def _separate_errors(result):
    """Each talker's words against those heard from their side."""
    seats = sorted({said.azimuth for said in result.recording.utterances})
    said = [" ".join(each.text for each in result.recording.utterances if each.azimuth == seat) for seat in seats]
    side = [np.argmin([abs((final.azimuth - seat + 180) % 360 - 180) for seat in seats]) for final in result.finals]
    heard = [
        " ".join(f.text for f, at in zip(result.finals, side, strict=True) if at == seat) for seat in range(len(seats))
    ]
    return sum(map(word_errors, said, heard))


def hard(options):
    """WER of the array and of one microphone, and the array's direction error"""
    array, one = (
        [r for r in read_manifest(options.hard / f"{name}.jsonl") if r.utterances]
        for name in ("scenes", "one-microphone")
    )
    singles = by_condition(results_of(one, "", options.jobs))
    for name, results in by_condition(results_of(array, "", options.jobs)).items():
        summary = summarise(name, results)
        row(name, summary.words, summary.wer, wer(singles[name]), summary.direction_p95 or "")
    both = results_of([each for each in array if each.condition == "two-at-once"], "talkers=2", options.jobs)
    row("two-at-once, talkers=2", "", 100 * sum(map(_separate_errors, both)) / sum(each.words for each in both), "", "")


def false_words(options):
    """words a minute when nobody speaks, after the first ten seconds"""
    for result in results_of(
        [r for r in read_manifest(options.hard / "scenes.jsonl") if not r.utterances], options.settings, options.jobs
    ):
        count = sum(word.start > 10 for final in result.finals for word in final.words)
        row(result.recording.condition, round(result.seconds), 60 * count / (result.seconds - 10))


def _errors_from_separate_files(recording):
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{number}.wav" for number in range(8)]
        for file, channel in zip(files, read(recording.audio, "int16").T, strict=True):
            soundfile.write(file, channel, RATE)
        look = [] if recording.look is None else [f"--look={recording.look}"]
        command = [*BEAMSCRIBE, "transcribe", "--merge", *files, "--array=circular8", "--set=threads=1", *look]
        return word_errors(recording.text, subprocess.check_output(command, text=True))


def faults(options):
    """WER with a microphone that fails after 15 s, and in other formats"""
    rng, chosen = np.random.default_rng(0), scenes(options, ("babble", "rival"))

    def failing(value):
        def change(samples):
            samples[15 * RATE :, rng.integers(8)] = value(len(samples) - 15 * RATE)
            return samples, RATE, "PCM_16"

        return change

    changes = {
        "healthy": lambda samples: (samples, RATE, "PCM_16"),
        "zeroed": failing(np.zeros),
        "stuck": failing(lambda count: np.full(count, 0.3)),
        "noise": failing(lambda count: rng.uniform(-0.5, 0.5, count)),
        "44.1 kHz, 24-bit": lambda samples: (soxr.resample(samples, RATE, 44_100), 44_100, "PCM_24"),
        "48 kHz, float": lambda samples: (soxr.resample(samples, RATE, 48_000), 48_000, "FLOAT"),
    }
    for name, change in changes.items():
        with tempfile.TemporaryDirectory() as folder:
            copies = [each.model_copy(update={"audio": Path(folder, f"{each.audio.stem}.wav")}) for each in chosen]
            for copy, original in zip(copies, chosen, strict=True):
                soundfile.write(copy.audio, *change(read(original.audio)))
            row(name, *cells(results_of(copies, "", options.jobs)))
    errors = Parallel(options.jobs)(map(delayed(_errors_from_separate_files), chosen))
    halves = zip(np.split(np.array(errors), 2), (chosen[: len(chosen) // 2], chosen[len(chosen) // 2 :]), strict=True)
    row("separate files", *(100 * some.sum() / sum(len(plain_words(r.text)) for r in said) for some, said in halves))


if __name__ == "__main__":
    parts = ablation, subtraction, confidence, hard, false_words, faults
    run_parts(__doc__, parts, scenes=None, hard=None, takes=4, jobs=2, settings="")
