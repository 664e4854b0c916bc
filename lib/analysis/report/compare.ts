import type {
  Comparison,
  DeviceComparison,
  MemoryComparison,
  PhaseComparison,
} from '../../model/comparison.js';
import { type Finding, SEVERITY_RANK } from '../../model/finding.js';
import { type Note, note, SNAPSHOT } from '../../model/note.js';
import type { DeviceReport, MemoryUsage, PhaseReport, Report, Usage } from '../../model/report.js';
import * as words from '../../wording/report-notes.js';
import { change } from './change.js';
import { compareAllocations } from './compare-allocations.js';
import { jobPeakOf } from './gated-figures.js';
import { mergePhases } from './merge-phases.js';
import { openReport } from './stored-report.js';

/** One card in the two runs. `card` is the later where there is one. */
interface Pair {
  card: DeviceReport;
  before?: DeviceReport;
  after?: DeviceReport;
}

/** Puts two runs side by side: by card, by phase, by line, and by the findings gained or lost. */
export function compare(before: Report, after: Report): Comparison {
  const [earlierRun, laterRun] = [
    openReport('The first argument of compare', before),
    openReport('The second argument of compare', after),
  ];
  const pairs = pairCards(before.devices, after.devices);
  const sameCards = (earlier: Finding, later: Finding): boolean =>
    earlier.devices.length + later.devices.length === 0 ||
    pairs.some(
      (pair) =>
        earlier.devices.includes(pair.before?.index ?? NaN) &&
        later.devices.includes(pair.after?.index ?? NaN),
    );
  const covers = (one: Finding, other: Finding): boolean =>
    one.code === other.code && SEVERITY_RANK[one.severity] >= SEVERITY_RANK[other.severity];
  return {
    simulated: before.simulated || after.simulated,
    durationMs: change(before.durationMs, after.durationMs),
    jobPeakBytes: change(jobPeakOf(earlierRun), jobPeakOf(laterRun)),
    devices: pairs.map((pair) => compareUsage(pair, pair.before, pair.after)),
    phases: comparePhases(before.phases, after.phases, pairs),
    allocations: compareAllocations(
      pairs.map((pair) => [pair.before?.index, pair.after?.index]),
      before.allocations,
      after.allocations,
    ),
    findingsGained: after.findings.filter(
      (later) => !before.findings.some((earlier) => covers(earlier, later) && sameCards(earlier, later)),
    ),
    findingsLost: before.findings.filter(
      (earlier) => !after.findings.some((later) => covers(later, earlier) && sameCards(earlier, later)),
    ),
    warnings: [...pairs.flatMap(cardWarnings), ...runWarnings(before, after)],
  };
}

function pairCards(before: DeviceReport[], after: DeviceReport[]): Pair[] {
  const unpaired = new Set(before);
  const pairs: Pair[] = after.map((card) => ({ card, after: card }));
  const tests: ((earlier: DeviceReport, later: DeviceReport) => boolean)[] = [
    (earlier, later) => earlier.uuid !== null && earlier.uuid === later.uuid,
    (earlier, later) => earlier.index === later.index,
    // The same job, given another card.
    () => before.length === 1 && after.length === 1,
  ];
  for (const isSame of tests) {
    for (const pair of pairs) {
      pair.before ??= [...unpaired].find((earlier) => isSame(earlier, pair.card));
      if (pair.before) unpaired.delete(pair.before);
    }
  }
  return [...pairs, ...[...unpaired].map((card) => ({ card, before: card }))];
}

function compareMemory(before?: MemoryUsage | null, after?: MemoryUsage | null): MemoryComparison {
  return {
    peakMemoryBytes: change(before?.peakMemoryBytes, after?.peakMemoryBytes),
    peakAboveBaselineBytes: change(before?.peakAboveBaselineBytes, after?.peakAboveBaselineBytes),
    retainedBytes: change(before?.retainedBytes, after?.retainedBytes),
  };
}

function compareUsage(pair: Pair, before?: Usage, after?: Usage): DeviceComparison {
  return {
    index: pair.card.index,
    uuid: pair.card.uuid,
    name: pair.card.name,
    beforeIndex: pair.before?.index ?? null,
    afterIndex: pair.after?.index ?? null,
    ...compareMemory(before, after),
    subject: before?.subject || after?.subject ? compareMemory(before?.subject, after?.subject) : null,
    meanUtilizationPercent: change(before?.meanUtilizationPercent, after?.meanUtilizationPercent),
    meanPowerWatts: change(before?.meanPowerWatts, after?.meanPowerWatts),
    peakPowerWatts: change(before?.peakPowerWatts, after?.peakPowerWatts),
    energyJoules: change(before?.energyJoules, after?.energyJoules),
  };
}

function byName(phases: PhaseReport[]): Map<string, PhaseReport> {
  const merged = new Map<string, PhaseReport>();
  for (const phase of phases) {
    const earlier = merged.get(phase.name);
    merged.set(phase.name, earlier ? mergePhases(earlier, phase) : phase);
  }
  return merged;
}

function comparePhases(before: PhaseReport[], after: PhaseReport[], pairs: Pair[]): PhaseComparison[] {
  const [earlier, later] = [byName(before), byName(after)];
  const usageOf = (phase?: PhaseReport, card?: DeviceReport): Usage | undefined =>
    phase?.devices.find(({ index }) => index === card?.index);
  return [...new Set([...earlier.keys(), ...later.keys()])].map((name) => {
    const [first, second] = [earlier.get(name), later.get(name)];
    return {
      name,
      durationMs: change(first?.durationMs, second?.durationMs),
      devices: pairs.map((pair) =>
        compareUsage(pair, usageOf(first, pair.before), usageOf(second, pair.after)),
      ),
    };
  });
}

function cardWarnings({ card: { index }, before, after }: Pair): Note[] {
  if (!before || !after) {
    return [note('devices-differ', words.cardOnlyIn(before ? 'earlier' : 'later', index), [index])];
  }
  const notes: Note[] = [];
  const difference = words.cardsDiffer(index, before, after);
  if (difference) notes.push(note('devices-differ', difference, [index]));
  if (before.energySource && after.energySource && before.energySource !== after.energySource) {
    const message = words.energySourcesDiffer(index, before.energySource, after.energySource);
    notes.push(note('energy-sources-differ', message, [index]));
  }
  return notes;
}

function runWarnings(before: Report, after: Report): Note[] {
  const dirty = (which: 'earlier' | 'later', { disturbances }: Report): Note[] =>
    disturbances.map(({ message, devices, pids }) =>
      note('dirty-run', words.notClean(which, message), devices, pids),
    );
  const notes = [...dirty('earlier', before), ...dirty('later', after)];
  if (before.simulated !== after.simulated) {
    notes.push(note('simulated', words.simulatedOnly(before.simulated ? 'earlier' : 'later')));
  }
  for (const code of new Set(before.findings.map((finding) => finding.code))) {
    const doubt =
      after.undecided.find((undecided) => undecided.code === code) ??
      (after.findings.some((finding) => finding.code === code)
        ? undefined
        : after.warnings.find((warning) => warning.code === SNAPSHOT));
    if (!doubt) continue;
    const message = words.maybeNotGone({ ...doubt, code });
    notes.push(note('undecided', message, doubt.devices, doubt.pids));
  }
  return notes;
}
