import type { Coverage, DetectorCoverage, MemoryCoverage } from '../../model/coverage.js';
import { FINDING_CODES } from '../../model/finding.js';
import { INCOMPLETE_DATA_CODES, NOT_MEASURED, note } from '../../model/note.js';
import { checkReport } from '../../model/report-schema.js';
import type { DeviceReport, Report } from '../../model/report.js';
import { JOB_RAN_OUT, NO_CARD_READ } from '../../wording/coverage.js';
import { verdictOf } from './coverage.js';

/** What a report's figures show of the job's peak: its own where it was listed, and any rise that strangers do not explain. */
function memoryOf(card: DeviceReport, { processes }: Report): MemoryCoverage {
  const { index: device, subject, peakMemoryBytes, peakAboveBaselineBytes } = card;
  const ownBytes = subject?.peakMemoryBytes ?? null;
  if (ownBytes === null)
    return { device, basis: 'device', leastBytes: peakMemoryBytes, mostBytes: peakMemoryBytes };
  const strangersBytes = processes
    .filter((listed) => listed.device === device && !listed.subject)
    .reduce((sum, listed) => sum + (listed.peakAboveBaselineBytes ?? 0), 0);
  const riseBytes = (subject?.baselineMemoryBytes ?? 0) + (peakAboveBaselineBytes ?? 0) - strangersBytes;
  return { device, basis: 'subject', leastBytes: ownBytes, mostBytes: Math.max(ownBytes, riseBytes) };
}

/** The coverage that a report implies, if it was stored without one. */
function impliedCoverage(report: Report): Coverage {
  const { devices, findings, warnings } = report;
  const gaps = warnings.filter(({ code }) => INCOMPLETE_DATA_CODES.includes(code));
  if (devices.every(({ samples }) => samples === 0)) gaps.push(note(NOT_MEASURED, NO_CARD_READ));
  if (report.oom) gaps.push(note('out-of-memory', JOB_RAN_OUT));
  const detectors = FINDING_CODES.map((code): DetectorCoverage => {
    const undecided = report.undecided.filter((open) => open.code === code);
    const verdict = verdictOf(findings.filter((finding) => finding.code === code).length, [
      ...undecided,
      ...gaps,
    ]);
    return { code, verdict, devices: devices.map(({ index }) => index), undecided, strangerFindingIds: [] };
  });
  return { gaps, detectors, memory: devices.map((card) => memoryOf(card, report)) };
}

/** Checks a report, which may come from a file, and gives it the fields that format 1 has gained since it began. */
export function openReport(name: string, stored: unknown): Report {
  checkReport(name, stored);
  const { counters = [], job = null, allocations = null } = stored as Partial<Report>;
  const { coverage = impliedCoverage(stored) } = stored as Partial<Report>;
  return { ...stored, counters, job, allocations, coverage };
}
