"""Joins the agent to PyTorch. Each hook is set up by itself, so that a release which lacks one loses only that."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import wraps
from threading import get_ident
from types import FrameType
from typing import TYPE_CHECKING, Any

from ..guard import guarded
from ..protocol import announce
from ..timer import Timer
from .cards import FRAMEWORK
from .data_wait import DataWait
from .dynamo import CompiledCall, compiling_test, never_compile, uncompiled
from .history import History
from .module_calls import ModuleCalls
from .steps import Steps
from .weights import Weights

if TYPE_CHECKING:
    from .session import Session
    from .step_trace import StepTrace

_TRACES_STEPS = bool(os.environ.get("GPUSCOPE_BATCH_SIZE"))
_PEAK_RESETS = ("_cuda_resetPeakMemoryStats", "_accelerator_resetPeakStats")
_COUNT_RESETS = ("_cuda_resetAccumulatedMemoryStats", "_accelerator_resetAccumulatedStats")
_HISTORY_SWITCHES = ("_cuda_record_memory_history", "_cuda_record_memory_history_legacy")
# DataParallel calls its replicas from threads that start in this file.
_REPLICA_FILE = os.path.join("parallel", "parallel_apply.py")

_module_calls: list[ModuleCalls] = []


def intercept_module_calls(extension: Any) -> None:
    if not _module_calls:
        _module_calls.append(ModuleCalls(extension))


def attach(torch: Any) -> None:
    # A folder of the job's may have the name, or the job may load PyTorch again.
    if "_C" in vars(torch) and not _Hooks.is_attached:
        _Hooks.is_attached = True
        _Hooks(torch)


class _Hooks:
    is_attached = False

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._pid = os.getpid()
        self._session: Session | None = None
        self._trace: StepTrace | None = None
        self._traced = self._safely("tracing a step", self._tell_trace)
        self._steps = Steps()
        self._weights = Weights(torch)
        self._data_wait = DataWait()
        self._history = History(torch)
        self._has_called_module = True
        self._backward_id: Callable[[], int] = getattr(torch._C, "_current_graph_task_id", lambda: -1)

        announce(FRAMEWORK, torch.__version__)
        for calls in _module_calls:
            calls.protect()
        self._safely("watching optimisers", self._hook_optimizers)()
        self._safely("timing data loaders", self._hook_loaders)()
        self._safely("watching the allocator's settings", self._hook_settings)()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forked)
        torch.cuda._lazy_call(self._safely("starting", self._start))

    def _safely(self, doing: str, function: Callable[..., None]) -> Callable[..., None]:
        return uncompiled(self._torch._C, guarded(FRAMEWORK, doing, function))

    def _before(self, owner: object, names: tuple[str, ...], doing: str, callback: Callable[..., None]) -> None:
        """Has each of these functions that exists first give its positional arguments to the callback."""
        safe_callback = self._safely(doing, callback)

        def wrap(function: Callable[..., object]) -> Callable[..., object]:
            @wraps(function)
            def call(*args: object, **keywords: object) -> object:
                safe_callback(*args)
                return function(*args, **keywords)

            never_compile(self._torch._C, call)
            return call

        for name in names:
            if hasattr(owner, name):
                setattr(owner, name, wrap(getattr(owner, name)))

    def _start(self) -> None:
        """Runs inside PyTorch's own start of CUDA, before the first allocation."""
        from .session import Session

        torch = self._torch
        if self._pid != os.getpid():
            announce(FRAMEWORK, torch.__version__)
        session = self._session = Session(torch, self._steps, self._weights, self._data_wait, self._history)
        Timer(guarded(FRAMEWORK, "reading the allocator", session.tick), self._safely("the last reading", self._finish))
        if _TRACES_STEPS:
            self._safely("tracing a step", self._start_trace)()
        for calls in _module_calls:
            listener = self._safely("reading the allocator", self._module_called)
            guarded(FRAMEWORK, "finding steps", calls.listen)(torch.nn.Module, listener)
        if hasattr(torch._C, "_cuda_attach_out_of_memory_observer"):
            observer = self._safely("reading a failure", self._failed)
            guarded(FRAMEWORK, "watching for failures", torch._C._cuda_attach_out_of_memory_observer)(observer)

    def _start_trace(self) -> None:
        from .step_trace import StepTrace

        trace = self._trace = StepTrace(self._torch, self._history, self._weights)
        for calls in _module_calls:
            calls.any_listener = self._safely("tracing a step", trace.any_module_called)

    def _tell_trace(self, tell: Callable[[StepTrace], None]) -> None:
        if self._trace:
            tell(self._trace)
            if not self._trace.is_in_first_step:
                for calls in _module_calls:
                    calls.any_listener = None
            if self._trace.is_done:
                self._trace = None

    def _stop(self) -> Session | None:
        session, self._session, self._trace = self._session, None, None
        for calls in _module_calls:
            calls.stop()
        return session

    def _finish(self) -> None:
        self._traced(lambda trace: trace.finish())
        session = self._stop()
        if session:
            session.finish()

    def _forked(self) -> None:
        """A child cannot use the CUDA that its parent started. If that had not, the child's own start is ahead."""
        self._stop()
        self._data_wait.restart()
        self._steps = Steps()

    def _failed(self, index: int, request_bytes: int, *_sizes: object) -> None:
        if self._session:
            self._session.failed(index)
            self._traced(lambda trace: trace.failed(index, request_bytes))

    def _module_called(self, frame: FrameType) -> None:
        caller = frame.f_back
        caller = caller.f_back if caller and caller.f_code.co_filename == frame.f_code.co_filename else caller
        # A checkpoint calls its modules again during the backward pass.
        if (caller and caller.f_code.co_filename.endswith(_REPLICA_FILE)) or self._backward_id() != -1:
            return
        module = frame.f_locals["self"]
        self._has_called_module = True
        self._weights.add_module(module)
        is_boundary = self._steps.module_called(id(module))
        if self._trace:
            self._traced(lambda trace: trace.model_called(frame, is_boundary))
        if is_boundary and self._session:
            self._data_wait.thread = get_ident()
            self._session.step_point(is_boundary=True)
        if self._session:
            self._session.module_called(frame)

    def _optimizer_stepped(self, optimizer: object, frame: FrameType) -> None:
        # A step inside another, as through super().step(), has the same wrapper further out.
        caller = frame.f_back
        while caller and caller.f_code is not frame.f_code:
            caller = caller.f_back
        if caller is None:
            ends_step = self._steps.optimizer_stepped(optimizer)
            if ends_step:
                self._step_ended()
            if self._trace:
                self._traced(lambda trace: trace.optimizer_ended(ends_step))

    def _compiled_optimizer_stepped(self) -> None:
        self._steps.compiled_optimizer_stepped()
        self._step_ended()
        self._traced(lambda trace: trace.optimizer_ended(True))

    def _step_ended(self) -> None:
        if not self._session:
            return
        self._session.optimizer_stepped()
        # A job with no modules, or only compiled ones, has no better point.
        if not self._has_called_module:
            self._session.step_point(is_boundary=False)
        self._has_called_module = False

    def _hook_optimizers(self) -> None:
        optimizers = sys.modules["torch.optim.optimizer"]
        # Before PyTorch 2.0, steps are the calls of the model.
        if not hasattr(optimizers, "register_optimizer_step_post_hook"):
            return
        stepped = self._safely("counting steps", self._optimizer_stepped)
        compiled_step = CompiledCall(self._torch._C, self._safely("counting steps", self._compiled_optimizer_stepped))

        is_compiling = compiling_test(self._torch)

        def after_step(optimizer: object, _args: object, _keywords: object) -> None:
            if is_compiling():
                compiled_step.token = None
            else:
                stepped(optimizer, sys._getframe(1))

        def before_step(*_args: object) -> None:
            if not is_compiling() and self._trace:
                self._traced(lambda trace: trace.optimizer_starts())

        def created(optimizer: object) -> None:
            self._steps.has_optimizer = True
            self._weights.add_optimizer(optimizer)

        never_compile(self._torch._C, after_step)
        optimizers.register_optimizer_step_post_hook(after_step)
        if _TRACES_STEPS:
            never_compile(self._torch._C, before_step)
            optimizers.register_optimizer_step_pre_hook(before_step)
        self._before(optimizers.Optimizer, ("_patch_step_function",), "watching optimisers", created)

    def _hook_loaders(self) -> None:
        loaders = sys.modules["torch.utils.data.dataloader"]
        # Starting the workers, at each epoch, is part of the wait.
        for owner, name in ((loaders._BaseDataLoaderIter, "__next__"), (loaders.DataLoader, "__iter__")):
            timed = self._data_wait.timed(getattr(owner, name))
            never_compile(self._torch._C, timed)
            setattr(owner, name, timed)

    def _hook_settings(self) -> None:
        def before_reset(of_counts: bool) -> None:
            if self._session:
                self._session.before_reset(of_counts)

        extension = self._torch._C
        self._before(extension, _PEAK_RESETS, "keeping the peak", lambda *_: before_reset(False))
        self._before(extension, _COUNT_RESETS, "keeping the counts", lambda *_: before_reset(True))
        self._before(extension, _HISTORY_SWITCHES, "handing over the history", lambda *_: self._history.yield_to_job())
