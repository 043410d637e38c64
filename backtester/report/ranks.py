"""Where an asset ranked at a decision, and why that picked it or did not."""

from collections.abc import Iterator, Sequence

import numpy as np

from backtester.arrays import Floats
from backtester.contracts.rankings import REJECTED, Ranking, places_of
from backtester.report.formats import significant


def rank_sentences(rankings: Sequence[Ranking], asset: int, row: int) -> Iterator[str]:
    """One for each `Rank` that judged the asset, the innermost first."""
    for ranking in rankings:
        by = f" by {ranking.by}" * (len(rankings) > 1)
        for scores in ranking.scores[ranking.rows == row][:1]:
            if scores[asset] == REJECTED:
                yield f"A filter rejected it, so it was not ranked{by}."
            elif not np.isnan(scores[asset]):
                yield rank_sentence(ranking, scores, asset, by)


def rank_sentence(ranking: Ranking, scores: Floats, asset: int, by: str) -> str:
    own, group = scores[asset], ranking.groups[asset] if ranking.groups else ""
    rivals = scores[np.array(ranking.groups) == group] if ranking.groups else scores
    rivals = np.sort(rivals[np.isfinite(rivals)])[::-1]
    place = f"{'joint ' * int((rivals == own).sum() > 1)}{ordinal(int((rivals > own).sum()) + 1)}"
    where = f"{place} of {len(rivals)}{f' in {group}' * bool(group)}"
    text = f"It ranked {where}{by}, with {significant(own)}"
    missed = []
    for end, size, side in (("top", ranking.top, 1), ("bottom", ranking.bottom, -1)):
        if count := places_of(size, len(rivals)):
            needed = rivals[::side][:count][-1]
            if side * own >= side * needed:
                return f"{text}, which put it in the {end} {count}."
            missed.append(f"the {end} {count} needed {significant(needed)}")
    return f"{text}, but {' and '.join(missed)}." if missed else f"{text}."


def ordinal(number: int) -> str:
    last = 0 if 10 < number % 100 < 14 else number % 10
    return f"{number}{ {1: 'st', 2: 'nd', 3: 'rd'}.get(last, 'th') }"
