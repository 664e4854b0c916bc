import type { ComputeEvidence } from './compute-evidence.js';
import type { MemoryEvidence } from './memory-evidence.js';
import type { Maybe } from './metrics.js';

/** The evidence of each built-in finding, by its code. */
export interface EvidenceByCode extends MemoryEvidence, ComputeEvidence {}

export type FindingCode = keyof EvidenceByCode;

export const FINDING_CODES: readonly FindingCode[] = [
  'leak',
  'memory-cached',
  'not-released',
  'memory-imbalance',
  'compute-imbalance',
  'starvation',
  'power-limit',
  'thermal-limit',
  'memory-pressure',
  'other-process',
  'device-fault',
];

/** False for the code of a user's own detector. */
export function isBuiltIn(code: string): boolean {
  return FINDING_CODES.some((known) => known === code);
}

/** `warning` and `critical` are alarms. */
export type Severity = 'info' | 'warning' | 'critical';

export const SEVERITY_RANK: Record<Severity, number> = { info: 0, warning: 1, critical: 2 };

/** A finding under any code, such as one from a user's detector. */
export interface FindingOf<Code extends string = string, Evidence extends object = object> {
  /** The same in every event about it. */
  id: string;
  code: Code;
  severity: Severity;
  confidence: 'suspected' | 'confirmed';
  devices: number[];
  deviceUuids: string[];
  pids: number[];
  startMs: number;
  /** Null while it lasts. */
  endMs: Maybe;
  /** One plain sentence, with the numbers. */
  summary: string;
  evidence: Evidence;
  advice: string[];
}

/** The findings under those of `Code` that are not built in. `infer` keeps a report with some assignable to `Report`. */
export type OwnFinding<Code extends string> = Code extends FindingCode
  ? never
  : Code extends infer Own extends string
    ? // eslint-disable-next-line @typescript-eslint/no-explicit-any -- `unknown` would hide the built-in evidence
      FindingOf<Own, Record<string, any>>
    : never;

/**
 * A verdict with its evidence and a next step. Narrow on `code` to type the evidence. `Own` is the codes of your
 * own detectors, and is inferred from the `detectors` option.
 */
export type Finding<Own extends string = FindingCode> =
  { [Code in FindingCode]: FindingOf<Code, EvidenceByCode[Code]> }[FindingCode] | OwnFinding<Own>;

/** `closed` means that it is over; `withdrawn` that it was wrong, and leaves the report. */
export interface FindingEvent<Own extends string = FindingCode> {
  type: 'opened' | 'updated' | 'closed' | 'withdrawn';
  finding: Finding<Own>;
}

export function isAlarm(finding: { severity: Severity }): boolean {
  return finding.severity !== 'info';
}
