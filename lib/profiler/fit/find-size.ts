import { SizeSearch } from '../../analysis/size-search.js';
import { GpuscopeError } from '../../model/errors.js';
import type { FitResult, FitTrial } from '../../model/fit.js';
import { anyString, arrayOf, checkOptions, checkValue } from '../../model/options.js';
import * as words from '../../wording/fit.js';
import { FIT_RULES, type FitOptions } from './options.js';
import { runTrial, SIZE_PLACEHOLDER, type TrialPlan } from './trial.js';

const DEFAULTS = { step: 1, min: 1, max: 65_536, marginPercent: 10, trialMs: 300_000 };
const LEAST_CONFIRM_MS = 30_000;
const CONFIRM_FACTOR = 3;
/** A late peak's size is unknown, so each failed confirmation takes off this share. */
const RETREAT = 0.25;

function checkInput(args: readonly string[], options: FitOptions): void {
  checkValue('The arguments of fit', args, arrayOf(anyString));
  checkOptions('fit', options, FIT_RULES);
  if (args.some((argument) => argument.includes(SIZE_PLACEHOLDER))) return;
  throw new GpuscopeError(
    'BAD_OPTION',
    'No argument holds {}. Put it where the size goes, as in --batch-size {}.',
  );
}

export async function findSize(
  command: string,
  args: readonly string[],
  options: FitOptions,
): Promise<FitResult> {
  checkInput(args, options);
  const { step = DEFAULTS.step, min = DEFAULTS.min, max = DEFAULTS.max, ...rest } = options;
  const { marginPercent = DEFAULTS.marginPercent, trialMs = DEFAULTS.trialMs, ...others } = rest;
  const { confirmMs, onTrialStart, onTrial, ...runOptions } = others;
  const search = new SizeSearch({ min, max, step });
  if (search.next() === undefined)
    throw new GpuscopeError(
      'BAD_OPTION',
      `No multiple of ${step} lies from ${min} to ${max}. Widen the range.`,
    );
  const trials: FitTrial[] = [];
  let simulated = false;

  async function attempt(plan: Omit<TrialPlan, 'earlierPeakBytes'>, isRepeat = false): Promise<FitTrial> {
    onTrialStart?.({ size: plan.size, purpose: plan.purpose });
    const ran = await runTrial(command, args, { ...plan, earlierPeakBytes: search.peakBytes }, runOptions);
    const trial = { ...ran.trial, repeated: !isRepeat && ran.trial.neighbours.length > 0 };
    simulated ||= ran.simulated;
    trials.push(trial);
    onTrial?.(trial);
    return trial.repeated ? attempt(plan, true) : trial;
  }

  for (let size = search.next(); size !== undefined; size = search.next())
    search.add(await attempt({ size, purpose: 'search', longestMs: trialMs }));

  const largestPassed = search.largestPassed ?? null;
  const longestMs =
    confirmMs ?? Math.max(LEAST_CONFIRM_MS, ...trials.map((each) => CONFIRM_FACTOR * each.durationMs));
  const { smallest } = search;
  const below = (size: number, share: number) =>
    Math.max(smallest, Math.floor((size * (1 - share)) / step) * step);
  let confirmation: FitTrial | undefined;
  for (let size = largestPassed && below(largestPassed, marginPercent / 100); size;) {
    const trial = await attempt({ size, purpose: 'confirm', longestMs });
    if (trial.passed) confirmation = trial;
    size = trial.passed || size === smallest ? null : below(size, RETREAT);
  }
  const found = {
    largestPassed,
    recommended: confirmation?.size ?? null,
    confirmedMs: confirmation?.durationMs ?? null,
    trials,
    simulated,
  };
  return { ...found, summary: words.summary(found) };
}
