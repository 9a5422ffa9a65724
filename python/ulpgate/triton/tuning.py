"""Has each of Triton's autotuners take the configuration that the case says, and time none."""

import contextlib
import functools
import traceback
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from triton.runtime.autotuner import Autotuner

_UNFIT = ("OutOfResources", "CompileTimeAssertionFailure", "PTXASError")


class Chooser(Protocol):
    """As in ug_host."""

    def configuration(self, kernel: str, count: int, has_new_key: bool) -> tuple[int, bool]: ...
    def configured(self, kernel: str, number: int, words: str) -> None: ...


def take_over(chooser: Chooser) -> None:
    """Before anything else replaces a method of Autotuner."""
    run, bench = Autotuner.run, Autotuner._bench

    @functools.wraps(run)
    def chosen_run(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if len(self.configs) < 2:
            return run(self, *arguments, **keywords)
        kernel = self.base_fn.__name__
        self.nargs = dict(zip(self.arg_names, arguments, strict=False))
        configs, left = self.configs, list(self.prune_configs(keywords))
        # Whatever an earlier call with this key could have chosen, tuning would have kept.
        kept = vars(self).setdefault("_ulpgate_kept", {}).setdefault(_key(self, keywords), set())
        number, tunes = chooser.configuration(kernel, len(configs), not kept)
        allowed = set(map(id, left))
        kept |= {n for n, config in enumerate(configs) if id(config) in allowed}
        left = left if configs[number] in left or number not in kept else [configs[number], *left]
        first = left.index(configs[number]) if configs[number] in left else number % len(left)
        *others, last = left[first:] + left[:first]

        def launch(config: Any) -> Any:
            taken = configs.index(config) if config in configs else number
            chooser.configured(kernel, taken, str(config))
            alone = {"configs": [config] * (1 + tunes), "cache": {}, "cache_results": False}
            alone |= {"early_config_prune": None, "perf_model": None}
            alone |= {"_bench": functools.partial(bench, self), "do_bench": _launch_once}
            with _given(self, alone):
                return run(self, *arguments, **keywords)

        for config in others:
            try:
                return launch(config)
            except Exception as error:
                if not _is_unfit(error):
                    raise
        return launch(last)

    Autotuner.run = chosen_run


def _key(tuner: Any, keywords: dict[str, Any]) -> str:
    """By which Triton keeps a choice: the arguments that `key` names, and the dtypes."""
    named = {name: a for name, a in (tuner.nargs | keywords).items() if name in tuner.arg_names}
    dtypes = [argument.dtype for argument in named.values() if hasattr(argument, "dtype")]
    keyed = [named[name] for name in tuner.keys if name in named]
    return repr([[id(each) if hasattr(each, "data_ptr") else each for each in keyed], dtypes])


def _is_unfit(error: Exception) -> bool:
    """Whether tuning would pass over that configuration. The second is the interpreter's way."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    return type(error).__name__ in _UNFIT or last.name == "_new_static_assert"


def _launch_once(launch: Callable[[], None], **_: Any) -> list[float]:
    launch()
    return [0.0, 0.0, 0.0]


@contextlib.contextmanager
def _given(tuner: Any, attributes: dict[str, Any]) -> Iterator[None]:
    own = vars(tuner)
    old = {name: own[name] for name in attributes.keys() & own.keys()}
    own |= attributes
    try:
        yield
    finally:
        for name in attributes:
            del own[name]
        own |= old
