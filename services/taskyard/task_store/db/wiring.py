"""How a layer reaches those above it without importing them. `api/wiring.py` fills this in.

A layer *announces* a fact, and listeners above it react in the same transaction. For an answer from above,
it declares a small base class, and asks for the *extensions* that implement it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Wiring:
    """The listeners of each type of fact, and the extensions. Both are used in the order given."""

    listeners: Mapping[type, Sequence[Callable[[Any, Any], object]]] = field(default_factory=dict)
    extensions: Sequence[object] = ()
    _by_class: dict[type, list[Any]] = field(default_factory=dict, init=False)

    def extensions_of(self, base: type) -> list[Any]:
        """The extensions that are of this class."""
        if base not in self._by_class:
            self._by_class[base] = [each for each in self.extensions if isinstance(each, base)]
        return self._by_class[base]
