// A series that climbs and is given back, as a list that is emptied each epoch.
import type { History, Point } from './history.js';

interface Climb<P extends Point> {
  from: P;
  to: P;
}

/** The turns of a cycle start and end within this share of their height of each other. */
const CYCLE_SPREAD = 1 / 4;
/** A climb that takes this many times as long as a turn is something else, however low it stays. */
const LONGEST_TURN_FACTOR = 2;

export function isGivenBack({ from, to }: Climb<Point>, size: number): boolean {
  return size - from.size < CYCLE_SPREAD * (to.size - from.size);
}

/** Whether a climb could be the next turn after one that was given back. */
export function isLikeTurn(turn: Climb<Point>, { from, to }: Climb<Point>): boolean {
  const spread = CYCLE_SPREAD * (turn.to.size - turn.from.size);
  return (
    from.size >= turn.from.size - spread &&
    to.size <= turn.to.size + spread &&
    to.position - from.position <= LONGEST_TURN_FACTOR * (turn.to.position - turn.from.position)
  );
}

/**
 * Where the series began, and the bottom that it fell to after each climb like this turn. A reading seldom falls on the
 * very bottom, which may so lie anywhere up to `mostSize`, one reading's climb higher.
 */
export function bottomsOf<P extends Point>(
  history: History<P>,
  turn: Climb<P>,
): { low: P; mostSize: number }[] {
  const middleSize = (turn.from.size + turn.to.size) / 2;
  const bottoms: { low: P; mostSize: number }[] = [];
  const rate = (turn.to.size - turn.from.size) / (turn.to.position - turn.from.position);
  let hasClimbed = true;
  for (const [index, { low, fromPosition, readings }] of history.stretches.entries()) {
    hasClimbed ||= low.size >= middleSize;
    if (!isGivenBack(turn, low.size)) continue;
    const work = (history.stretches[index + 1]?.fromPosition ?? fromPosition) - fromPosition;
    const bottom = { low, mostSize: low.size + (rate * work) / readings };
    if (hasClimbed) bottoms.push(bottom);
    else if (low.size < (bottoms.at(-1)?.low.size ?? NaN)) bottoms[bottoms.length - 1] = bottom;
    hasClimbed = false;
  }
  return bottoms;
}
