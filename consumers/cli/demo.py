"""`schedbus demo`."""

import sys
from typing import Annotated

import typer


def demo(
    events: Annotated[bool, typer.Option("--events", help="Write the story's events as JSON lines instead.")] = False,
) -> None:
    """Tell a short story through the real service on an in-process bus. Needs nothing else."""
    import asyncio

    from consumers.demo.story import CHAPTERS
    from consumers.demo.telling import decide, story_records, tell

    records = story_records()
    if events:
        sys.stdout.buffer.writelines(record + b"\n" for record in records)
        return
    decisions = asyncio.run(decide(records))
    for number, chapter in enumerate(CHAPTERS, 1):
        typer.secho(f"{number}. {chapter.title}", bold=True)
        for text, sentences in tell(chapter, decisions):
            typer.echo(f"   {text}")
            for sentence in sentences:
                typer.secho(f"     -> {sentence}", fg="cyan")
        typer.echo()
    typer.echo(f"{len(records)} events gave {len(decisions)} decisions. To see them all, as JSON:")
    typer.echo("   schedbus demo --events | schedbus replay -")
