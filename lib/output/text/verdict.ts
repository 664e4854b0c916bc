import type { DeviceEvent } from '../../model/batch.js';
import type { DetectorCoverage } from '../../model/coverage.js';
import { type FindingCode, isAlarm, type Severity } from '../../model/finding.js';
import {
  INTERVAL_ASSUMED,
  LOG_RAN_OUT,
  SNAPSHOT,
  SNAPSHOT_RAN_OUT,
  VALUES_PRINTED,
} from '../../model/note.js';
import type { OomCause, OomExplanation } from '../../model/oom.js';
import type { Report } from '../../model/report.js';
import { cardList, deviceCount } from '../../wording/cards.js';
import { counted } from '../../wording/phrasing.js';
import { snapshotHeadline, snapshotRanOut } from '../../wording/snapshot.js';
import { type FindingTrouble, type Trouble, troublesOf } from '../troubles.js';
import { clockTime, isClockTime, moment } from './figures.js';
import { untoldDisturbances } from './notes.js';

export const SIMULATED_NOTICE = 'Simulated: these figures come from the simulator, not from a GPU.';

const FINDING_TITLES: Record<FindingCode, string> = {
  leak: 'Memory leak',
  'memory-cached': 'Cached memory',
  'not-released': 'Memory not released',
  'memory-imbalance': 'Memory imbalance',
  'compute-imbalance': 'Compute imbalance',
  starvation: 'Starved of work',
  'power-limit': 'Power limit',
  'thermal-limit': 'Thermal limit',
  'memory-pressure': 'Memory pressure',
  'other-process': 'Another process',
  'device-fault': 'Device fault',
};

const OOM_TITLES: Record<OomCause, string> = {
  'other-process': 'Out of GPU memory: another process holds it',
  fragmentation: 'Out of GPU memory: the pool is fragmented',
  'workload-too-large': 'Out of GPU memory: the workload does not fit',
  'single-allocation-too-large': 'Out of GPU memory: one allocation is too large',
  leak: 'Out of GPU memory: the job leaked it',
  unknown: 'Out of GPU memory: cause unknown',
};

export function oomTitle({ cause, limit }: OomExplanation): string {
  if (cause !== 'unknown') return OOM_TITLES[cause];
  if (limit === 'pool') return 'Out of GPU memory: the process met its own cap';
  return limit === 'address-space' ? 'Out of GPU address space' : OOM_TITLES.unknown;
}

/** A built-in code in words. A user's own code stands as it is. */
export function findingTitle(code: string): string {
  return Object.hasOwn(FINDING_TITLES, code) ? FINDING_TITLES[code as FindingCode] : code;
}

export function eventTitle({ kind, value }: DeviceEvent): string {
  const titles = {
    status: `Status: ${value}`,
    xid: `Xid ${value}`,
    ecc: `Uncorrected ECC errors: ${value}`,
    gap: 'No readings',
  };
  return titles[kind];
}

/** The run in a line or two. */
export interface ReportHeadline {
  /** Null when there is no alarm, which is not a claim of health. */
  severity: Severity | null;
  headline: string;
  detail: string;
}

/** `Memory leak`, or `Memory leak in another process`. */
export function troubleTitle(trouble: Trouble): string {
  if (trouble.oom) return oomTitle(trouble.oom);
  const { finding, stranger } = trouble;
  const whose =
    finding.pids.length > 0 && finding.code !== 'other-process' ? 'in another process' : 'outside the job';
  return `${findingTitle(finding.code)}${stranger ? ` ${whose}` : ''}`;
}

function alarmHeadline(first: FindingTrouble, alarms: readonly FindingTrouble[]): string {
  const { code, confidence } = first.finding;
  const alike = alarms.filter(
    ({ finding, stranger }) =>
      finding.code === code && finding.confidence === confidence && stranger === first.stranger,
  );
  const cards = alike.flatMap(({ finding, repeats }) =>
    [finding, ...repeats].flatMap((each) => (each.confidence === confidence ? each.devices : [])),
  );
  return [
    troubleTitle(first),
    cards.length > 0 ? ` on ${cardList(cards)}` : '',
    confidence === 'suspected' ? ' (suspected)' : '',
    alarms.length > alike.length ? `, and ${counted(alarms.length - alike.length, 'other alarm')}` : '',
  ].join('');
}

/** A lone card is never out of balance, which says nothing of it. */
function hasCleared({ code, verdict, devices }: DetectorCoverage): boolean {
  return verdict === 'clear' && (devices.length > 1 || !code.endsWith('-imbalance'));
}

export function verdictOf(report: Report, troubles = troublesOf(report)): ReportHeadline {
  const alarms = troubles.filter((trouble) => trouble.oom === undefined).filter(isAlarm);
  const open = new Set(report.undecided.map((note) => note.code)).size;
  // A report that was stored before these fields were added lacks them.
  const { job, coverage } = report as Partial<Report>;
  const judged = coverage?.detectors.some(hasCleared);
  const failure = job?.signal
    ? `The job was ended by ${job.signal}`
    : job?.exitCode && `The job failed with exit code ${job.exitCode}`;
  // A stranger's trouble is not why the job failed.
  const first = failure ? alarms.find(({ stranger }) => !stranger) : alarms[0];
  const detail = [
    failure && (report.oom ?? first) ? `${failure}. ` : '',
    `${report.devices.length > 0 ? `${deviceCount(report.devices)} over` : 'Measured with no card, for'} ${moment(report.durationMs, 0)}`,
    report.warnings.some(({ code }) => code === INTERVAL_ASSUMED) ? ' (assumed)' : '',
    isClockTime(report.startMs) ? ` from ${clockTime(report.startMs)}.` : '.',
    untoldDisturbances(report, troubles).length > 0 ? ' The run was disturbed.' : '',
  ].join('');

  if (report.oom) return { severity: 'critical', headline: oomTitle(report.oom), detail };
  if (first) return { severity: first.severity, headline: alarmHeadline(first, alarms), detail };
  if (failure) return { severity: 'warning', headline: failure, detail };
  if (report.warnings.some(({ code }) => code === SNAPSHOT)) {
    const cards = report.warnings.flatMap(({ code, devices }) => (code === SNAPSHOT_RAN_OUT ? devices : []));
    return cards.length > 0
      ? { severity: 'critical', headline: snapshotRanOut(cards), detail }
      : { severity: null, headline: snapshotHeadline(report.allocations), detail };
  }
  if (report.warnings.some(({ code }) => code === LOG_RAN_OUT))
    return { severity: 'warning', headline: 'The log holds an out-of-memory error', detail };
  if (report.processes.length === 0 && report.devices.every((device) => device.samples === 0)) {
    const headline = report.warnings.some(({ code }) => code === VALUES_PRINTED)
      ? 'Only live tensors were printed, which is too little to clear the job'
      : 'No readings, so nothing can be judged';
    return { severity: null, headline, detail };
  }
  if (coverage?.gaps.length) {
    return { severity: null, headline: 'Part of the run was not measured; no alarms in the rest', detail };
  }
  if (report.durationMs === 0)
    return { severity: null, headline: 'One reading, which is too little to judge', detail };
  if (coverage?.detectors.length && !judged && troubles.length === 0)
    return { severity: null, headline: 'Too little data to judge', detail };
  const headline =
    open > 0
      ? `No alarms, but this data leaves ${counted(open, 'question')} undecided`
      : 'No alarms in what was sampled';
  return { severity: null, headline, detail };
}
