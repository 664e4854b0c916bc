import { MOST_STACK_FRAMES, type StackFrame } from '../../model/allocations.js';
import { isUserFrame } from '../../model/stack.js';
import type { PickleValues, Value } from './pickle-values.js';

/** The number of the empty stack. */
export const NO_STACK = 0;

/** These live on the heap, so later frames are left out, and later stacks count as none. Real jobs have thousands. */
const MOST_FRAMES = 200_000;
const MOST_STACKS = 200_000;
/** PyTorch shares equal frames and stacks between entries, and these many are remembered at once. */
const MOST_REMEMBERED = 1_000_000;

const NATIVE_FILE = /^\?*$|\.(?:c|cc|cpp|cxx|cu|h|hpp|inc|S|so[.\d]*)$/;
/** The step of the backward pass that a native frame runs, such as AddmmBackward0. */
const AUTOGRAD_NODE = /^torch::autograd::(?:generated::)?(\w+Backward\d*|AccumulateGrad)::apply\b/;
const NATIVE_PLUMBING = /^(?:at|c10|torch|std)::|^(?:_|clone|start_thread|execute_native_thread)/;

interface Frame {
  number: number;
  /** A stack keeps only its frames of the first of these kinds that it has. */
  kind: 'python' | 'autograd' | 'native' | 'plumbing';
  frame: StackFrame;
  isOwn: boolean;
}

function classify(frame: StackFrame): Pick<Frame, 'kind' | 'frame'> {
  if (!NATIVE_FILE.test(frame.file)) return { kind: 'python', frame };
  const [, node] = AUTOGRAD_NODE.exec(frame.name ?? '') ?? [];
  if (node) return { kind: 'autograd', frame: { file: '<autograd>', line: 0, name: node } };
  return { kind: frame.line > 0 && !NATIVE_PLUMBING.test(frame.name ?? '') ? 'native' : 'plumbing', frame };
}

/** Cuts a stack to the limit, keeping the user's own frames, and then the innermost of the others. */
function shorten(frames: Frame[]): Frame[] {
  if (frames.length <= MOST_STACK_FRAMES) return frames;
  let room = MOST_STACK_FRAMES - frames.filter(({ isOwn }) => isOwn).length;
  return frames.filter(({ isOwn }) => isOwn || room-- > 0).slice(0, MOST_STACK_FRAMES);
}

function remember<Result>(results: Map<Value, Result>, value: Value, result: Result): Result {
  if (results.size >= MOST_REMEMBERED) results.clear();
  results.set(value, result);
  return result;
}

/** Numbers a snapshot's distinct stacks. */
export class Stacks {
  /** By number. Each is innermost first. */
  readonly all: StackFrame[][] = [[]];
  readonly #values: PickleValues;
  readonly #pickFrame;
  readonly #frameByKey = new Map<string, Frame>();
  readonly #frameByDict = new Map<Value, Frame | null>();
  readonly #numberByKey = new Map([['', NO_STACK]]);
  readonly #numberByList = new Map<Value, number>();

  constructor(values: PickleValues) {
    this.#values = values;
    this.#pickFrame = values.picker('filename', 'line', 'name');
  }

  numberOf(list: Value): number {
    return this.#numberByList.get(list) ?? remember(this.#numberByList, list, this.#readStack(list));
  }

  #readStack(list: Value): number {
    const byKind: Record<Frame['kind'], Frame[]> = { python: [], autograd: [], native: [], plumbing: [] };
    this.#values.forEach(list, (dict) => {
      const frame = this.#frameByDict.get(dict) ?? remember(this.#frameByDict, dict, this.#readFrame(dict));
      // Python's own limit on recursion is 1,000.
      if (frame && byKind[frame.kind].length < 1000) byKind[frame.kind].push(frame);
    });
    const frames = shorten([byKind.python, byKind.autograd].find((kind) => kind.length > 0) ?? byKind.native);
    const key = frames.map(({ number }) => number).join();
    const known = this.#numberByKey.get(key);
    if (known !== undefined || this.all.length >= MOST_STACKS) return known ?? NO_STACK;
    this.#numberByKey.set(key, this.all.length);
    return this.all.push(frames.map(({ frame }) => frame)) - 1;
  }

  #readFrame(dict: Value): Frame | null {
    const values = this.#values;
    const { filename, line: lineValue, name } = this.#pickFrame(dict);
    const [file, line] = [values.text(filename), values.count(lineValue) ?? 0];
    if (file === undefined) return null;
    const key = `${filename} ${line} ${name}`;
    const known = this.#frameByKey.get(key);
    if (known || this.#frameByKey.size >= MOST_FRAMES) return known ?? null;
    const found = classify({ file, line, name: values.text(name) ?? null });
    const frame = { ...found, number: this.#frameByKey.size, isOwn: isUserFrame(found.frame) };
    this.#frameByKey.set(key, frame);
    return frame;
  }
}
