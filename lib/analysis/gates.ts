import type { FindingCode } from '../model/finding.js';
import { GATE_RULES, type GateFailure, type Gates, type MemoryJudgement } from '../model/gates.js';
import { checkOptions, checkValue } from '../model/options.js';
import type { DeviceReport, Report } from '../model/report.js';
import { formatBytes, MIB } from '../model/units.js';
import { checkReport } from '../model/report-schema.js';

/** Lists why a report does not pass the gates; an empty list is a pass. */
export function checkGates(report: Report, gates: Gates): GateFailure[] {
  checkOptions('gates', gates, GATE_RULES);
  checkReport('The report', report);
  const failures = [...new Set(gates.failOn)].flatMap((code) => checkCode(report, code));
  if (gates.maxMemoryBytes === undefined) return failures;
  const evidence = judgeMemory(report, gates.maxMemoryBytes);
  const { verdict, message } = evidence;
  if (verdict !== 'within') failures.push({ gate: 'maxMemoryBytes', reason: verdict, message, evidence });
  return failures;
}

function checkCode(report: Report, code: FindingCode): GateFailure[] {
  const found = report.findings.filter((finding) => finding.code === code);
  if (found.length > 0) {
    return found.map((evidence) => {
      const message = `Found ${code} (${evidence.severity}, ${evidence.confidence}): ${evidence.summary}`;
      return { gate: 'failOn', reason: 'found', code, message, evidence };
    });
  }
  const notes = report.undecided.filter((note) => note.code === code);
  const nothingRead = report.devices.every(({ samples }) => samples === 0);
  const doubts = notes.length === 0 && nothingRead ? [{ message: 'No card was read.', devices: [] }] : notes;
  return doubts.map(({ message, devices }) => ({
    gate: 'failOn',
    reason: 'undecided',
    code,
    message: `Could not rule out ${code}: ${message}`,
    evidence: { devices },
  }));
}

interface Peak {
  device: number;
  basis: 'subject' | 'device';
  peakMemoryBytes: number;
}

/** The card's memory and its processes' are read at different moments, so they can differ by this much. */
const UNEXPLAINED_BYTES = 128 * MIB;

/** Whether the card's memory rose with no listed process to account for it. */
function roseUnexplained({ index, peakAboveBaselineBytes }: DeviceReport, { processes }: Report): boolean {
  const listedBytes = processes
    .filter(({ device }) => device === index)
    .reduce((sum, listed) => sum + (listed.peakAboveBaselineBytes ?? 0), 0);
  return (peakAboveBaselineBytes ?? 0) > listedBytes + UNEXPLAINED_BYTES;
}

function peakOf(card: DeviceReport, report: Report): Peak | null {
  const { index: device, subject, peakMemoryBytes } = card;
  const own = subject?.peakMemoryBytes ?? null;
  // A job that was never listed may have come and gone between two lists.
  const wasMissed = own === 0 && roseUnexplained(card, report);
  if (own !== null && !wasMissed) return { device, basis: 'subject', peakMemoryBytes: own };
  return peakMemoryBytes === null ? null : { device, basis: 'device', peakMemoryBytes };
}

/** Holds each card's peak against a limit: the job's own memory where that is known, else the whole card's. */
export function judgeMemory(report: Report, limitBytes: number): MemoryJudgement {
  checkValue('The memory limit', limitBytes, GATE_RULES.maxMemoryBytes);
  checkReport('The report', report);
  const [highest] = report.devices
    .flatMap((device) => peakOf(device, report) ?? [])
    .sort((a, b) => b.peakMemoryBytes - a.peakMemoryBytes);
  const unmeasured = report.devices.find((device) => peakOf(device, report) === null);
  const limit = `the limit of ${formatBytes(limitBytes)}`;
  const overBytes = (highest?.peakMemoryBytes ?? NaN) - limitBytes;

  if (!highest || (unmeasured && overBytes <= 0)) {
    const message =
      highest && unmeasured
        ? `The memory of GPU ${unmeasured.index} was not measured, so it cannot be held to ${limit}. If the job does not use that card, leave it out of the devices.`
        : `No memory was measured, so it cannot be held to ${limit}. Sample memoryUsedBytes, or use a log with a memory column.`;
    const device = unmeasured?.index ?? null;
    return { verdict: 'undecided', basis: null, device, peakMemoryBytes: null, limitBytes, message };
  }
  const peak = `${formatBytes(highest.peakMemoryBytes)} on GPU ${highest.device}`;
  const against = overBytes > 0 ? `${formatBytes(overBytes)} over ${limit}` : `within ${limit}`;
  const message =
    highest.basis === 'subject'
      ? `The job's own memory had a sampled peak of ${peak}, ${against}.`
      : `The whole card's memory had a sampled peak of ${peak}, ${against}; the job's share of it is unknown.`;
  return { verdict: overBytes > 0 ? 'exceeded' : 'within', ...highest, limitBytes, message };
}
