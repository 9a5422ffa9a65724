"""Has a solution's autotuners take the configuration that a call asks for."""


class Tuners:
    """A tuning.Chooser. A launch with a new key is as if it tuned, which can spoil it."""

    def __init__(self) -> None:
        self.begin(0)

    def begin(self, number: int) -> None:
        self._number = number
        self.most = 1  # configurations, of one that has been launched since
        self._taken: dict[str, str] = {}

    def configuration(self, kernel: str, count: int, has_new_key: bool) -> tuple[int, bool]:
        self.most = max(self.most, count)
        return self._number % count, has_new_key

    def configured(self, kernel: str, number: int, words: str) -> None:
        self._taken[kernel] = words

    def taken(self) -> str:
        return "; ".join(f"{kernel}: {words}" for kernel, words in self._taken.items())
