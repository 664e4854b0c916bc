import { FINDING_CODES, type Finding, type FindingCode } from './finding.js';
import type { Maybe } from './metrics.js';
import { aBoolean, arrayOf, numberBetween, oneOf, type Rules } from './options.js';

/** A built-in code, which an editor offers, or that of one of your own detectors. */
type GateCode = FindingCode | (string & {});

/** Conditions that a run must meet. What could not be measured never passes. */
export interface Gates {
  /**
   * Fails on any finding about the job under these codes, whatever its severity, or when the data left one of them
   * undecided.
   */
  failOn?: readonly GateCode[];
  /** The most that may be held on any one card: by the job where there is one, else by everything on it. */
  maxMemoryBytes?: number;
  /** Passes a gate that the data cannot decide. Default false. */
  allowUndecided?: boolean;
}

/** The rules for the gates of a run whose detectors have these codes. */
export function gateRules(codes: readonly string[]): Rules<Gates> {
  return {
    failOn: arrayOf(oneOf([...new Set(codes)])),
    maxMemoryBytes: numberBetween(0),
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
  | { gate: 'maxMemoryBytes'; reason: 'exceeded' | 'undecided'; message: string; evidence: MemoryJudgement };
