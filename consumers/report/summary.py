"""A report's totals, for a terminal."""

from collections.abc import Iterator

from consumers.answers.phrases import counted, counts, moment
from consumers.answers.terminal_text import indented, table
from pipeline.analysis.report_data import ClusterReport, Report


def summary_lines(report: Report) -> Iterator[str]:
    for cluster in report.clusters:
        totals = f"{counted(cluster.events, 'event')}, {counted(cluster.decisions, 'decision')}"
        yield f"Cluster {cluster.cluster}, {moment(cluster.start)} to {moment(cluster.end)}: {totals}"
        yield from indented(table(_rows(cluster)))
        if "hold_expired" in cluster.disagreements.by_kind and not cluster.disagreements.followed:
            yield "  No placement was followed. If no scheduler took part in this recording, add --simulate."


def _rows(cluster: ClusterReport) -> list[tuple[str, str]]:
    preemptions, configs, advice = cluster.preemptions, cluster.configs, cluster.disagreements
    victims = counted(sum(loss.victims for loss in preemptions.losses), "victim")
    return [
        ("at the end", f"{counted(cluster.nodes, 'node')}; requests: {counts(cluster.states)}"),
        ("waits", counts({one.reason: one.requests for one in cluster.waits.by_reason})),
        ("preemptions", counts(preemptions.outcomes) + (f", with {victims}" if preemptions.losses else "")),
        ("corrected flags", f"{cluster.flags.corrected:,} of {cluster.flags.claimed:,} claimed"),
        ("configs", f"{counts(configs.outcomes)}; {counted(configs.races, 'race')}"),
        ("placements followed", f"{advice.followed:,} of {advice.holds:,}"),
        ("disagreements", counts(advice.by_kind)),
    ]
