import type { Note } from '../../../model/note.js';
import { type FrameContext, frameDetector, type FrameRun, MEMORY_METRICS } from '../frame-detector.js';
import { MemoryGrowth } from '../shared/memory-growth.js';
import type { Leak } from '../shared/memory-series.js';
import { needing } from '../shared/needs.js';
import { describeLeak } from './describe.js';
import { UndecidedLeaks } from './undecided.js';

class LeakRun implements FrameRun {
  readonly lacks = needing('memory');
  readonly #context: FrameContext<'leak'>;
  readonly #growth: MemoryGrowth;
  readonly #undecided: UndecidedLeaks;
  readonly #open = new Map<string, Leak>();

  constructor(context: FrameContext<'leak'>) {
    this.#context = context;
    this.#growth = MemoryGrowth.of(context.run, context.thresholds);
    this.#undecided = new UndecidedLeaks(context.run, this.#growth, context.thresholds);
  }

  frame(): void {
    this.#growth.advance();
    this.#reportChanges();
    this.#undecided.advance();
  }

  finish(): void {
    this.#growth.finish();
    this.#reportChanges();
    for (const leak of this.#open.values()) this.#context.report(leak.key, describeLeak(leak));
  }

  undecided(): Note[] {
    return this.#undecided.notes();
  }

  #reportChanges(): void {
    const context = this.#context;
    for (const change of this.#growth.changes) {
      const { type, leak } = change;
      if (type === 'opened' || type === 'grew') this.#open.set(leak.key, leak);
      else this.#open.delete(leak.key);
      if (type === 'withdrawn') context.withdraw(leak.key);
      else if (type !== 'grew' || context.isDue(leak.key)) context.report(leak.key, describeLeak(leak));
      if (change.type === 'ended') context.close(leak.key, change.endMs);
    }
  }
}

/** A floor that keeps rising: in a process's memory, a card's, or the job's `liveBytes` counter. */
export const leak = frameDetector({
  code: 'leak',
  metrics: MEMORY_METRICS,
  start: (context) => new LeakRun(context),
});
