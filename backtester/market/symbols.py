"""Matching a table's symbols to those of the prices."""

from functools import lru_cache

PUNCTUATION = str.maketrans("./ ", "---")


@lru_cache(8)  # a stream asks on every bar
def places_in(names: tuple[str, ...], symbols: tuple[str, ...]) -> tuple[int, ...]:
    """Each symbol's place among `names`, or −1.

    Sources differ in case, and in how they mark a share class, so "brk.b" stands for BRK-B unless
    it is itself one of the symbols.
    """
    exact, taken = {name: place for place, name in enumerate(names)}, set(symbols)
    loose = {plainly(name): place for name, place in exact.items() if name not in taken}
    return tuple(exact.get(symbol, loose.get(plainly(symbol), -1)) for symbol in symbols)


def plainly(symbol: str) -> str:
    return symbol.upper().translate(PUNCTUATION)
