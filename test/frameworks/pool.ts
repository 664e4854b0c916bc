import { setTimeout } from 'node:timers/promises';

export interface Pace<Item = unknown> {
  /** The most tasks at once. */
  parallel: number;
  /** The least time between two starts. A job computes while it imports its framework, and then mostly waits. */
  staggerMs: number | ((started: Item) => number);
}

/** Runs `task` on each item in turn, several at once. */
export async function forEachPaced<Item>(
  items: Item[],
  { parallel, staggerMs }: Pace<Item>,
  task: (item: Item) => Promise<void>,
): Promise<void> {
  const waiting = [...items];
  let nextStartMs = 0;
  const work = async () => {
    for (let item = waiting.shift(); item !== undefined; item = waiting.shift()) {
      const startMs = Math.max(performance.now(), nextStartMs);
      nextStartMs = startMs + (typeof staggerMs === 'number' ? staggerMs : staggerMs(item));
      await setTimeout(Math.max(0, startMs - performance.now()));
      await task(item);
    }
  };
  await Promise.all(Array.from({ length: parallel }, work));
}
