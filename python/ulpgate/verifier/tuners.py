"""Chooses for a solution's autotuners. A timing could take any configuration, so each case takes
the next."""

from collections.abc import Iterator


class Turns:
    """A tuning.Chooser. A kernel's first launch is as if it tuned, which can spoil it."""

    def __init__(self) -> None:
        self._number, self._most = -1, 1
        self._launched: set[str] = set()
        self._taken: dict[str, str] = {}

    def configuration(self, kernel: str, count: int) -> tuple[int, bool]:
        self._most = max(self._most, count)
        return self._number % count, kernel not in self._launched

    def configured(self, kernel: str, number: int, words: str) -> None:
        self._launched.add(kernel)
        self._taken[kernel] = words

    def advance(self) -> None:
        self._number += 1
        self._taken = {}

    def through_all(self) -> Iterator[None]:
        """Takes each of the other configurations, as tuning would, and then its own again."""
        own = self._number
        for _ in range(self._most - 1):
            self.advance()
            yield
        self._number = own

    def taken(self) -> str:
        return "; ".join(f"{kernel}: {words}" for kernel, words in self._taken.items())
