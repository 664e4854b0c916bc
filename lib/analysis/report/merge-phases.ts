import type { Maybe } from '../../model/metrics.js';
import type { MemoryUsage, PhaseReport, Usage } from '../../model/report.js';
import { type JobUsage, UNKNOWN_JOB_USAGE } from './job-memory.js';
import { tidy } from './tally.js';

/** Two occurrences of a phase as one: the higher peaks, the first baseline, and sums of what adds up. */
export function mergePhases(first: PhaseReport, second: PhaseReport): PhaseReport {
  const share = second.durationMs / (first.durationMs + second.durationMs) || 0;
  const devices = new Map(first.devices.map((usage) => [usage.index, usage]));
  for (const usage of second.devices) {
    const earlier = devices.get(usage.index);
    devices.set(usage.index, earlier ? { index: usage.index, ...mergeUsage(earlier, usage, share) } : usage);
  }
  return {
    name: first.name,
    startMs: Math.min(first.startMs, second.startMs),
    durationMs: first.durationMs + second.durationMs,
    devices: [...devices.values()],
  };
}

function combine(a: Maybe, b: Maybe, both: (a: number, b: number) => Maybe): Maybe {
  return a === null || b === null ? (a ?? b) : both(a, b);
}

function mergeMemory(a: MemoryUsage, b: MemoryUsage): MemoryUsage {
  return {
    peakMemoryBytes: combine(a.peakMemoryBytes, b.peakMemoryBytes, Math.max),
    baselineMemoryBytes: a.baselineMemoryBytes ?? b.baselineMemoryBytes,
    peakAboveBaselineBytes: combine(a.peakAboveBaselineBytes, b.peakAboveBaselineBytes, Math.max),
    retainedBytes: combine(a.retainedBytes, b.retainedBytes, (x, y) => x + y),
  };
}

function mergeJobUsage(a: JobUsage, b: JobUsage): JobUsage {
  if (a.subjectBasis === 'unknown' || b.subjectBasis === 'unknown') return UNKNOWN_JOB_USAGE;
  const subject = a.subject && b.subject ? mergeMemory(a.subject, b.subject) : (a.subject ?? b.subject);
  return (a.subjectBasis ?? b.subjectBasis) ? { subject, subjectBasis: 'inferred' } : { subject };
}

function mergeUsage(a: Usage, b: Usage, shareOfB: number): Usage {
  const mean = (x: number, y: number): Maybe => tidy(x + (y - x) * shareOfB);
  return {
    ...mergeMemory(a, b),
    ...mergeJobUsage(a, b),
    meanUtilizationPercent: combine(a.meanUtilizationPercent, b.meanUtilizationPercent, mean),
    meanPowerWatts: combine(a.meanPowerWatts, b.meanPowerWatts, mean),
    peakPowerWatts: combine(a.peakPowerWatts, b.peakPowerWatts, Math.max),
    energyJoules: combine(a.energyJoules, b.energyJoules, (x, y) => tidy(x + y)),
    energySource: b.energySource === 'integrated' ? b.energySource : (a.energySource ?? b.energySource),
  };
}
