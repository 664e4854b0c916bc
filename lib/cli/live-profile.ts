import { once } from 'node:events';
import type { Batch, Monitor, Report } from '../index.js';
import { wrap } from '../output/text/wrap.js';
import { analyzeInto } from '../profiler/analyze.js';
import { hasScreen, showLive } from './live-view.js';
import { untilStopped } from './stop-signal.js';
import { print, textOptionsFor } from './terminal.js';

export interface LiveProfileOptions {
  durationMs: number;
  caption: string;
  /** The job. Without it, every process is judged alike. */
  pids?: number[];
  /** Prints nothing, leaving standard output to the report. */
  quiet?: boolean;
  /** Adds to the batches that the report is made from. `isComplete` tells whether the whole duration has passed. */
  extend?: (batches: AsyncIterable<Batch>, isComplete: () => boolean) => AsyncIterable<Batch>;
  /** Called once the baseline has been read. The duration counts from then. */
  onStart?: () => void;
}

export interface LiveProfile {
  report: Report;
  /** False when the user stopped it early. */
  completed: boolean;
}

const REFRESH_MS = 1000;

/** Prints a paragraph, and a blank line. */
export function printParagraph(text: string): void {
  print(`${wrap(text, textOptionsFor(process.stdout).width).join('\n')}\n\n`);
}

/** Profiles the cards for a while, with the live view showing. Stopping it early still gives the report. */
export function profileLive(monitor: Monitor, options: LiveProfileOptions): Promise<LiveProfile> {
  const { durationMs, caption, pids, quiet, onStart, extend } = options;
  return untilStopped(async (stopped) => {
    if (!quiet) printParagraph(caption);
    const ended = new AbortController();
    const signal = AbortSignal.any([stopped, ended.signal]);
    let timer: NodeJS.Timeout | undefined;
    let completed = false;
    const startClock = () => {
      onStart?.();
      return setTimeout(() => {
        completed = true;
        ended.abort();
      }, durationMs);
    };
    const batches = monitor.batches({ pids, signal });
    const analysis = analyzeInto(
      extend?.(batches, () => completed) ?? batches,
      { pids },
      { onBatch: () => (timer ??= startClock()) },
    );
    const view = quiet
      ? once(signal, 'abort')
      : showLive(monitor, { signal, caption, intervalMs: REFRESH_MS, findings: { pids } });
    try {
      const [report] = await Promise.all([analysis, view.then(() => ended.abort())]);
      if (!quiet && !hasScreen()) print('');
      return { report, completed };
    } finally {
      clearTimeout(timer);
      ended.abort();
    }
  });
}
