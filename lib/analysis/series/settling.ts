/** A stretch of time, and how much of it was spent at work. */
export interface Period {
  ms: number;
  workMs: number;
}

/** Growth has settled once it has been level for half as long as it went on: the last third of its life. */
export const SETTLED_FACTOR = 0.5;

/** Memory that is freed clears a job only if it then works on for this share of the time that the memory grew. */
export const WORKED_ON_SHARE = 0.1;

/** Whether a level period is `factor` times the growth before it. A leak pauses when its job does, so work must be too. */
export function outlasts(level: Period, growth: Period, factor: number): boolean {
  return level.ms >= factor * growth.ms && level.workMs >= SETTLED_FACTOR * factor * growth.workMs;
}

/** Copying weights to a card keeps it busy for less than this share of the time. */
const WORK_SHARE = 0.25;

export function isAtWork({ ms, workMs }: Period): boolean {
  return workMs >= WORK_SHARE * ms;
}
