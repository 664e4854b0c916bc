import { isServer } from '../../../wording/frameworks.js';
import { Mean } from '../../series/mean.js';
import { isAlike } from '../../series/ramp.js';
import { isAtWork } from '../../series/settling.js';
import type { Card } from '../../state/card.js';
import type { CardProcess } from '../../state/process.js';
import type { RunState } from '../../state/run-state.js';
import type { Thresholds } from '../thresholds.js';

/** One rise of a card's memory by a model's worth, until it is freed or its process leaves. */
interface Load {
  startMs: number;
  /** The card's time at work by then. */
  workMs: number;
  utilization: Mean;
  bytes: number;
  process: CardProcess | undefined;
}

/** Loads that follow each other closely, each the size of an earlier one. */
export interface ReloadRun {
  sinceMs: number;
  latestMs: number;
  loads: number;
  /** The card's, since `sinceMs`. */
  utilization: Mean;
  /** The size of each model. */
  modelBytes: number[];
  process: CardProcess | undefined;
  /** A known server keeps its models loaded when it can. Any other program may be a series of short jobs. */
  byServer: boolean;
}

/** Few machines serve more models than this in turn, and jobs of every size are no reloads. */
const MOST_MODELS = 4;

class CardLoads {
  /** The least that the card has held since the last load. */
  emptyBytes = Infinity;
  load: Load | undefined;
  run: ReloadRun | undefined;
  /** The latest run that was long enough to report. */
  found: ReloadRun | undefined;
}

/** Finds models that are loaded and unloaded over and over. */
export class Reloads {
  static readonly #byRun = new WeakMap<RunState, Reloads>();

  readonly #run: RunState;
  readonly #thresholds: Thresholds;
  readonly #cards: CardLoads[] = [];
  #frameNumber = -1;

  private constructor(run: RunState, thresholds: Thresholds) {
    this.#run = run;
    this.#thresholds = thresholds;
  }

  static of(run: RunState, thresholds: Thresholds): Reloads {
    const reloads = this.#byRun.get(run) ?? new Reloads(run, thresholds);
    this.#byRun.set(run, reloads);
    return reloads;
  }

  /** The latest reloading on a card, whether or not it still goes on. */
  on({ slot }: Card): ReloadRun | undefined {
    return this.#cards[slot]?.found;
  }

  /** Takes in the current frame, unless it has already. */
  advance(): void {
    if (this.#frameNumber === this.#run.frame.number) return;
    this.#frameNumber = this.#run.frame.number;
    for (const card of this.#run.cards) {
      if (card.processes && card.usedBytes >= 0)
        this.#observe(card, (this.#cards[card.slot] ??= new CardLoads()));
    }
  }

  #observe(card: Card, state: CardLoads): void {
    const { usedBytes, holders } = card;
    const { load, run } = state;
    if (card.load.fresh) {
      load?.utilization.add(card.load.percent, card.load.spanMs);
      run?.utilization.add(card.load.percent, card.load.spanMs);
    }
    if (load) {
      const heldBytes = usedBytes - state.emptyBytes;
      const { exited } = this.#run;
      const hasLeft = exited.length > 0 && exited.some(({ process }) => process === load.process);
      if (!hasLeft && heldBytes > load.bytes - heldBytes) {
        load.bytes = Math.max(load.bytes, heldBytes);
        return;
      }
      this.#count(card, state, load);
      state.load = undefined;
      // Where one model took another's place between two readings, the card was not seen empty.
      if (!hasLeft) state.emptyBytes = usedBytes;
    }
    state.emptyBytes = Math.min(state.emptyBytes, usedBytes);
    const bytes = usedBytes - state.emptyBytes;
    if (bytes < this.#thresholds.notReleasedMinBytes) return;
    const process = holders.find(
      (holder) => !holder.desktop && holder.process?.firstSeenMs === card.arrivalMs,
    )?.process;
    state.load = {
      startMs: this.#run.timeMs,
      workMs: card.rest.effortMs,
      utilization: new Mean(),
      bytes,
      process: process ?? card.mainProcess,
    };
  }

  #count({ rest }: Card, state: CardLoads, { startMs, workMs, utilization, bytes, process }: Load): void {
    const { timeMs } = this.#run;
    const { longestStallMs, leakMinSteps } = this.#thresholds;
    const before = state.run;
    const byServer = isServer(process?.name ?? null);
    // One process whose memory comes and goes is doing its steps, unless it is a server.
    const isReload =
      process && process.name === before?.process?.name && (process !== before.process || byServer);
    const isKnown = before?.modelBytes.some((modelBytes) => isAlike(modelBytes, bytes));
    const goesOn =
      isReload &&
      Math.max(startMs - before.latestMs, timeMs - startMs) <= longestStallMs &&
      (isKnown === true || before.modelBytes.length < MOST_MODELS);
    const run = (state.run = goesOn
      ? before
      : { sinceMs: startMs, latestMs: timeMs, loads: 0, utilization, modelBytes: [], process, byServer });
    if (!goesOn || !isKnown) run.modelBytes.push(bytes);
    run.latestMs = timeMs;
    run.process = process;
    // Like jobs that follow each other, and keep the card at work, are only a queue.
    const isQueue =
      !byServer &&
      run.modelBytes.length === 1 &&
      isAtWork({ ms: timeMs - startMs, workMs: rest.effortMs - workMs });
    if (++run.loads - run.modelBytes.length >= leakMinSteps - 1 && !isQueue) state.found = run;
  }
}
