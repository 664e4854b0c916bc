import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { MOST_STACK_FRAMES, type StackFrame } from '../model/allocations.js';
import { isUserFrame } from '../model/stack.js';

/** Under a nested model's backward pass, the user's frame can be the hundredth. V8's cost follows the real depth. */
const CAPTURED_FRAMES = 200;
/** A stack's text takes up to some tens of KiB. */
const MOST_PARSED_STACKS = 256;
const FRAME = /^\s*at (?:async )?(?:(.*?) \((.+):(\d+):(\d+)\)|(.+):(\d+):(\d+))$/;

/** A stack as V8 took it. It refers to each frame's `this` until it is read, so read it soon or drop it. */
export interface CapturedStack {
  stack?: unknown;
}

export interface Stack {
  key: string;
  frames: StackFrame[];
  /** Where in its line the innermost of the user's frames is. */
  column: number;
}

interface PlacedFrame extends StackFrame {
  column: number;
}

// eslint-disable-next-line @typescript-eslint/no-unsafe-function-type -- V8 takes any function.
export function captureStack(above: Function): CapturedStack {
  const captured = {};
  const limit = Error.stackTraceLimit;
  // Unlike an assignment, this does not throw where the job has frozen `Error`.
  Reflect.set(Error, 'stackTraceLimit', CAPTURED_FRAMES);
  Error.captureStackTrace(captured, above);
  Reflect.set(Error, 'stackTraceLimit', limit);
  return captured;
}

/** Each frame that has a place, with its file as V8 names it. The job's own formatter runs, and with it any source maps. */
export function framesOf({ stack }: CapturedStack): PlacedFrame[] {
  if (typeof stack !== 'string') return [];
  return stack.split('\n').flatMap((text) => {
    const [, name, ...places] = FRAME.exec(text) ?? [];
    const [file, line, column] = places.slice(name === undefined ? 3 : 0);
    if (file === undefined || /^(node:|eval at )/.test(file)) return [];
    return { file, line: Number(line), column: Number(column), name: name ?? null };
  });
}

function withPath(frame: PlacedFrame): PlacedFrame {
  return frame.file.startsWith('file:///') ? { ...frame, file: fileURLToPath(frame.file) } : frame;
}

/** Keeps the user's frames and the library calls that they made, so that one line's allocations are one site. */
function shorten(frames: PlacedFrame[]): PlacedFrame[] {
  const isUsers = frames.map(isUserFrame);
  const kept = isUsers.includes(true) ? frames.filter((_, at) => isUsers[at] || isUsers[at + 1]) : frames;
  return kept.slice(0, MOST_STACK_FRAMES);
}

let ownFolder: string | undefined;

/** gpuscope's own frames would split a site in two, and where it is linked into a project they would pass for the user's. */
function isOwn({ file }: StackFrame): boolean {
  if (ownFolder === undefined) {
    const [here] = framesOf(captureStack(captureStack)).map(withPath);
    const folder = dirname(here?.file ?? '');
    // In a user's bundle, the folder is theirs too.
    ownFolder = existsSync(join(folder, 'node-preload.cjs')) ? folder : '';
  }
  return dirname(file) === ownFolder;
}

const parsed = new Map<unknown, Stack>();

/** This costs several times what the capture did, so it is left until an allocation has proved to last. */
export function readStack(captured: CapturedStack): Stack {
  const text = captured.stack;
  let stack = parsed.get(text);
  if (stack) return stack;
  const placed = shorten(
    framesOf(captured)
      .map(withPath)
      .filter((frame) => !isOwn(frame)),
  );
  stack = {
    key: placed.map(({ file, line }) => `${file}:${line}`).join('\n'),
    frames: placed.map(({ file, line, name }) => ({ file, line, name })),
    column: placed.find(isUserFrame)?.column ?? 1,
  };
  if (parsed.size >= MOST_PARSED_STACKS) parsed.clear();
  if (typeof text === 'string') parsed.set(text, stack);
  return stack;
}
