import { messageOf } from '../../model/errors.js';
import type { FindingEvent } from '../../model/finding.js';
import { pickOptions } from '../../model/options.js';
import { type LiveSource, SAMPLING_RULES, type SamplingOptions } from '../../model/sampling.js';
import { type MetricsHandle, type MetricsOptions } from './options.js';
import { MetricsStore } from './store.js';

const DEFAULT_PEAK_WINDOW_MS = 60_000;
const DEFAULT_MAX_PROCESSES = 100;
// Longer than the sampler takes to call a silent card stalled.
const LONGEST_FIRST_READING_MS = 10_000;

/** A failure becomes a warning: metrics must never end the program that they measure. */
async function drain<Item>(items: AsyncIterator<Item>, take: (item: Item) => void): Promise<void> {
  try {
    for (let next = await items.next(); !next.done; next = await items.next()) take(next.value);
  } catch (error) {
    process.emitWarning(`Some GPU metrics have stopped: ${messageOf(error)}`, 'GpuscopeWarning');
  }
}

/**
 * Keeps a store up to date from a monitor's streams. `publish` offers it to a library, and returns the
 * function that withdraws it.
 */
export function follow(
  source: LiveSource,
  options: MetricsOptions,
  publish: (store: MetricsStore) => () => void,
): MetricsHandle {
  const { peakWindowMs = DEFAULT_PEAK_WINDOW_MS, maxProcesses = DEFAULT_MAX_PROCESSES, signal } = options;
  const store = new MetricsStore(peakWindowMs, maxProcesses);
  const sampling = { ...pickOptions<SamplingOptions>(options, SAMPLING_RULES), ref: false };
  const batches = source.batches(sampling);
  let findings: AsyncIterator<FindingEvent> | undefined;
  let unpublish: (() => void) | undefined;

  const stop = () => {
    signal?.removeEventListener('abort', stop);
    for (const stream of [batches, findings]) stream?.return?.().catch(() => undefined);
    unpublish?.();
    unpublish = undefined;
  };
  try {
    if (options.findings !== false) {
      findings = (options.findings ?? source.findings(sampling))[Symbol.asyncIterator]();
    }
    unpublish = publish(store);
  } catch (error) {
    stop();
    throw error;
  }
  signal?.addEventListener('abort', stop);
  if (signal?.aborted) stop();

  const ready = new Promise<void>((resolve) => {
    // The streams do not keep Node alive, so without this `await ready` could end the program.
    const keepAlive = setTimeout(() => undefined, LONGEST_FIRST_READING_MS);
    const markReady = () => {
      clearTimeout(keepAlive);
      resolve();
    };
    void drain(batches, (batch) => {
      store.pushBatch(batch);
      if (store.ticks > 0) markReady();
    }).then(() => {
      store.endSampling();
      markReady();
    });
  });
  if (findings) void drain(findings, (event) => store.pushFinding(event)).then(() => store.endFindings());
  return { ready, stop, [Symbol.dispose]: stop };
}
