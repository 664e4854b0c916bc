// Detectors judge apart, so one trouble can be several findings. Here they are gathered, for the text and the page alike.
import type { Site } from '../model/allocations.js';
import {
  type Finding,
  type FindingOf,
  isAlarm,
  isBuiltIn,
  type Severity,
  SEVERITY_RANK,
} from '../model/finding.js';
import type { OomExplanation } from '../model/oom.js';
import type { Report } from '../model/report.js';
import { type ChosenAdvice, chooseAdvice, frameworksSeen } from './chosen-advice.js';

interface Gathered extends ChosenAdvice {
  /** The worst among its findings. */
  severity: Severity;
  /** The findings of other detectors that only show its effects, such as a full card for a leak. */
  symptoms: FindingOf[];
}

export interface OomTrouble extends Gathered {
  oom: OomExplanation;
  finding?: undefined;
}

export interface FindingTrouble extends Gathered {
  oom?: undefined;
  finding: FindingOf;
  /** The same verdict on other cards or processes, or at other times. */
  repeats: FindingOf[];
  /** It is about someone else's process, or a card that the job never used. */
  stranger: boolean;
}

export type Trouble = OomTrouble | FindingTrouble;

export function findingsOf(trouble: Trouble): FindingOf[] {
  return [...(trouble.finding ? [trouble.finding, ...trouble.repeats] : []), ...trouble.symptoms];
}

/** The cards that the trouble itself is on, leaving out its symptoms'. */
export function cardsOf(trouble: Trouble): number[] {
  if (trouble.oom) return trouble.oom.device === null ? [] : [trouble.oom.device];
  return [trouble.finding, ...trouble.repeats].flatMap(({ devices }) => devices);
}

/** A cause is closed when it is last seen, which can be a little before its effect is first seen. */
const LAG_MS = 10_000;
/** A stranger is why a card is full only once it has taken this share of it. */
const FILLING_SHARE = 0.25;
/** A neighbour with less than this share of all that others hold need not be named. */
const SMALL_SHARE = 0.1;

function overlapInTime(a: FindingOf, b: FindingOf): boolean {
  return a.startMs <= (b.endMs ?? Infinity) + LAG_MS && b.startMs <= (a.endMs ?? Infinity) + LAG_MS;
}

function shareAny(a: readonly number[], b: readonly number[]): boolean {
  return a.some((item) => b.includes(item));
}

function fills(bytes: number, { capacityBytes }: { capacityBytes: number }): boolean {
  return bytes >= FILLING_SHARE * capacityBytes;
}

/** Where neither names a process, both are about the whole card. */
function haveSameHolder(a: FindingOf, b: FindingOf): boolean {
  return a.pids.length + b.pids.length === 0 || shareAny(a.pids, b.pids);
}

/** Whether `effect`, on one of the same cards and at the same time, follows from `cause`. No chain of these is a circle. */
function explains(cause: Finding, effect: Finding, byStranger: boolean): boolean {
  switch (effect.code) {
    case 'memory-cached':
      if (cause.code === 'memory-pressure') return isAlarm(cause);
      return (
        ['leak', 'not-released', 'memory-imbalance'].includes(cause.code) && haveSameHolder(cause, effect)
      );
    case 'memory-pressure':
      if (effect.evidence.cause === 'spill') return false;
      if (cause.code === 'memory-imbalance') return effect.devices.includes(cause.evidence.heaviestDevice);
      if (cause.code === 'other-process')
        return effect.evidence.cause === 'shared' && fills(cause.evidence.heldBytes, effect.evidence);
      if (cause.code === 'memory-cached' || cause.code === 'not-released') return !isAlarm(effect);
      if (cause.code !== 'leak') return false;
      return !byStranger || fills(cause.evidence.grownBytes, effect.evidence);
    case 'other-process': {
      const { processes, heldBytes } = effect.evidence;
      const rest = processes.filter(({ pid }) => !cause.pids.includes(pid));
      const restIsSmall = rest.every(
        ({ memoryBytes }) => (memoryBytes ?? heldBytes) < SMALL_SHARE * heldBytes,
      );
      return ['leak', 'not-released'].includes(cause.code) && rest.length < processes.length && restIsSmall;
    }
    case 'device-fault': {
      const followsXid = ['lost', 'reset-required'].includes(effect.evidence.fault);
      return followsXid && cause.code === 'device-fault' && cause.evidence.fault === 'xid';
    }
    case 'memory-imbalance':
      return cause.code === 'leak' && effect.evidence.fromLeak === true;
    case 'compute-imbalance': {
      const { straggler, pattern } = effect.evidence;
      if (cause.code === 'memory-imbalance')
        return pattern === 'overloaded' && straggler === cause.evidence.heaviestDevice;
      const causes = pattern === 'slowed' ? ['power-limit', 'thermal-limit'] : ['starvation'];
      return pattern !== 'overloaded' && causes.includes(cause.code) && cause.devices.includes(straggler);
    }
    default:
      return false;
  }
}

