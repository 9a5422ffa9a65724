"""Has every autotuner take its nth configuration, and notes which that was."""


class Tuners:
    """A tuning.Chooser. A launch with a new key is as if it tuned, which can spoil it."""

    def __init__(self, number: int = 0) -> None:
        self.begin(number)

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
