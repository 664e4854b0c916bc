import { isDesktop } from '../../model/desktop.js';
import { MIB } from '../../model/units.js';
import type { Card } from './card.js';
import type { CardProcess } from './process.js';

/** From this utilisation on, a card or a process counts as working. A desktop alone reads 1 or 2%. */
export const WORKING_PERCENT = 3;

/** A stall is utilisation under this share of the burst before it, or no work at all whatever the burst. */
export const STALL_SHARE = 0.2;

/** From this utilisation on, all of a holder's time counts as effort. */
export const FULL_EFFORT_PERCENT = 50;

/** Every CUDA context takes more memory than this. */
export const LEAST_CONTEXT_BYTES = 128 * MIB;

/** Something that holds memory on a card: a process, or all that no process is known to hold. */
export class Holder {
  readonly card: Card;
  readonly process: CardProcess | null;
  /** Unique within a run. */
  readonly key: string;
  readonly desktop: boolean;
  /** In this frame; NaN when unknown. For the rest of a card it is the frame's lowest reading. */
  bytes = NaN;
  /** NaN when unknown. */
  utilizationPercent = NaN;
  /** The time for which it has worked, or may have: unknown utilisation counts. */
  workMs = 0;
  /** The same, with light work counting for less: copying weights to a card reads as a few percent. */
  effortMs = 0;

  /** @internal */
  constructor(card: Card, process: CardProcess | null, key: string) {
    this.card = card;
    this.process = process;
    this.key = key;
    this.desktop = isDesktop(process?.name ?? null);
  }

  get inJob(): boolean {
    return this.process?.inJob === true;
  }

  /** @internal */
  work(percent: number, seenMs: number): void {
    this.utilizationPercent = percent;
    if (percent < WORKING_PERCENT) return;
    this.workMs += seenMs;
    this.effortMs += percent < FULL_EFFORT_PERCENT ? (seenMs * percent) / FULL_EFFORT_PERCENT : seenMs;
  }
}

export function pidsOf(holders: readonly Holder[]): number[] {
  return [...new Set(holders.flatMap(({ process }) => process?.pid ?? []))];
}
