import type {} from 'vitest';
import {
  checkGates,
  type CheckLeakOptions,
  type Monitor,
  open,
  type Profile,
  type ProfileOptions,
  type Scope,
} from '../index.js';
import { GATE_RULES } from '../model/gates.js';
import type { LeakCheck } from '../model/leak-check.js';
import { deviceLabel } from '../model/mig.js';
import { aBoolean, anObject, checkOptions, checkValue, type Rules, satisfying } from '../model/options.js';
import type { Report } from '../model/report.js';
import { formatBytes, parseSizeBytes } from '../model/units.js';
import { chooseAdvice } from '../output/chosen-advice.js';
import { manualPointer } from '../output/text/advice.js';
import { CHECK_LEAK_RULES } from '../profiler/leak-check/check-leak.js';
import { PROFILE_RULES } from '../profiler/scope.js';

/** What both matchers take. */
export interface MatcherOptions {
  /** Passes what could not be decided or measured. Default false: that fails, with `.not` too. */
  allowUndecided?: boolean;
  /** Measures a function with this monitor. Default: one that is opened for the purpose, and that needs no driver. */
  monitor?: Monitor;
}

/** A matcher that is given a function has to run it, and so must be awaited. */
export type MatcherReturn<Received> = Received extends (...args: never[]) => unknown
  ? Promise<void>
  : undefined;

/** The matchers' types. They are added to vitest's `expect` on import; for Jest, extend its `Matchers` with this. */
export interface GpuMatchers<Received = unknown> {
  /** On a function, which it runs through `checkLeak` and must be awaited, or on what `checkLeak` gave. */
  toNotLeakGpuMemory(options?: MatcherOptions & CheckLeakOptions): MatcherReturn<Received>;
  /**
   * On a function, which it profiles and must be awaited, or on a report, or on what `profile` or `run` gave. The
   * limit, in bytes or as `'2GiB'`, is for each card: for the job's own memory where that is known, else the card's.
   */
  toPeakBelow(limit: number | string, options?: MatcherOptions & ProfileOptions): MatcherReturn<Received>;
}

declare module 'vitest' {
  interface Matchers<T> {
    toNotLeakGpuMemory: GpuMatchers<T>['toNotLeakGpuMemory'];
    toPeakBelow: GpuMatchers<T>['toPeakBelow'];
  }
}

interface MatcherContext {
  isNot?: boolean;
}

interface MatcherResult {
  pass: boolean;
  message: () => string;
}

/** `met` is null when it could not be told. */
interface Outcome {
  met: boolean | null;
  expectation: string;
  evidence: string[];
  simulated: boolean;
}

const MATCHER_RULES: Rules<MatcherOptions> = { allowUndecided: aBoolean, monitor: anObject };
const MOST_SHOWN_READINGS = 12;
/** A peak is only as good as its sampling, and a test can afford more of that than a service. */
const PEAK_INTERVAL_MS = 1;

const aLeakCheck = satisfying('a function, or what `await monitor.checkLeak(...)` gave', (value) =>
  Array.isArray((value as Partial<LeakCheck> | null)?.readingsBytes),
);

function resultOf(
  { met, expectation, evidence, simulated }: Outcome,
  { isNot = false }: MatcherContext,
  allowUndecided = false,
): MatcherResult {
  const lines = [
    `Expected GPU memory ${expectation}${met === null ? ', but that is undecided' : ''}.`,
    ...evidence,
    ...(met === null ? ['To accept this, pass { allowUndecided: true }.'] : []),
    ...(simulated ? ['These figures come from the simulator.'] : []),
  ];
  // The runner inverts `pass` under `.not`, and what is undecided must fare the same either way.
  return { pass: met ?? allowUndecided !== isNot, message: () => lines.join('\n') };
}

async function measure<Result>(
  given: Monitor | undefined,
  work: (monitor: Monitor) => Promise<Result>,
): Promise<Result> {
  const monitor = given ?? (await open({ optional: true }));
  try {
    return await work(monitor);
  } finally {
    if (!given) await monitor.close();
  }
}

