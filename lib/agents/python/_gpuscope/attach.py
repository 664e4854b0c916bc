"""Waits for the job to import a framework. Every Python process of a job loads this file, so it imports little."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

# For each of the job's modules: its framework, and the function of ours that is given it once it has run.
_HANDLERS = {
    "torch._C": ("pytorch", "pytorch.hooks", "intercept_module_calls"),
    "torch": ("pytorch", "pytorch.hooks", "attach"),
    "jax": ("jax", "counters", "attach_jax"),
    "tensorflow": ("tensorflow", "counters", "attach_tensorflow"),
    "cupy": ("cupy", "counters", "attach_cupy"),
}


def _handle(name: str, module: ModuleType) -> None:
    framework, file, function = _HANDLERS[name]

    def start() -> None:
        getattr(__import__(f"_gpuscope.{file}", fromlist=[function]), function)(module)

    try:
        from .guard import guarded
    except Exception:
        # gpuscope has been removed or replaced since this process started.
        return
    guarded(framework, "attaching", start)()


class _ImportWatcher:
    """A finder that finds nothing itself. It stays, since libraries look for a framework without importing it."""

    def __init__(self) -> None:
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        # Another watcher of imports may ask every finder in turn, as this does.
        if name not in _HANDLERS or name in self._searching:
            return None
        self._searching.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._searching.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _WatchedLoader(spec)  # type: ignore[assignment]
        return spec


class _WatchedLoader:
    """Stands in for a loader until its module runs, so that the module only ever sees the real one."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader = spec.loader

    def __getattr__(self, name: str) -> object:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        try:
            self._loader.exec_module(module)  # type: ignore[union-attr]
        except BaseException as error:
            # From Python 3.11, this keeps our frame out of the traceback.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        _handle(self._spec.name, module)


def attach() -> None:
    sys.meta_path.insert(0, _ImportWatcher())
    # A .pth file runs before sitecustomize, and may have imported a framework.
    for name in _HANDLERS:
        if name in sys.modules:
            _handle(name, sys.modules[name])
