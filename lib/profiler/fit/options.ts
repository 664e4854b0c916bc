import type { FitTrial } from '../../model/fit.js';
import { aFunction, integerBetween, numberBetween, type Rules } from '../../model/options.js';
import { RUN_RULES, type RunOptions } from '../run/options.js';

/** Options of `fit`. */
export interface FitOptions extends Pick<RunOptions, 'cwd' | 'env' | 'agent' | 'library' | 'devices'> {
  /** The sizes to try are the multiples of `step` from `min` to `max`. Defaults: 1, 1 and 65,536. */
  step?: number;
  min?: number;
  max?: number;
  /** How far below the largest size the recommended one is, at least. Default 10. */
  marginPercent?: number;
  /** The longest that a search trial runs, if its memory never settles. Default 5 min. */
  trialMs?: number;
  /** How long the confirming trial runs, unless it ends first. Default: 30 s, or three times the longest search trial. */
  confirmMs?: number;
  /** Called as each trial begins, and as it ends. */
  onTrialStart?: (trial: Pick<FitTrial, 'size' | 'purpose'>) => void;
  onTrial?: (trial: FitTrial) => void;
  /** Ends the trial in progress, and rejects with the signal's reason. */
  signal?: AbortSignal;
}

const { cwd, env, agent, library, devices, signal, timeoutMs } = RUN_RULES;

export const FIT_RULES: Rules<FitOptions> = {
  ...{ cwd, env, agent, library, devices, signal },
  step: integerBetween(1),
  min: integerBetween(1),
  max: integerBetween(1),
  marginPercent: numberBetween(0, 90),
  trialMs: timeoutMs,
  confirmMs: timeoutMs,
  onTrialStart: aFunction,
  onTrial: aFunction,
};