function leakOutcome(
  { verdict, summary, advice, readingsBytes, simulated }: LeakCheck,
  { isNot }: MatcherContext,
): Outcome {
  const stride = Math.ceil(readingsBytes.length / MOST_SHOWN_READINGS);
  const [firstBytes = 0] = readingsBytes;
  const shown = readingsBytes.flatMap((bytes, at) =>
    at > 0 && at % stride === 0 ? `${at}: ${formatBytes(bytes - firstBytes)}` : [],
  );
  const readings =
    shown.length > 0
      ? [`Above the first reading (${formatBytes(firstBytes)}) after iteration ${shown.join(', ')}.`]
      : [];
  const chosen = chooseAdvice({ code: 'leak', advice });
  const steps = [...chosen.advice, ...(chosen.needsManual ? [manualPointer('leak')] : [])];
  return {
    met: verdict === 'undecided' ? null : verdict === 'no-growth',
    expectation: isNot ? 'to leak' : 'not to leak',
    evidence: [summary, ...readings, ...steps.map((step) => `- ${step}`)],
    simulated,
  };
}

function peakOutcome(report: Report, limitBytes: number, { isNot }: MatcherContext): Outcome {
  const [failure] = checkGates(report, { maxMemoryBytes: limitBytes });
  const peaks = report.devices.map(({ index, subject, peakMemoryBytes }) => {
    const [own, all] = [subject?.peakMemoryBytes ?? null, peakMemoryBytes].map((bytes) =>
      bytes === null ? 'unknown' : formatBytes(bytes),
    );
    return `GPU ${deviceLabel(index)} peaked at ${all ?? ''}, and the job's own memory on it at ${own ?? ''}.`;
  });
  return {
    met: failure?.reason === 'undecided' ? null : !failure,
    expectation: `to peak ${isNot ? 'above' : 'at no more than'} ${formatBytes(limitBytes)}`,
    evidence: [...(failure ? [failure.message] : []), ...peaks],
    simulated: report.simulated,
  };
}

function toNotLeakGpuMemory(
  this: MatcherContext,
  received: unknown,
  options: MatcherOptions & CheckLeakOptions = {},
): MatcherResult | Promise<MatcherResult> {
  checkOptions('toNotLeakGpuMemory', options, { ...MATCHER_RULES, ...CHECK_LEAK_RULES });
  const { allowUndecided, monitor, ...checking } = options;
  const judge = (check: LeakCheck) => resultOf(leakOutcome(check, this), this, allowUndecided);
  if (typeof received === 'function') {
    return measure(monitor, (opened) => opened.checkLeak(received as () => unknown, checking)).then(judge);
  }
  checkValue('What toNotLeakGpuMemory is used on', received, aLeakCheck);
  return judge(received as LeakCheck);
}

function toPeakBelow(
  this: MatcherContext,
  received: unknown,
  limit: number | string,
  options: MatcherOptions & ProfileOptions = {},
): MatcherResult | Promise<MatcherResult> {
  checkOptions('toPeakBelow', options, { ...MATCHER_RULES, ...PROFILE_RULES });
  const limitBytes = typeof limit === 'string' ? parseSizeBytes(limit) : limit;
  checkValue('The limit of toPeakBelow', limitBytes, GATE_RULES.maxMemoryBytes);
  const { allowUndecided, monitor, intervalMs = PEAK_INTERVAL_MS, ...rest } = options;
  const profiling = { ...rest, intervalMs };
  const judge = (report: Report) => resultOf(peakOutcome(report, limitBytes, this), this, allowUndecided);
  if (typeof received === 'function') {
    const work = received as (scope: Scope) => unknown;
    return measure(monitor, (opened) => opened.profile(work, profiling)).then(({ report }) => judge(report));
  }
  return judge((received as Partial<Profile<unknown>> | null | undefined)?.report ?? (received as Report));
}

/** For `expect.extend(matchers)`, in vitest or Jest. A failure prints the evidence. */
export const matchers = { toNotLeakGpuMemory, toPeakBelow };