function explainsFinding(cause: Finding, effect: Finding, byStranger: boolean): boolean {
  return (
    (isAlarm(cause) || !isAlarm(effect)) &&
    shareAny(cause.devices, effect.devices) &&
    overlapInTime(cause, effect) &&
    explains(cause, effect, byStranger)
  );
}

/** The line that a leak starts at. An earlier release's report names none. */
function placeOf({ sites }: { sites?: readonly Site[] }): string {
  return JSON.stringify(sites?.[0]?.frame ?? null);
}

/** Whether the explanation of the job's death has said what this finding would. */
function oomExplains(oom: OomExplanation, finding: Finding, stranger: boolean): boolean {
  const isOnCard =
    oom.device === null || finding.devices.length === 0 || finding.devices.includes(oom.device);
  if (stranger)
    return finding.code === 'leak' && oom.cause === 'other-process' && shareAny(finding.pids, oom.pids);
  switch (finding.code) {
    case 'leak':
      return oom.cause === 'leak' && (isOnCard || placeOf(finding.evidence) === placeOf(oom));
    case 'other-process':
      return isOnCard && (oom.cause === 'other-process' || !isAlarm(finding));
    // The other ranks of a job fill their cards as this one did.
    case 'memory-pressure':
    case 'memory-cached':
      return isOnCard || !isAlarm(finding);
    default:
      return false;
  }
}

/** Equal for findings that have one cure. */
function likeness(finding: Finding): unknown[] {
  const { code, advice } = finding;
  if (!isAlarm(finding)) return [code];
  if (!isBuiltIn(code)) return [code, advice];
  if (code === 'leak') return [code, placeOf(finding.evidence), finding.evidence.tag];
  if (code === 'starvation') return [code, finding.evidence.pattern === 'reloading'];
  const evidence: Record<string, unknown> = { ...finding.evidence };
  return [code, ...['cause', 'pattern', 'holder', 'fault', 'xid'].map((field) => evidence[field])];
}

function worst(findings: readonly FindingOf[]): Severity {
  return findings.reduce<Severity>(
    (most, { severity }) => (SEVERITY_RANK[severity] > SEVERITY_RANK[most] ? severity : most),
    'info',
  );
}

/** The job's own alarms come before a stranger's, and those before what is only for information. */
function urgency({ severity, stranger }: FindingTrouble): number {
  return severity === 'info' ? -Number(stranger) : SEVERITY_RANK[severity] + (stranger ? 0 : 2);
}

/** Each of a report's troubles once, the most urgent first. Every finding is in exactly one. */
export function troublesOf(report: Partial<Report> & Pick<Report, 'findings'>): Trouble[] {
  const { findings, oom, coverage } = report;
  const strangerIds = new Set(coverage?.detectors.flatMap(({ strangerFindingIds }) => strangerFindingIds));
  const rootOf = (finding: Finding): Finding | null => {
    if (oom && oomExplains(oom, finding, strangerIds.has(finding.id))) return null;
    const cause = findings.find((other) => explainsFinding(other, finding, strangerIds.has(other.id)));
    return cause ? rootOf(cause) : finding;
  };
  const keyOf = (root: Finding) => JSON.stringify([strangerIds.has(root.id), likeness(root)]);

  const ofOom: Finding[] = [];
  const groups = new Map<string, { roots: Finding[]; symptoms: Finding[] }>();
  for (const finding of findings) {
    const root = rootOf(finding);
    if (!root) {
      ofOom.push(finding);
      continue;
    }
    const key = keyOf(root);
    const group = groups.get(key) ?? { roots: [], symptoms: [] };
    (root === finding ? group.roots : group.symptoms).push(finding);
    groups.set(key, group);
  }

  const troubles = [...groups.values()].flatMap(({ roots, symptoms }): FindingTrouble[] => {
    const [finding, ...repeats] = roots;
    if (!finding) return [];
    const stranger = strangerIds.has(finding.id);
    const advice = chooseAdvice(finding, frameworksSeen(report, finding));
    const severity = worst([...roots, ...symptoms]);
    // The reader cannot change a stranger's settings.
    return [
      { finding, repeats, symptoms, stranger, severity, ...advice, ...(stranger && { needsManual: false }) },
    ];
  });
  troubles.sort((a, b) => urgency(b) - urgency(a));
  if (!oom) return troubles;
  // An error's advice is already for the program that printed it.
  const advice = { advice: oom.advice, otherAdvice: [], needsManual: false };
  return [{ oom, severity: 'critical', symptoms: ofOom, ...advice }, ...troubles];
}
