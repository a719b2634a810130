"""The command that measures."""

import dataclasses
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from beamscribe.cli.options import with_settings

if TYPE_CHECKING:
    from beamscribe.streaming import Settings


@with_settings
def evaluate(
    settings: "Settings",
    manifest: Annotated[Path, typer.Argument(help="JSON lines of scenes, or a table of audio and text.")],
    compare: Annotated[
        list[str] | None,
        typer.Option(metavar="'KEY=VALUE ...'", help="Other settings to measure beside these. May be repeated."),
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write the figures with plots.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object per row.")] = False,
) -> None:
    """Measure word errors, direction error and speed on your own recordings."""
    from beamscribe.cli.display import print_table, progress
    from beamscribe.workflows.compare import comparison, table_of, variants
    from beamscribe.workflows.manifest import read_manifest
    from beamscribe.workflows.outputs import check_not_an_input
    from beamscribe.workflows.report import reporter

    recordings, write_report = read_manifest(manifest), reporter(report) if report else None
    if report:
        check_not_an_input(report, [manifest, *(recording.audio for recording in recordings)])
    rows = comparison(variants(settings, compare or []), recordings, progress)
    if as_json:
        sys.stdout.writelines(json.dumps(dataclasses.asdict(row)) + "\n" for row in rows)
    else:
        print_table(*table_of(rows))
    if write_report:
        write_report(rows)
