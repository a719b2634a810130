"""Commands that make HMM models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from beamscribe.cli.options import with_settings

if TYPE_CHECKING:
    from beamscribe.streaming import Settings

Table = Annotated[Path, typer.Argument(help="Tab-separated `audio`, `text` and perhaps `speaker`.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the model.")]


@with_settings
def train(
    settings: "Settings",
    table: Table,
    lexicon: Annotated[Path, typer.Option(metavar="FILE", help="A word and its phones on each line.")],
    out: Out,
    recipe: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Change how it is made.")] = None,
) -> None:
    """Train an HMM recogniser from nothing."""
    from threadpoolctl import threadpool_limits

    from beamscribe.devices.text import read_text
    from beamscribe.models.cores import usable_cores
    from beamscribe.models.hmm import read_lexicon
    from beamscribe.workflows.manifest import read_manifest
    from beamscribe.workflows.outputs import new_folder
    from beamscribe.workflows.train import Plan, train

    inputs = read_manifest(table), read_lexicon(read_text(lexicon), str(lexicon)), Plan.parse(recipe or [])
    with new_folder(out) as folder, threadpool_limits(usable_cores(), "blas"):
        train(*inputs, settings).save(folder)
    print(out)


@with_settings
def adapt(
    settings: "Settings",
    table: Table,
    out: Out,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="map, mllr, maplr, aaplr, tuning, bias, durations or sdcn. May be repeated."),
    ] = None,
) -> None:
    """Adapt an HMM model to a few recordings, with or without their text."""
    from beamscribe.devices import InputError
    from beamscribe.models.hmm import Hmm, find_hmm
    from beamscribe.streaming.recognizer import load_model
    from beamscribe.workflows.manifest import read_manifest
    from beamscribe.workflows.outputs import new_folder
    from beamscribe.workflows.train import adapted

    if not find_hmm(settings.model) or not isinstance(model := load_model(settings), Hmm):
        raise InputError(f"'{settings.model}' is not an HMM model. Give --model alphadigits, or a folder from `train`.")
    with new_folder(out) as folder:
        adapted(model, read_manifest(table, needs_text=False), method or [], settings).save(folder)
    print(out)
