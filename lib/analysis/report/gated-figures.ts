// The figures that a regression gate holds against a baseline's.
import type { IncreaseFigure } from '../../model/gates.js';
import type { Maybe } from '../../model/metrics.js';
import { ENERGY_UNCERTAIN } from '../../model/note.js';
import type { DeviceReport, PhaseReport, Report } from '../../model/report.js';
import { PAGE_BYTES } from '../../model/units.js';

/** An energy counter is refreshed about this often, so each end of a run may be that far out. */
const ENERGY_REFRESH_MS = 100;
/** A job's start and end are each marked by a reading. */
const EDGES_MS = 2;

/** One run's figure, which lies from `least` to `most`. */
export interface Measured {
  least: number;
  most: number;
  /** The smallest difference that its sensor can show. */
  resolution: number;
}

/** One way of measuring a figure. Two runs are compared by the first way that both have. */
export interface Measurement {
  basis: 'subject' | 'live' | 'device' | 'time';
  /** By card, the highest first, since a job may be given other cards. Empty when it was not measured so. */
  values: Measured[];
  /** The same figure, for each phase's name. */
  byPhase: Map<string, number>;
  /** Why its sensor cannot be trusted. */
  doubt?: string | undefined;
}

const isKnown = (value: Maybe | undefined): value is number => typeof value === 'number';
const exactly = (value: number, resolution: number): Measured => ({ least: value, most: value, resolution });
const add = (a: number, b: number) => a + b;
const higher = (a: number, b: number) => Math.max(a, b);

function measurement(
  basis: Measurement['basis'],
  values: Measured[],
  byPhase: Map<string, number>,
): Measurement {
  return { basis, values: values.sort((a, b) => b.least - a.least), byPhase };
}

function byPhase(
  { phases }: Report,
  join: typeof add,
  valuesOf: (phase: PhaseReport) => (Maybe | undefined)[],
) {
  const joined = new Map<string, number>();
  for (const phase of phases) {
    const values = [joined.get(phase.name), ...valuesOf(phase)].filter(isKnown);
    if (values.length > 0) joined.set(phase.name, values.reduce(join));
  }
  return joined;
}

/** Those on which it took memory; every card where there is no job to tell from the rest. */
function cardsOfJob({ devices, coverage }: Report): DeviceReport[] {
  const unused = coverage.memory.filter(({ basis, leastBytes }) => basis !== 'device' && !leastBytes);
  return devices.filter(({ index }) => !unused.some(({ device }) => device === index));
}

function live({ allocations }: Report, field: 'peakLiveBytes' | 'retainedLiveBytes'): Measurement {
  const byCard = new Map<Maybe, number>();
  for (const { device, [field]: bytes } of allocations?.allocators ?? [])
    if (bytes !== null) byCard.set(device, (byCard.get(device) ?? 0) + bytes);
  const values = [...byCard.values()].map((bytes) => exactly(bytes, 0));
  return measurement('live', values, new Map(allocations?.phases.map((phase) => [phase.name, phase[field]])));
}

function isOthersCard({ processes }: Report, index: number): boolean {
  const listed = processes.filter(({ device }) => device === index);
  return listed.length > 0 && !listed.some(({ subject }) => subject);
}

function peak(report: Report): Measurement[] {
  const { coverage, devices } = report;
  const own = coverage.memory.flatMap(({ device, basis, leastBytes, mostBytes }) =>
    basis !== 'device' && (leastBytes || (mostBytes !== 0 && !isOthersCard(report, device)))
      ? { least: leastBytes ?? 0, most: mostBytes ?? Infinity, resolution: PAGE_BYTES }
      : [],
  );
  const isOnCard = own.some(({ least }) => least > 0);
  const hasJob = coverage.memory.some(({ basis }) => basis !== 'device');
  const whole = devices.map((card) => card.peakMemoryBytes).filter(isKnown);
  const phasePeaks = byPhase(report, higher, (phase) =>
    phase.devices.map((card) => (card.subject ?? card).peakMemoryBytes),
  );
  return [
    measurement('subject', isOnCard ? own : [], phasePeaks),
    // A job on a CPU back end has only these, and they say nothing of what it takes on a card.
    live(isOnCard ? { ...report, allocations: null } : report, 'peakLiveBytes'),
    measurement('device', hasJob ? [] : whole.map((bytes) => exactly(bytes, PAGE_BYTES)), phasePeaks),
  ];
}

/** On whichever card it was highest. */
export function jobPeakOf(report: Report): Maybe {
  return peak(report)[0]?.values[0]?.least ?? null;
}

function retained(report: Report): Measurement[] {
  const cards = cardsOfJob(report);
  const sized = (values: (Maybe | undefined)[]) =>
    values.filter(isKnown).map((bytes) => exactly(bytes, PAGE_BYTES));
  const phases = byPhase(report, add, (phase) =>
    phase.devices.map((card) => (card.subject ?? card).retainedBytes),
  );
  return [
    live(report, 'retainedLiveBytes'),
    measurement('subject', sized(cards.map(({ subject }) => subject?.retainedBytes)), phases),
    measurement('device', sized(cards.map((card) => (card.subject ? null : card.retainedBytes))), phases),
  ];
}

function intervalMsOf({ durationMs, devices }: Report): number {
  return durationMs / Math.max(1, ...devices.map(({ samples }) => samples - 1));
}

function energy(report: Report): Measurement[] {
  // An instance's energy is its card's.
  const indices = new Set(cardsOfJob(report).map(({ index, mig }) => mig?.parent ?? index));
  const cards = report.devices.filter(({ index }) => indices.has(index));
  const joules = cards.reduce((sum, card) => sum + (card.energyJoules ?? NaN), 0);
  const edgesMs = 2 * Math.max(ENERGY_REFRESH_MS, intervalMsOf(report));
  const resolution = cards.reduce((sum, card) => sum + ((card.meanPowerWatts ?? 0) * edgesMs) / 1000, 0);
  const phases = byPhase(report, add, (phase) =>
    phase.devices.flatMap(({ index, energyJoules }) => (indices.has(index) ? energyJoules : [])),
  );
  const values = cards.length > 0 && joules >= 0 ? [exactly(joules, resolution)] : [];
  const doubt = report.warnings.find(
    ({ code, devices }) => code === ENERGY_UNCERTAIN && devices.some((index) => indices.has(index)),
  );
  return [{ ...measurement('device', values, phases), doubt: doubt?.message }];
}

function duration(report: Report): Measurement[] {
  const value = exactly(report.durationMs, report.job ? EDGES_MS : intervalMsOf(report));
  const phases = byPhase(report, add, ({ durationMs }) => [durationMs]);
  return [measurement('time', report.durationMs > 0 ? [value] : [], phases)];
}

export const MEASURES: Record<IncreaseFigure, (report: Report) => Measurement[]> = {
  peak,
  live: (report) => [live(report, 'peakLiveBytes')],
  retained,
  energy,
  duration,
};
