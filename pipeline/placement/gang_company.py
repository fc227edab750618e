"""How the members of a gang bear on each other: who needs whose company, and whom a newcomer may crowd out."""

from collections import Counter
from dataclasses import replace

from pipeline.constraints.census import Mark
from pipeline.constraints.facets import Facet
from pipeline.constraints.pod_rules import AffinityRule
from pipeline.constraints.reading import Rule, Watch
from pipeline.constraints.tag_rules import CountRule, EitherRule
from pipeline.placement.fit import first_broken, watches_for
from pipeline.placement.gang_bounds import Kind
from pipeline.state.records import Allocation, Node
from pipeline.state.world import World


def upset_mates(world: World, placed: list[tuple[Allocation, Node]]) -> list[tuple[Allocation, Node]]:
    """The members in place already whose rules count the newcomers, if the newcomers leave one of those unmet."""
    gang = placed[0][0].gang
    if gang is None or len(gang.members) == len(placed):
        return []
    marks = {mark for member, _ in placed for mark in world.ledger.marks_of(member)}
    mates = [(one, one.node) for one in gang.members.values() if one.node and not (one.extra or one.leaving)]
    mates = [mate for mate in mates if any(watch.mark in marks for watch in watches_for(world, mate[0]))]
    with world.ledger.trying(placed, 1, False):
        return mates if first_broken(world, mates, False) else []


class Company:
    def __init__(self, kinds: list[Kind]) -> None:
        self.to_come: Counter[Mark] = Counter()
        """How many carriers of each mark are still to be placed."""
        self.givers: dict[Mark, list[Kind]] = {}
        self.needs: dict[Kind, list[tuple[Rule, list[Watch]]]] = {}
        """Each kind's rules that more company can satisfy."""
        self.shunned: dict[Mark, dict[Facet, None]] = {}
        """The marks that some member can have too many of, and in which topologies."""
        for kind in kinds:
            for mark in kind.marks:
                self.to_come[mark] += len(kind.members)
                self.givers.setdefault(mark, []).append(kind)
        for kind in kinds:
            self._read_rules(kind)

    def turns(self, room: dict[Kind, int]) -> list[tuple[Kind, int]]:
        """The tightest kinds go first. Those that need or give company go side by side, so that none runs out."""
        wanted = {watch.mark for needs in self.needs.values() for _, watches in needs for watch in watches}
        social = {kind for kind in room if self.needs[kind] or not wanted.isdisjoint(kind.marks)}
        social_room = min((room[kind] for kind in social), default=0)

        def rank(turn: tuple[Kind, int]) -> tuple[int, bool, float, bool, int]:
            kind, index = turn
            if kind not in social:
                return room[kind], False, 0, False, 0
            return social_room, True, index / len(kind.members), bool(self.needs[kind]), len(kind.members)

        return sorted(((kind, index) for kind in room for index in range(len(kind.members))), key=rank)

    def _read_rules(self, kind: Kind) -> None:
        census = kind.fit.world.ledger.census
        self.needs[kind] = []
        if any(watch.company for watch in kind.watches):
            self.to_come.subtract(kind.marks)
            kind.fit.rules = tuple(self._unwaived(rule, kind) for rule in kind.fit.rules)
            self.to_come.update(kind.marks)
            for rule in kind.fit.rules:
                if watches := [watch for watch in rule.watches(census) if watch.company]:
                    self.needs[kind].append((rule, watches))
        for watch in kind.watches:
            if watch.wants_fewer and watch.mark in self.givers:
                self.shunned.setdefault(watch.mark, {})[watch.topology] = None

    def _unwaived(self, rule: Rule, kind: Kind) -> Rule:
        """With the others in place, a member is not the first carrier of a mark that one of them has."""
        if isinstance(rule, EitherRule):
            return EitherRule(tuple(tuple(self._unwaived(one, kind) for one in rules) for rules in rule.choices))
        if isinstance(rule, CountRule) and rule.waivable:
            excepted = self.to_come[rule.excepting] if rule.excepting else 0
            return replace(rule, waivable=self.to_come[rule.mark] == excepted)
        if isinstance(rule, AffinityRule) and len(kind.members) > 1:
            return replace(rule, matches_itself=False)
        return rule
