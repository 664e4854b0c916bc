import type { Change, SiteComparison } from './comparison.js';
import { FINDING_CODES, type Finding, type FindingCode } from './finding.js';
import type { Maybe } from './metrics.js';
import { aBoolean, anObject, arrayOf, numberBetween, oneOf, optionsOf, type Rules } from './options.js';
import type { Report } from './report.js';

/** A built-in code, which an editor offers, or that of one of your own detectors. */
type GateCode = FindingCode | (string & {});

export const INCREASE_FIGURES: readonly IncreaseFigure[] = ['peak', 'live', 'retained', 'energy', 'duration'];

/** What a regression gate can hold against a baseline. `live` is the peak of what agents saw live. */
export type IncreaseFigure = 'peak' | 'live' | 'retained' | 'energy' | 'duration';

/** Conditions that a run must meet. What could not be measured never passes. */
export interface Gates {
  /**
   * Fails on any finding about the job under these codes, whatever its severity, or when the data left one of them
   * undecided.
   */
  failOn?: readonly GateCode[];
  /** The most that may be held on any one card: by the job where there is one, else by everything on it. */
  maxMemoryBytes?: number;
  /** An earlier run's report, for `maxIncreasePercent`. */
  baseline?: Report;
  /** The most by which each figure may be above the baseline's, such as `{ peak: 5 }`. */
  maxIncreasePercent?: Partial<Record<IncreaseFigure, number>>;
  /** Passes a gate that the data cannot decide. Default false. */
  allowUndecided?: boolean;
}

/** The rules for the gates of a run whose detectors have these codes. */
export function gateRules(codes: readonly string[]): Rules<Gates> {
  return {
    failOn: arrayOf(oneOf([...new Set(codes)])),
    maxMemoryBytes: numberBetween(0),
    baseline: anObject,
    maxIncreasePercent: optionsOf(
      Object.fromEntries(INCREASE_FIGURES.map((figure) => [figure, numberBetween(0)])),
    ),
    allowUndecided: aBoolean,
  };
}

export const GATE_RULES = gateRules(FINDING_CODES);

/** A report's peak memory, held against a limit. */
export interface MemoryJudgement {
  /** `within` includes a peak equal to the limit. */
  verdict: 'within' | 'exceeded' | 'undecided';
  /** Whose memory was judged: the job's own, or the card's. Null when nothing was measured. */
  basis: 'subject' | 'device' | null;
  /** The card with the highest peak, or the one that could not be measured. */
  device: Maybe;
  peakMemoryBytes: Maybe;
  limitBytes: number;
  /** One sentence with the numbers, which says whose memory it was. */
  message: string;
}

/** One figure of a run, held against a baseline's. */
export interface IncreaseJudgement {
  figure: IncreaseFigure;
  /** `within` includes any difference that is too small for the sensor to show. */
  verdict: 'within' | 'exceeded' | 'undecided';
  /** What was judged: the job's own memory, its live bytes, a whole card, or the clock. Null when a run lacks the figure. */
  basis: 'subject' | 'live' | 'device' | 'time' | null;
  /** In bytes, joules or milliseconds. */
  change: Change;
  limitPercent: number;
  /** Where it grew most, when the limit is exceeded. A line needs stacks in both runs. */
  phase: string | null;
  site: SiteComparison | null;
  message: string;
}

/** Why a run did not pass a gate. `message` includes the evidence, ready to print. */
export type GateFailure =
  | { gate: 'failOn'; reason: 'found'; code: GateCode; message: string; evidence: Finding }
  | {
      gate: 'failOn';
      reason: 'undecided';
      code: GateCode;
      message: string;
      evidence: { devices: number[] };
    }
  | { gate: 'maxMemoryBytes'; reason: 'exceeded' | 'undecided'; message: string; evidence: MemoryJudgement }
  | {
      gate: 'maxIncreasePercent';
      reason: 'exceeded' | 'undecided';
      message: string;
      evidence: IncreaseJudgement;
    };
