import type { Card } from '../../analysis/state/card.js';
import { WORKING_PERCENT } from '../../analysis/state/holder.js';
import type { CardProcess } from '../../analysis/state/process.js';
import type { RunObserver, RunState } from '../../analysis/state/run-state.js';
import type { FitNeighbour } from '../../model/fit.js';
import { MIB } from '../../model/units.js';

/** Memory has settled once it has set no new peak through any of these. The optimiser's state comes with the first step. */
const SETTLED = { steps: 3, stepsMs: 1000, workMs: 3000, idleMs: 10_000 };
/** PyTorch's agent counts any call of a model. Until it has, an idle job is probably still preparing its data. */
const BEFORE_FIRST_STEP_MS = 120_000;
/** A desktop's memory moves by this much all the time. */
const NOTABLE_BYTES = 64 * MIB;

interface Extremes {
  device: number;
  leastBytes: number;
  mostBytes: number;
}

/** Follows one trial: when its memory has settled, and whose else's changed. */
export class TrialWatch implements RunObserver {
  readonly #run: RunState;
  readonly #onSettled: () => void;
  readonly #earlierPeakBytes: number;
  readonly #cards = new Map<Card, { baseBytes: number; peakBytes: number }>();
  readonly #strangers = new Map<CardProcess, Extremes>();
  #peakBytes = 0;
  #sincePeak = { timeMs: NaN, steps: 0, workMs: 0 };

  /** `earlierPeakBytes` is the most that a smaller size took. */
  constructor(run: RunState, earlierPeakBytes: number, onSettled: () => void) {
    this.#run = run;
    this.#earlierPeakBytes = earlierPeakBytes;
    this.#onSettled = onSettled;
    run.observe(this);
  }

  /** On the job's cards, or on any if it died before it was listed. */
  get neighbours(): FitNeighbour[] {
    const { devices } = this.#run.job;
    return [...this.#strangers]
      .filter(([{ stranger }, { device }]) => stranger && (devices.size === 0 || devices.has(device)))
      .map(([{ pid, name }, { device, leastBytes, mostBytes }]) => {
        return { pid, name, device, changeBytes: mostBytes - leastBytes };
      })
      .filter(({ changeBytes }) => changeBytes > NOTABLE_BYTES);
  }

  list({ index: device, processes }: Card): void {
    if (!processes) return;
    for (const [process, seen] of this.#strangers)
      if (seen.device === device && !processes.includes(process)) seen.leastBytes = 0;
    for (const process of processes.filter(({ stranger, memoryBytes }) => stranger && memoryBytes >= 0)) {
      const bytes = process.memoryBytes;
      const seen = this.#strangers.get(process) ?? {
        device,
        leastBytes: process.preexisting ? bytes : 0,
        mostBytes: 0,
      };
      seen.leastBytes = Math.min(seen.leastBytes, bytes);
      seen.mostBytes = Math.max(seen.mostBytes, bytes);
      this.#strangers.set(process, seen);
    }
  }

  frame(): void {
    const { cards, allocators, frame, timeMs } = this.#run;
    const used = cards.filter((card) => this.#raisePeak(card) > 0);
    const peakBytes = [...this.#cards.values()].reduce((sum, card) => sum + card.peakBytes, 0);
    const steps = Math.max(this.#run.steps, ...allocators.all().map(({ usage }) => usage?.steps ?? 0));
    if (peakBytes > this.#peakBytes) this.#sincePeak = { timeMs, steps, workMs: 0 };
    else if (used.some(({ mainHolder }) => mainHolder.utilizationPercent >= WORKING_PERCENT))
      this.#sincePeak.workMs += frame.spanMs;
    this.#peakBytes = peakBytes;

    const levelMs = timeMs - this.#sincePeak.timeMs;
    // An idle job that holds no more than a smaller size did is still loading.
    const highestBytes = Math.max(0, ...[...this.#cards.values()].map((card) => card.peakBytes));
    const countsSteps = allocators.all().some(({ name }) => name === 'pytorch');
    const idleMs = countsSteps ? BEFORE_FIRST_STEP_MS : SETTLED.idleMs;
    const isSettled =
      steps > 0
        ? steps - this.#sincePeak.steps >= SETTLED.steps && levelMs >= SETTLED.stepsMs
        : this.#sincePeak.workMs >= SETTLED.workMs ||
          (levelMs >= idleMs && highestBytes > this.#earlierPeakBytes);
    if (isSettled) this.#onSettled();
  }

  /** The most that the job has held on a card: as listed or, where lists give no memory, by the card's rise. */
  #raisePeak(card: Card): number {
    const { memoryUsedBytes, holders, attributed } = card;
    if (memoryUsedBytes.count === 0) return this.#cards.get(card)?.peakBytes ?? 0;
    const seen = this.#cards.get(card) ?? { baseBytes: memoryUsedBytes.min, peakBytes: 0 };
    this.#cards.set(card, seen);
    const bytes =
      attributed && !this.#run.job.pidsForeign
        ? holders.reduce((sum, holder) => sum + (holder.inJob ? holder.bytes : 0), 0)
        : Math.floor((memoryUsedBytes.max - seen.baseBytes) / NOTABLE_BYTES) * NOTABLE_BYTES;
    return (seen.peakBytes = Math.max(seen.peakBytes, bytes));
  }
}
