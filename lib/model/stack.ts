import type { StackFrame } from './allocations.js';

/** Installed packages, a runtime's own files, native code and generated code. */
const LIBRARY_FILE =
  /[\\/](?:site-packages|dist-packages|node_modules|lib(?:64)?[\\/]python[\d.t]*|python[\d.]*[\\/]lib|torchinductor_[^\\/]*)[\\/]|^(?:node:|<(?!stdin|string|ipython)|\?*$)|\.(?:c|cc|cpp|cu|h|so)$/i;

export function isUserFrame({ file }: StackFrame): boolean {
  return !LIBRARY_FILE.test(file);
}

/** The frame to show for a stack: the innermost that is the user's own, else the innermost. */
export function userFrame(stack: readonly StackFrame[]): StackFrame | null {
  return stack.find(isUserFrame) ?? stack[0] ?? null;
}
