"""Give one chance to horses that the races cannot yet tell apart (Proietti §2.2)."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from backtester.arrays import Floats, Ints
from backtester.compiled import kernel, step
from backtester.errors import ParameterError, number, one_of
from backtester.games import inputs
from backtester.games.learners.learner import Learner

TIE = 1e-9  # log evidences this close are equal
MAX_WINS = 10**7
MAX_EXACT = 100  # horses; the work grows with their cube


class Partition(NamedTuple):
    blocks: list[list[int]]
    """The horses that share a chance, by position, from the fewest wins to the most."""
    log_evidence: float
    chances: Floats


class EvidenceTables(NamedTuple):
    """What the evidence is made of, for a Dirichlet prior of `a` on each block."""

    a: float
    block: Floats  # lnΓ(K + a) − lnΓ(a), by a block's wins K
    size: Floats  # ln m, by its horses m
    number: Floats  # lnΓ(aN) − lnΓ(t + aN), by the number of blocks N


class ModelSelection(Learner):
    """Groups the horses so as to maximise the Bayesian evidence, with one chance for a group.

    Args:
        method: "exact", the default, or "greedy", which merges neighbours as the thesis does and
            often stops short of the best.
        a: The Dirichlet prior's pseudo-count for each group. The default is 1.

    Example:
        >>> from backtester.games import ModelSelection
        >>> ModelSelection().partition([50, 48, 5]).blocks
        [[2], [0, 1]]
    """

    def __init__(self, method: str = "exact", a: float = 1.0) -> None:
        self.method = one_of("method", method, ("exact", "greedy"))
        self.a = number("a", a, at_least=1e-6, at_most=1e6)

    def estimate(self, wins: Ints, implied: Floats) -> Floats:
        return self._select(wins)[0]

    def partition(self, wins: inputs.Numbers) -> Partition:
        """The grouping that is chosen, with its log evidence and chances.

        Args:
            wins: Each horse's count of wins.
        """
        row = inputs.vector("wins", wins)
        inputs.check_each("wins", row, (row >= 0) & (row == row.round()), "Wins are counts.")
        if not 1 <= len(row) <= inputs.MAX_HORSES or row.sum() > MAX_WINS:
            raise ParameterError(
                f"wins must count at most {MAX_WINS:,} races of 1 to {inputs.MAX_HORSES:,} horses."
            )
        chances, order, edges, evidence = self._select(row.astype(np.int64)[None])
        blocks = np.split(order, edges[1 : edges.argmax()])
        return Partition([sorted(block.tolist()) for block in blocks], evidence, chances[0])

    def _select(self, wins: Ints) -> tuple[Floats, Ints, Ints, float]:
        """Every trial's chances; and the last one's order of horses, blocks and evidence."""
        horses, races = wins.shape[1], int(wins[0].sum())
        if (exact := self.method == "exact") and horses > MAX_EXACT:
            raise ParameterError(
                f"Exact model selection takes up to {MAX_EXACT} horses, not {horses:,}. "
                'Use ModelSelection("greedy").'
            )
        weights = self.a * np.arange(1, horses + 1)
        tables = EvidenceTables(
            self.a,
            _block_table(self.a, 1 << races.bit_length()),
            np.log(np.arange(horses + 1).clip(1)),
            np.array([0, *(math.lgamma(w) - math.lgamma(races + w) for w in weights)]),
        )
        chances, order = np.empty(wins.shape), np.arange(horses)
        totals, edges = np.zeros((2, horses + 1), np.int64)
        scores = np.empty((2, horses + 1, horses + 1))
        evidence = select(wins.copy(), tables, exact, order, totals, edges, scores, chances)
        return chances, order, edges, evidence


@lru_cache(4)
def _block_table(a: float, size: int) -> Floats:
    from scipy.special import gammaln

    return gammaln(np.arange(size) + a) - gammaln(a)  # type: ignore[no-any-return]


@kernel
def select(
    wins: Ints,
    tables: EvidenceTables,
    exact: bool,
    order: Ints,
    totals: Ints,
    edges: Ints,
    scores: Floats,
    chances: Floats,
) -> float:
    """Block q holds the horses from `edges[q]` to `edges[q + 1]` in `order` of their wins."""
    evidence = 0.0
    for trial in range(len(wins)):
        rank(wins[trial], order, totals)
        if exact:
            blocks = best_blocks(totals, tables, edges, scores[0], scores[1])
        else:
            blocks = merged_blocks(totals, tables, edges)
        evidence, weight = tables.number[blocks], totals[-1] + tables.a * blocks
        for block in range(blocks):
            first, stop = edges[block], edges[block + 1]
            evidence += score(totals, tables, first, stop)
            chance = (totals[stop] - totals[first] + tables.a) / ((stop - first) * weight)
            for place in range(first, stop):
                chances[trial, order[place]] = chance
        share_ties(wins[trial], order, chances[trial])
    return evidence


@step
def share_ties(wins: Ints, order: Ints, chances: Floats) -> None:
    """Give horses with equal wins their mean chance, since a strong prior can separate them."""
    first, total = 0, 0.0
    for place in range(len(order)):
        total += chances[order[place]]
        if place + 1 == len(order) or wins[order[place + 1]] != wins[order[place]]:
            for tied in range(first, place + 1):
                chances[order[tied]] = total / (place + 1 - first)
            first, total = place + 1, 0.0


@step
def rank(wins: Ints, order: Ints, totals: Ints) -> None:
    """Sort by insertion, since one trial's order is nearly the next one's; then cumulate."""
    for place in range(1, len(order)):
        horse, at = order[place], place
        while at > 0 and (wins[order[at - 1]], order[at - 1]) > (wins[horse], horse):
            order[at] = order[at - 1]
            at -= 1
        order[at] = horse
    for place in range(len(order)):
        totals[place + 1] = totals[place] + wins[order[place]]


@step
def score(totals: Ints, tables: EvidenceTables, first: int, stop: int) -> float:
    won = totals[stop] - totals[first]
    return tables.block[won] - won * tables.size[stop - first]  # type: ignore[no-any-return]


@step
def tied_blocks(totals: Ints, edges: Ints) -> int:
    """A block for each number of wins."""
    blocks = 1
    for place in range(1, len(totals) - 1):
        edges[blocks] = place
        blocks += totals[place + 1] - totals[place] > totals[place] - totals[place - 1]
    edges[blocks] = len(totals) - 1
    return blocks


@step
def merged_blocks(totals: Ints, tables: EvidenceTables, edges: Ints) -> int:
    """Start from the horses with equal wins, and make the best merger while any gains."""
    for blocks in range(tied_blocks(totals, edges), 1, -1):
        merger = best_merger(totals, tables, edges, blocks)
        if not merger:
            return blocks
        for edge in range(merger, blocks):
            edges[edge] = edges[edge + 1]
    return 1


@step
def best_merger(totals: Ints, tables: EvidenceTables, edges: Ints, blocks: int) -> int:
    """The edge whose removal adds most to the evidence, or 0 if none adds anything."""
    best, most = 0, tables.number[blocks] - tables.number[blocks - 1]
    for edge in range(1, blocks):
        first, middle, stop = edges[edge - 1], edges[edge], edges[edge + 1]
        apart = score(totals, tables, first, middle) + score(totals, tables, middle, stop)
        gain = score(totals, tables, first, stop) - apart
        if gain > most + TIE:
            best, most = edge, gain
    return best


@step
def best_blocks(
    totals: Ints, tables: EvidenceTables, edges: Ints, last: Floats, best: Floats
) -> int:
    """For a given number of blocks the evidence is a sum over them, so the best is found exactly.

    `best[n, stop]` scores the first `stop` horses in n blocks, and `last[stop, first]` one block.
    """
    horses, blocks = len(totals) - 1, 1
    for stop in range(1, horses + 1):
        for first in range(stop):
            last[stop, first] = score(totals, tables, first, stop)
        best[1, stop] = last[stop, 0]
    for n in range(2, horses + 1):
        for stop in range(n, horses + 1):
            highest = -np.inf
            for first in range(n - 1, stop):
                highest = max(highest, best[n - 1, first] + last[stop, first])
            best[n, stop] = highest
        if best[n, horses] + tables.number[n] > best[blocks, horses] + tables.number[blocks] + TIE:
            blocks = n
    edges[blocks] = stop = horses
    for n in range(blocks, 1, -1):
        first = n - 1
        while best[n - 1, first] + last[stop, first] < best[n, stop]:
            first += 1
        edges[n - 1] = stop = first
    return blocks
