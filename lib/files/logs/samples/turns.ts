// What shows that several cards, or machines, take turns in one series of readings.
import { median } from '../../../model/median.js';

/** The most cards that are inferred from anything but times. */
export const MOST_TURNS = 16;
/** More than a logger's own jitter. */
export const LONG_STEP_FACTOR = 1.2;

/** How far each value is from the one `lag` before it, where both are known. */
export function stepsAt(lag: number, values: number[]): number[] {
  const steps = values.slice(lag).map((value, at) => Math.abs(value - (values[at] ?? NaN)));
  return steps.filter((step) => !Number.isNaN(step));
}

/** Cards that hold different amounts show as readings that agree far better some rows apart than side by side. */
export function countByLevels(levels: number[]): number | null {
  const change = (lag: number): number => {
    const steps = stepsAt(lag, levels);
    return steps.reduce((sum, step) => sum + step, 0) / steps.length;
  };
  const adjacent = change(1);
  for (let count = 2; count <= Math.min(MOST_TURNS, levels.length / 3); count++)
    if (change(count) < adjacent / 5) return count;
  return null;
}

/** Whether one step in every `count` is longer than the rest, as when a slow driver reads cards in turn. */
export function hasOneLongStep(count: number, steps: number[]): boolean {
  const usual = Array.from({ length: count }, (_, turn) =>
    median(steps.filter((_, at) => at % count === turn)),
  );
  return Math.max(...usual) > LONG_STEP_FACTOR * median(usual.toSorted((a, b) => a - b).slice(0, -1));
}
