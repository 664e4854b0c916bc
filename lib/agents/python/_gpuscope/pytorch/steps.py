"""Finds a job's steps, and the boundary between them, in its calls of modules and optimisers."""

from __future__ import annotations

from weakref import ref

# Bounds what is remembered of a job that keeps making modules or optimisers.
_MOST_KEYS = 4096
# An optimiser has been left behind once another has stepped this often without it.
_MOST_STEPS_ALONE = 16
# A loop is a new one, and not part of a step, once it has run twice as long as in any step, and this many calls more.
_SPARE_CALLS = 4


class Steps:
    """A boundary is the first call of a module after the optimiser's step: by then, the step's outputs are gone.

    With no optimiser at work, it is each call of the module that the outermost loop repeats.
    """

    def __init__(self) -> None:
        self.count = 0
        self.has_optimizer = False
        self._awaits_boundary = False
        # For each optimiser, by id: itself, and its steps since the leading one's last.
        self._optimizers: dict[int, tuple[ref[object], int]] = {}
        self._leader: int | None = None
        self._leader_steps = 0
        # Calls of modules are numbered. For each module: its first and last call since the optimiser's step, and
        # how often it has been called since the last boundary.
        self._clock = 0
        self._modules: dict[int, tuple[int, int]] = {}
        self._calls: dict[int, int] = {}
        self._most_calls = 0
        # The module whose calls are boundaries while no optimiser steps, known by its first call.
        self._anchor: int | None = None

    def optimizer_stepped(self, optimizer: object) -> bool:
        """Says whether it ends a step. Of several optimisers, the last to join does, as a GAN's generator's."""
        key = id(optimizer)
        known, steps_alone = self._optimizers.get(key, (None, 0))
        is_new = known is None or known() is not optimizer
        if len(self._optimizers) >= _MOST_KEYS:
            self._optimizers.clear()
        if key == self._leader and not is_new:
            self.count += 1
            self._leader_steps += 1
        elif is_new:
            leader = self._optimizers.get(self._leader or 0)
            joins_first_step = self._leader_steps == 1 and leader is not None and leader[0]() is not None
            self.count += not joins_first_step
            self._leader, self._leader_steps = key, 1
        elif steps_alone >= _MOST_STEPS_ALONE:
            self.count += steps_alone + 1
            self._leader, self._leader_steps = key, steps_alone + 1
        else:
            self._optimizers[key] = (ref(optimizer), steps_alone + 1)
            return False
        self._optimizers[key] = (ref(optimizer), 0)
        if self._leader_steps > 1:
            self._optimizers = {other: (held, 0) for other, (held, _) in self._optimizers.items() if held() is not None}
        self._end_step()
        return True

    def compiled_optimizer_stepped(self) -> None:
        self.count += 1
        self._end_step()

    def _end_step(self) -> None:
        if self._anchor is None:
            self._most_calls = max([self._most_calls, *self._calls.values()])
        self.has_optimizer = self._awaits_boundary = True
        self._anchor = None
        self._modules.clear()
        self._calls.clear()

    def module_called(self, key: int) -> bool:
        """Takes the id of a module that no other module called. Says whether this is a boundary."""
        if len(self._modules) >= _MOST_KEYS:
            self._modules.clear()
            self._calls.clear()
        self._clock += 1
        first_call, last_call = self._modules.get(key, (self._clock, self._clock))
        self._modules[key] = (first_call, self._clock)
        calls = self._calls[key] = self._calls.get(key, 0) + 1
        if self._awaits_boundary:
            self._awaits_boundary = False
            return True

        is_repeat = last_call < self._clock
        if self._anchor is None and not self.has_optimizer:
            is_boundary = is_repeat
            self.count += self._clock == 1
        else:
            # A module that was first called before the anchor, and comes round again, is in a loop further out.
            is_outer = is_repeat and self._anchor is not None and first_call <= self._anchor
            is_boundary = is_outer or calls > 2 * self._most_calls + _SPARE_CALLS
            if is_outer and not self.has_optimizer:
                self._most_calls = max(self._most_calls, self._clock - last_call - 1)
        if is_boundary:
            self._anchor = first_call
            self._calls.clear()
            self.count += not self.has_optimizer
        return is_boundary
