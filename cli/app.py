"""The `beamscribe` command. Commands import what they need when they run, so that help is quick."""

import logging
import os
import sys

import typer

from beamscribe.cli import files, live, scoring, setup, training

app = typer.Typer(
    help="Live text and direction from a microphone array.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    live.demo,
    setup.devices,
    live.listen,
    files.transcribe,
    files.enhance,
    live.serve,
    live.send,
    scoring.evaluate,
    setup.prepare,
    training.train,
    training.adapt,
    setup.doctor,
    setup.calibrate,
):
    app.command()(command)


def main() -> None:
    # The model owns the cores. The front end's matrices are too small to gain from threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("beamscribe").setLevel(logging.INFO)
    try:
        app()
    except Exception as error:
        from beamscribe.devices import InputError
        from beamscribe.models.errors import ModelError

        if not isinstance(error, InputError | ModelError):
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
