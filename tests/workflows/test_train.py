import json

import numpy as np
import pytest
import soundfile

from beamscribe.devices import InputError
from beamscribe.models.errors import ModelError
from beamscribe.models.hmm import Hmm, read_lexicon
from beamscribe.models.hmm.lexicon import look_up
from beamscribe.streaming import Recognizer, Settings
from beamscribe.workflows.evaluate import word_errors
from beamscribe.workflows.manifest import read_manifest
from beamscribe.workflows.simulation import sounds
from beamscribe.workflows.train import Plan, adapted, train
from support.audio import DATE, ENTER, NUMBER, RATE, SPELLING, STOP, run, sentences, spelling, text
from support.programs import beamscribe

LEXICON = {word: look_up(word) for word in SPELLING.split()}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder, rng, rows = tmp_path_factory.mktemp("speech"), np.random.default_rng(0), ["audio\ttext\tclose"]
    for number in range(16):
        sound = sounds.coloured(rng, np.pad(sentences()[number % 4], RATE // 3), 2)
        soundfile.write(folder / f"{number}.wav", 0.03 * (sound + 0.02 * rng.standard_normal(len(sound))), RATE)
        rows.append(f"{number}.wav\t{(NUMBER, DATE, ENTER, STOP)[number % 4].upper()}\t{number}.wav")
    (folder / "table.tsv").write_text("\n".join(rows))
    (folder / "lexicon").write_text("".join(f"{word.upper()}  {' '.join(ways[0])}\n" for word, ways in LEXICON.items()))
    return folder / "table.tsv"


def recognised(folder):
    return text(run(Recognizer(Settings(model=str(folder))), spelling()))


def test_the_commands_train_and_adapt_a_model(table, tmp_path):
    recipe = ["--recipe=far_copies=1", "--recipe=near_copies=2"]
    command = ["train", table, "--lexicon", table.parent / "lexicon", "--out", tmp_path / "new", *recipe]
    status, _, progress = beamscribe(*command)
    assert (status, "Aligning" in progress) == (0, True)
    assert {file.suffix for file in (tmp_path / "new").iterdir()} == {".json", ".safetensors"}
    assert beamscribe("adapt", table, "--model", tmp_path / "new", "--out", tmp_path / "adapted")[0] == 0
    assert recognised(tmp_path / "new") == recognised(tmp_path / "adapted") == SPELLING
    assert "not empty" in beamscribe(*command)[2]


@pytest.mark.parametrize(
    "recipe",
    [
        "scorer=mlp width=64 adapter=bias",
        "units=words durations=gamma adapter=maplr",
        "scorer=vq spectrum=lpc units=phones durations=counted",
    ],
)
def test_other_recipes_work_in_the_live_graph(table, tmp_path, recipe):
    train(read_manifest(table), LEXICON, Plan.parse(recipe.split()), Settings()).save(tmp_path)
    assert word_errors(SPELLING, recognised(tmp_path)) <= 1


def test_adaptation_needs_no_text_and_is_recorded(table, tmp_path):
    model = train(read_manifest(table), LEXICON, Plan(scorer="gmm"), Settings())
    (untranscribed := table.with_name("audio.tsv")).write_text("audio\tclose\n0.wav\t0.wav\n1.wav\t1.wav\n")
    adapted(model, read_manifest(untranscribed, needs_text=False), ["sdcn", "aaplr", "durations"], Settings()).save(
        tmp_path
    )
    assert "sdcn" in Hmm.load(tmp_path).recipe.chain
    assert recognised(tmp_path) == SPELLING
    with pytest.raises(InputError, match="adapts the scorer `mlp`"):
        adapted(model, [], ["tuning"], Settings())


def test_every_problem_is_named_before_training(table):
    (bad := table.with_name("bad.tsv")).write_text(
        "audio\ttext\n0.wav\tfour zebras\nmissing.wav\tstop\nlexicon\tstop\n"
    )
    with pytest.raises(InputError, match=r"(?s)zebras.*missing\.wav.*lexicon is not audio"):
        train(read_manifest(bad), LEXICON, Plan(), Settings())


def test_lexicons_as_people_type_them():
    assert read_lexicon(";;; note\r\nA  ah0\r\n\r\na(2)\tEY1 # letter\r\n", "l") == {"a": [("AH",), ("EY",)]}
    with pytest.raises(ModelError, match="line 2: 'b' needs"):
        read_lexicon("a AH\nb\n", "l")


def test_a_model_from_a_later_release_is_refused(alphadigits, tmp_path):
    alphadigits.model.save(tmp_path)
    (tmp_path / "hmm.json").write_text(json.dumps(json.loads((tmp_path / "hmm.json").read_text()) | {"format": 2}))
    with pytest.raises(ModelError, match="later release"):
        Hmm.load(tmp_path)
