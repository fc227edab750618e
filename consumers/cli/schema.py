"""`schedbus schema`: the wire formats, for consumers in other languages."""

import json
from pathlib import Path
from typing import Annotated

import typer

from consumers.cli.output import show
from consumers.cli.terminal import fail


def schema(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="One type, or event, decision or asyncapi. Default: all.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Write one file for each here.")
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="List the types and their topics instead.")] = False,
    prefix: Annotated[str, typer.Option(metavar="NAME", help="What the topics' names start with.")] = "schedbus",
    as_json: Annotated[bool, typer.Option("--json", help="Write JSON on one line, also for --list.")] = False,
) -> None:
    """Write JSON Schema for every event and decision, and an AsyncAPI document."""
    from consumers.answers.terminal_text import table
    from consumers.catalog.asyncapi import asyncapi
    from consumers.catalog.json_schema import all_schemas
    from consumers.catalog.messages import MESSAGES
    from pipeline.analysis.suggestions import near_names

    documents = all_schemas() | {"asyncapi": asyncapi(prefix)}
    if name is not None and name not in documents:
        near = near_names(name, documents)
        hint = f"did you mean {', '.join(near)}?" if near else "--list shows them"
        fail(f"there is no schema {name}; {hint}")
    if output is not None and (listing or as_json):
        fail("--output writes files, so it cannot go with --list or --json")
    topics = {
        one.type: [f"{prefix}.{topic}" for topic in one.topics]
        for one in MESSAGES
        if name in (None, "asyncapi", one.type, one.kind)
    }
    if output is not None:
        _write(output, documents if name is None else {name: documents[name]})
    elif listing and not as_json:
        show(table([["TYPE", "TOPICS"], *([type_, ", ".join(own)] for type_, own in topics.items())]))
    else:
        answer = topics if listing else documents if name is None else documents[name]
        show(json.dumps(answer, indent=None if as_json else 2).split("\n"))


def _write(folder: Path, documents: dict[str, dict[str, object]]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, document in documents.items():
            path = folder / (f"{name}.json" if name == "asyncapi" else f"{name}.schema.json")
            path.write_text(json.dumps(document, indent=2) + "\n", encoding="ascii")
    except OSError as error:
        fail(f"--output: {error.filename}: {error.strerror}")
    show([f"Wrote {len(documents)} file{'s' * (len(documents) > 1)} to {folder}"])
