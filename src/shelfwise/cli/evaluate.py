import json
from typing import Annotated

import typer

from shelfwise.cli.build import writing
from shelfwise.cli.tables import show
from shelfwise.errors import InputError
from shelfwise.progress import step


def evaluate(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            help="`ratings`, `recommenders`, or some models and feature sets. None: all.",
            show_default=False,
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
) -> None:
    """Compare models and feature sets on data held out from the current release."""
    import orjson

    from shelfwise.releases.home import Home
    from shelfwise.releases.programs import training_programs
    from shelfwise.releases.release import HISTORY_PARTS, SERVED_PARTS

    with writing() as settings:  # hold-outs are built inside the home
        home, asked = Home(settings.home), names or []
        release, programs = home.current(), training_programs()
        release.require_intact(("catalogue", *SERVED_PARTS, *HISTORY_PARTS))
        known = {kind: program.names(release) for kind, program in programs.items()}
        choices = [*known, *dict.fromkeys(name for own in known.values() for name in own)]
        if unknown := [name for name in asked if name not in choices]:
            raise InputError(f"Cannot evaluate {unknown[0]!r}. Choose from {', '.join(choices)}.")
        tables = []
        for kind, program in programs.items():
            own = [] if kind in asked else [name for name in asked if name in known[kind]]
            if own or kind in asked or not asked:
                with step(f"Evaluating {kind}"):
                    tables += program.evaluate(release, settings, own)
        results = json.loads(orjson.dumps(tables, option=orjson.OPT_SERIALIZE_NUMPY))
        # The console shows them, beside the tables of earlier runs on this release.
        saved = home.evaluation(release.name)
        earlier = json.loads(saved.read_text()) if saved.exists() else []
        saved.parent.mkdir(exist_ok=True)
        saved.write_text(json.dumps(list({t["title"]: t for t in earlier + results}.values())))
    if as_json:
        print(json.dumps(results, indent=1))
    else:
        for table in tables:
            show(table)
