"""The parts of a formula that put rows into groups: strata(set), and (1 + t | id)."""

from dataclasses import dataclass

from oddsmith.formula.syntax import Node

Term = tuple[str, ...]  # The labels of the variables that are multiplied together.


@dataclass(frozen=True)
class Grouping:
    by: tuple[Node, ...]  # Each combination of their values is a group.
    is_random: bool = False  # If not, the groups are matched sets.
    intercept: bool = True
    slopes: tuple[Term, ...] = ()

    @property
    def label(self) -> str:
        return ":".join(node.label for node in self.by)

    def text(self, variables: dict[str, Node]) -> str:
        if not self.is_random:
            return f"strata({', '.join(node.text for node in self.by)})"
        slopes = (":".join(variables[label].text for label in term) for term in self.slopes)
        varying = " + ".join([str(int(self.intercept)), *slopes])
        return f"({varying} | {':'.join(node.text for node in self.by)})"


def is_random_term(node: Node) -> bool:
    return node.kind == "chain" and node.tags[0] == "|"


def is_uncorrelated(node: Node) -> bool:
    """Whether it was written with ||, which elsewhere is only another spelling of |."""
    varying, groups = node.children
    return "||" in node.span.source[varying.span.end : groups.span.start]


def nests(node: Node) -> list[tuple[Node, ...]]:
    """The groups after the bar: a / b stands for a and a:b."""
    if node.kind == "group":
        return nests(node.children[0])
    if node.kind == "chain" and set(node.tags) == {":"}:
        return [tuple(x for child in node.children for x in nests(child)[-1])]
    if node.kind == "chain" and set(node.tags) == {"/"}:
        found: list[tuple[Node, ...]] = []
        for child in node.children:
            outer = found[-1] if found else ()
            found += [(*outer, *inner) for inner in nests(child)]
        return found
    if node.kind not in ("column", "derived", "call"):
        raise node.span.error(
            "After | comes the column that names the groups: (1 | a), (1 | a / b) for b within a, "
            "or (1 | a) + (1 | b). If | means 'or' here, wrap it all in I()."
        )
    return [(node,)]


def grouping_inputs(predictors: Node) -> set[str]:
    """The columns that name groups, among the terms that are added together."""
    if predictors.is_call("strata"):
        return set(predictors.inputs)
    if is_random_term(predictors):
        return set(predictors.children[-1].inputs)
    children = predictors.children if predictors.kind in ("chain", "group") else ()
    return {name for child in children for name in grouping_inputs(child)}
