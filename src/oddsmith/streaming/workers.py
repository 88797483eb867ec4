"""Parts that stay on Dask's workers. Work travels to them, and only its sums travel back."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from oddsmith.data.sketches import added
from oddsmith.errors import FitError, OptionError
from oddsmith.parallel import alone, one_blas_thread
from oddsmith.progress import progress
from oddsmith.streaming.part import Batch, Part
from oddsmith.streaming.parts import Item, Parts, Result, Steps

try:
    import dask
    import distributed
except ImportError:
    raise OptionError(
        'A cluster needs oddsmith\'s dask extra. In its folder, run: pip install ".[dask]"'
    ) from None

Job = tuple[str, Callable[..., Part], Sequence[Any]]  # A name, a reader, and tasks that it takes.
_FAN_IN = 32  # Results that one task adds up.


def current_client() -> distributed.Client | None:
    with contextlib.suppress(ValueError):
        return distributed.get_client()
    return None


def connect(scheduler: Any) -> distributed.Client:
    if isinstance(scheduler, distributed.Client):
        return scheduler
    try:
        return distributed.Client(str(scheduler), timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OptionError(
            f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler`, and pass "
            f"the address that it prints. ({error})"
        ) from None


@dataclass(frozen=True)
class _Held:
    """A part on a worker. Dask goes by its size, and would freely move one that seemed small."""

    origin: str
    value: Any
    size: int

    def __sizeof__(self) -> int:
        return self.size

    def __call__(self) -> Any:
        return self.value


def _loaded(origin: str, read: Callable[..., Part], columns: int, *inputs: Any) -> _Held:
    part = Batch(origin, 0, partial(read, *inputs)).through(())
    return _Held(origin, part, 8 * part.height * columns)


def _worked(steps: Steps, held: _Held) -> Any:
    with alone(), one_blas_thread:
        return Batch(held.origin, 0, held).through(steps)


def _advanced(steps: Steps, held: _Held) -> _Held:
    return replace(held, value=_worked(steps, held))


def _added(*results: Any) -> Any:
    return functools.reduce(added, results)


def _alone_in_list(result: Result) -> list[Result]:
    return [result]


@dataclass(frozen=True)
class OnWorkers(Parts[Item]):
    """Without a `client`, Dask's own scheduler makes the parts again in each pass."""

    tasks: Sequence[Any]
    client: distributed.Client | None
    steps: Steps = ()

    @classmethod
    def reading(cls, jobs: Iterable[Job], columns: int, client: Any) -> Parts[Part]:
        tasks = [
            dask.delayed(partial(_loaded, origin, read, columns))(*inputs)
            for origin, read, inputs in jobs
        ]
        return OnWorkers[Part](tasks, client).kept()

    def then(self, step: Callable[[Item], Result]) -> Parts[Result]:
        return OnWorkers(self.tasks, self.client, (*self.steps, step))

    def kept(self) -> Parts[Item]:
        if self.client is None:
            return self
        tasks = map(dask.delayed(partial(_advanced, self.steps)), self.tasks)
        return OnWorkers(
            self.client.persist(list(tasks if self.steps else self.tasks)), self.client
        )

    def total(self, work: Callable[[Item], Result], doing: str) -> Result:
        results = list(map(dask.delayed(partial(_worked, (*self.steps, work))), self.tasks))
        while len(results) > _FAN_IN:
            starts = range(0, len(results), _FAN_IN)
            results = [dask.delayed(_added)(*results[k : k + _FAN_IN]) for k in starts]
        # Workers on this machine can be asked directly, which spares a copy through the scheduler.
        is_local = isinstance(getattr(self.client, "cluster", None), distributed.LocalCluster)
        route = {"direct": True} if is_local else {}
        with progress(doing), self._reporting():
            total: Result = _added(*dask.compute(*results, scheduler=self.client, **route))
        return total

    def each(self, work: Callable[[Item], Result], doing: str) -> Iterator[Result]:
        return iter(self.then(work).total(_alone_in_list, doing))

    def first(self, work: Callable[[Item], Result]) -> Result:
        return replace(self, tasks=self.tasks[:1]).total(work, "Reading")

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        if self.client is not None and self.client.status != "running":
            raise FitError("The connection to the cluster, which held the rows, is closed.")
        try:
            yield
        except distributed.KilledWorker:
            raise FitError(
                "Workers keep dying on the same partition. Give them more memory, or make the "
                "partitions smaller."
            ) from None
        except distributed.client.FutureCancelledError as error:
            raise FitError(f"The cluster no longer holds the rows: {error}") from None
