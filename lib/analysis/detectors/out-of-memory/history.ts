import { type Maybe, toMaybe } from '../../../model/metrics.js';
import type { Card } from '../../state/card.js';
import type { CardProcess } from '../../state/process.js';
import type { RunObserver, RunState } from '../../state/run-state.js';
import { AgentHistory } from './from-agent.js';

/** Two minutes in all, since a launcher may outlive the rank that failed. */
const MOMENT_MS = 250;
const MOMENTS_KEPT = 480;
/** A later reading is preferred to the fullest one when it holds this share of it. */
export const AS_FULL_SHARE = 0.9;

/** A process as one list gave it. */
export interface ListedProcess {
  process: CardProcess;
  pid: number;
  name: string | null;
  memoryBytes: Maybe;
  /** What the card held at the last list without it; null when it was there from the first. */
  usedBeforeBytes: Maybe;
}

/** The fullest that a card was during a quarter of a second. */
export interface Moment {
  timeMs: number;
  usedBytes: Maybe;
  /** For how long the card had been at work by then. */
  workMs: number;
  /** Null while no list has been read. */
  holders: readonly ListedProcess[] | null;
  /** The least that the card held beyond its listed processes. */
  unlistedBytes: Maybe;
}

export function heldBytes(holders: readonly ListedProcess[]): number {
  return holders.reduce((sum, holder) => sum + (holder.memoryBytes ?? 0), 0);
}

/** What one card held at the start, recently and now. */
export class CardRecord {
  readonly card: Card;
  firstUsedBytes: Maybe = null;
  usedBytes: Maybe = null;
  freeBytes: Maybe = null;
  /** Oldest first. */
  readonly moments: Moment[] = [];
  #holders: readonly ListedProcess[] | null = null;
  #usedAtListBytes: Maybe = null;
  #fullestListBytes = 0;

  constructor(card: Card) {
    this.card = card;
  }

  addRow(timeMs: number, row: number): void {
    const device = this.card.columns;
    if (!device) return;
    const usedBytes = toMaybe(device.memoryUsedBytes?.[row]);
    const peakBytes = toMaybe(device.peakMemoryBytes?.[row]) ?? usedBytes;
    this.usedBytes = usedBytes;
    this.freeBytes = toMaybe(device.memoryFreeBytes?.[row]);
    this.firstUsedBytes ??= usedBytes;
    const moment = this.#momentAt(timeMs);
    if (peakBytes !== null) moment.usedBytes = Math.max(moment.usedBytes ?? 0, peakBytes);
  }

  addList(timeMs: number): void {
    if (!this.card.processes) return;
    const known = new Map(this.#holders?.map((holder) => [holder.process, holder]));
    const holders = this.card.processes.map((process) => {
      const { pid, name, memoryBytes } = process;
      const earlier = known.get(process);
      const usedBeforeBytes = earlier ? earlier.usedBeforeBytes : this.#usedAtListBytes;
      return { process, pid, name, memoryBytes: toMaybe(memoryBytes), usedBeforeBytes };
    });
    const moment = this.#momentAt(timeMs);
    const listedBytes = heldBytes(holders);
    // Without per-process memory every list adds up to 0, so keep the one from before a process exited.
    const lostOne = listedBytes === 0 && holders.length < (moment.holders?.length ?? 0);
    if (listedBytes >= this.#fullestListBytes * AS_FULL_SHARE && !lostOne) moment.holders = holders;
    this.#fullestListBytes = Math.max(this.#fullestListBytes, listedBytes);
    if (this.usedBytes !== null) {
      moment.unlistedBytes = Math.min(
        moment.unlistedBytes ?? Infinity,
        Math.max(0, this.usedBytes - listedBytes),
      );
    }
    this.#holders = holders;
    this.#usedAtListBytes = this.usedBytes;
  }

  #momentAt(timeMs: number): Moment {
    const latest = this.moments.at(-1);
    if (latest && timeMs < latest.timeMs + MOMENT_MS) return latest;
    const moment = {
      timeMs,
      usedBytes: this.usedBytes,
      workMs: this.card.rest.workMs,
      holders: this.#holders,
      unlistedBytes: null,
    };
    this.#fullestListBytes = heldBytes(this.#holders ?? []);
    if (this.moments.push(moment) > MOMENTS_KEPT) this.moments.shift();
    return moment;
  }
}

/** What the cards and their processes held at the start and lately, in bounded memory, for `explainWithReadings`. */
export class CardHistory implements RunObserver {
  readonly run: RunState;
  /** In the order of `RunState.cards`. */
  readonly cards: CardRecord[] = [];
  readonly agents: AgentHistory;

  constructor(run: RunState) {
    this.run = run;
    this.agents = new AgentHistory(run);
    run.observe(this);
  }

  rows(timeMs: Float64Array, from: number, to: number): void {
    for (const card of this.run.cards) {
      const record = this.#of(card);
      for (let row = from; row < to; row++) record.addRow(timeMs[row] ?? NaN, row);
    }
  }

  list(card: Card, timeMs: number): void {
    for (const each of this.run.cards) this.#of(each);
    this.#of(card).addList(timeMs);
  }

  #of(card: Card): CardRecord {
    return (this.cards[card.slot] ??= new CardRecord(card));
  }
}
