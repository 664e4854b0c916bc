import * as words from '../../../wording/leak.js';
import { frameDetector, MEMORY_METRICS } from '../frame-detector.js';
import { MemoryGrowth } from '../shared/memory-growth.js';
import type { Leak } from '../shared/memory-series.js';
import { needing } from '../shared/needs.js';
import { UndecidedLeaks } from './undecided.js';

/** A floor that keeps rising: in a process's memory, a card's, or the job's `liveBytes` counter. */
export const leak = frameDetector({
  code: 'leak',
  metrics: MEMORY_METRICS,
  start(context) {
    const growth = MemoryGrowth.of(context.run, context.thresholds);
    const undecided = UndecidedLeaks.of(context.run, context.thresholds);

    function report(leak: Leak): void {
      const { key, severity, confidence, startMs, devices, pids, evidence } = leak;
      context.report(key, { severity, confidence, startMs, devices, pids, evidence, ...words.finding(leak) });
    }

    function reportChanges(): void {
      for (const change of growth.changes) {
        const { type, leak } = change;
        if (type === 'withdrawn') context.withdraw(leak.key);
        else if (type !== 'grew' || context.isDue(leak.key)) report(leak);
        if (change.type === 'ended') context.close(leak.key, change.endMs);
      }
    }

    return {
      lacks: needing('memory'),
      seesJob: () => growth.seesInside,
      undecided: () => undecided.notes(),
      frame() {
        undecided.advance();
        reportChanges();
      },
      finish() {
        growth.finish();
        reportChanges();
        for (const leak of growth.open.values()) report(leak);
      },
    };
  },
});
