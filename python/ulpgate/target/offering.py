"""A target's ops by name, of which the user's own are loaded only when they are needed.

Loading one runs its reference many times. So a run that names its ops loads only those. And where
each worker must open the target for itself, as on a GPU, only the first loads them all: it leaves
what C must be told of them, and the others load each at its first case.
"""

import json

from ulpgate import api
from ulpgate.api import Declaration
from ulpgate.checking import CannotRun
from ulpgate.reference import native
from ulpgate.target import abi, ops, seeding
from ulpgate.target.devices import Cpu
from ulpgate.target.opening import SignatureOf


class Offering:
    def __init__(
        self, declarations: list[Declaration], signature_of: SignatureOf, device: Cpu
    ) -> None:
        self._declarations, self._signature_of, self._device = declarations, signature_of, device
        self._loaded: dict[str, ops.Op] = {}
        has_own = any(declared.own for declared in declarations)
        names = [declared.op for declared in declarations]
        left = json.loads(native.offers_left() or "{}") if has_own else {}
        # Each with the number of its declaration.
        self.offers: list[tuple[int, ops.Offer]] = left.get("offers", [])
        if left.get("names") != names:
            wanted = self._wanted(native.only() if has_own else [])
            self.offers = [(n, ops.offer_of(op)) for n in wanted for op in self._load(n)]
            if has_own:
                native.leave_offers(json.dumps({"names": names, "offers": self.offers}))
        self._numbers = {offer["op"]: number for number, offer in self.offers}

    def _wanted(self, only: list[str]) -> list[int]:
        """All of them if some name is unknown, so that the error can list them."""

        def may_give(declared: Declaration, name: str) -> bool:
            return declared.op in {name, name.rpartition("_")[0]} or f"own_{declared.op}" in name

        numbered = list(enumerate(self._declarations))
        is_narrow = only and all(
            self._signature_of(abi.encode(name)) or any(may_give(d, name) for _, d in numbered)
            for name in only
        )
        wanted = [n for n, d in numbered if not d.own or any(may_give(d, name) for name in only)]
        return wanted if is_narrow and wanted else [n for n, _ in numbered]

    def _load(self, number: int, is_known: bool = False) -> list[ops.Op]:
        declared = self._declarations[number]
        if declared.own and (fatal := native.begin_loading(number)):
            declared = declared._replace(failure=fatal)
        with seeding.alike_in_every_process():
            loaded = ops.load(declared, self._signature_of, self._device, is_known)
        if declared.own:
            native.begin_loading(-1)
        self._loaded |= {op.declaration.op: op for op in loaded}
        return loaded

    def __getitem__(self, name: str) -> ops.Op:
        if name not in self._loaded:
            with api.compiling():
                loaded = self._load(self._numbers[name], is_known=True)
            if name not in self._loaded:
                raise CannotRun(loaded[0].failure or f"{name} is not loaded alike by each worker")
        return self._loaded[name]
