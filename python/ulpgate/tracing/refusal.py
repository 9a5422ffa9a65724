"""Why a reference has no trace."""


class Refusal(Exception):
    """`place` is the user's line. Unless it is `final`, other sizes may fare better."""

    def __init__(self, reason: str, place: str = "", *, final: bool = False) -> None:
        super().__init__(reason)
        self.place, self.final = place, final
