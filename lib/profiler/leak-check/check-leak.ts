import type { Connection } from '../../live/connection.js';
import { freshSnapshot } from '../../live/snapshot-feed.js';
import { GpuscopeError } from '../../model/errors.js';
import type { LeakCheck } from '../../model/leak-check.js';
import {
  aFunction,
  aSignal,
  checkOptions,
  checkValue,
  integerBetween,
  numberBetween,
  pidList,
  type Rules,
  satisfying,
} from '../../model/options.js';
import * as words from '../../wording/leak-check.js';
import { samplePeaks } from '../session/peak-sampling.js';
import { Session } from '../session/session.js';
import { Subscription } from '../session/subscription.js';
import { type CardSeries, noteIteration } from './iteration-readings.js';
import { TrackedReadings } from './tracked-readings.js';
import { judgeLeak, type Judgement } from './verdict.js';

export interface CheckLeakOptions {
  /** How many calls are measured. Default 50. A leak shows in the job's memory only once it fills a few blocks. */
  iterations?: number;
  /** How many calls come first, for caches to fill. Default 5. */
  warmup?: number;
  /** Gives the live bytes of a framework that has no tracker. It sees inside a pool, to the byte. */
  counter?: () => number | Promise<number>;
  /** Runs before each reading: garbage collection, a device sync. */
  settle?: () => unknown;
  /** Growth of up to this much is accepted. Default 0. */
  toleranceBytesPerIteration?: number;
  /** The job: these processes and their descendants. Default: this one. */
  pids?: readonly number[];
  /** Ends the check after the current call, with a verdict on those so far. */
  signal?: AbortSignal;
}

const MOST_ITERATIONS = 1_000_000;

export const CHECK_LEAK_RULES: Rules<CheckLeakOptions> = {
  iterations: integerBetween(1, MOST_ITERATIONS),
  warmup: integerBetween(0, MOST_ITERATIONS),
  counter: aFunction,
  settle: aFunction,
  toleranceBytesPerIteration: numberBetween(0),
  pids: pidList,
  signal: aSignal,
};

const aByteCount = satisfying('a finite number of bytes', Number.isFinite);
// Only the readings between calls are judged. Ticks merely keep the lists of a slow function's cards current.
const INTERVAL_MS = 1000;

export async function checkLeak(
  connection: Connection,
  work: () => unknown,
  options: CheckLeakOptions,
): Promise<LeakCheck> {
  checkValue('The first argument of checkLeak', work, aFunction);
  checkOptions('checkLeak', options, CHECK_LEAK_RULES);
  const { iterations = 50, warmup = 5, counter, settle, pids = [process.pid], signal } = options;
  const session = new Session({ detectors: [], pids }, { figures: false });
  const { run } = session.analysis;
  const cards: CardSeries[] = [];
  const counted: number[] = [];
  const tracked = pids.includes(process.pid) ? new TrackedReadings(connection, iterations) : undefined;
  const metrics = ['memoryUsedBytes', 'processes'] as const;
  const subscription = new Subscription(
    connection,
    { intervalMs: INTERVAL_MS, metrics, pids },
    {},
    session.push,
  );

  const read = async () => {
    await settle?.();
    if (counter) {
      const bytes = await counter();
      checkValue("What checkLeak's counter returns", bytes, aByteCount);
      counted.push(bytes);
    }
    tracked?.read();
    await subscription.refresh();
    connection.assertOpen();
    if (subscription.interruption) throw new GpuscopeError('DRIVER_ERROR', subscription.interruption.message);
    noteIteration(run, cards);
  };
  let measured = 0;
  let judgement: Judgement;
  let sites: LeakCheck['sites'];
  // Where no list shows the job, the only sign of work that gives all back is a peak between two readings.
  const stopPeaks = samplePeaks(connection);
  try {
    tracked?.find();
    for (let call = 0; call < warmup && !signal?.aborted; call++) {
      await work();
      await settle?.();
    }
    tracked?.find();
    await read();
    for (; measured < iterations && !signal?.aborted; measured++) {
      await work();
      await read();
    }
    // Work that gives back all that it takes changes no reading, and so prompts no process list.
    if (run.jobUnseen) await freshSnapshot(connection).then(() => subscription.refresh());
    const inside = { counted: counter ? counted : null, tracked: tracked?.series() ?? [] };
    judgement = judgeLeak(measured, cards, run.jobUnseen, inside, options.toleranceBytesPerIteration ?? 0);
    sites = judgement.verdict === 'no-growth' ? [] : (tracked?.growingSites(work) ?? []);
  } finally {
    tracked?.stop();
    stopPeaks();
    subscription.stop();
  }
  const said = words.withSites(judgement, sites, process.cwd());
  return { ...judgement, ...said, sites, iterations: measured, simulated: connection.opening.simulated };
}
