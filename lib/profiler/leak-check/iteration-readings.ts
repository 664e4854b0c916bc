import type { Card } from '../../analysis/state/card.js';
import type { CardProcess } from '../../analysis/state/process.js';
import type { RunState } from '../../analysis/state/run-state.js';

/** One card after each iteration. NaN is unknown. */
export class CardSeries {
  readonly info: Card['info'];
  /** What the job's processes hold. */
  readonly ownBytes: number[] = [];
  /** What the card holds, less what is known to be another process's. */
  readonly unclaimedBytes: number[] = [];
  /** The names of the job's processes; empty if it was never listed here. */
  readonly jobNames = new Set<string | null>();
  /** Whether anyone else may have changed `unclaimedBytes`. */
  shared = false;

  constructor({ info }: Card) {
    this.info = info;
  }
}

function sum(processes: CardProcess[], unknownBytes: number): number {
  return processes.reduce(
    (total, { memoryBytes }) => total + (memoryBytes >= 0 ? memoryBytes : unknownBytes),
    0,
  );
}

/** Adds what each card holds now to its series. Call it just after a fresh reading. */
export function noteIteration({ cards, job }: RunState, series: CardSeries[]): void {
  for (const card of cards) {
    const noted = (series[card.slot] ??= new CardSeries(card));
    const answers = card.status === 'ok';
    const list = answers && !job.pidsForeign ? card.processes : null;
    const own = list?.filter(({ inJob }) => inJob) ?? [];
    const others = list?.filter(({ inJob }) => !inJob) ?? [];
    const usedBytes = answers ? (card.columns?.memoryUsedBytes?.at(-1) ?? NaN) : NaN;
    for (const { name } of own) noted.jobNames.add(name);
    noted.ownBytes.push(list ? sum(own, NaN) : NaN);
    noted.unclaimedBytes.push(usedBytes - sum(others, 0));
    noted.shared ||= !list || job.pidsHidden || others.length > 0;
  }
}
