// The notes of a report, and of a comparison of two.
import { clockReasonNames, type Maybe } from '../model/metrics.js';
import type { Note } from '../model/note.js';
import type { DeviceReport, MemoryBasis } from '../model/report.js';
import { formatBytes, formatDuration } from '../model/units.js';
import { cardList, cardName } from './cards.js';
import { MOST_NAMED, type NamedProcess, nameProcess, pidNames } from './holders.js';
import { counted, joinList } from './phrasing.js';

export function faultName(kind: 'status' | 'xid' | 'ecc', value: string | number | null): string {
  return { status: `status ${value}`, xid: `Xid ${value}`, ecc: 'uncorrected ECC errors' }[kind];
}

export function faults(device: Maybe, names: string[]): string {
  return `${device === null ? 'Every card' : cardName(device)} had a fault: ${joinList(names)}.`;
}

export function droppedTicks(count: number): string {
  return `Ticks lost to a full buffer: ${count}. Sample less often, or read the stream sooner.`;
}

export function gaps(count: number, totalMs: number): string {
  return `Nothing was read for ${formatDuration(totalMs)}, in ${counted(count, 'gap')}. Means and integrated energy leave that time out.`;
}

export function shared(
  device: number,
  others: { process: NamedProcess; memory: { peakBytes: number } }[],
): string {
  const names = others.map(
    ({ process, memory: { peakBytes } }) =>
      nameProcess(process) + (peakBytes >= 0 ? ` with up to ${formatBytes(peakBytes)}` : ''),
  );
  return `${cardName(device)} was shared with ${joinList(names, MOST_NAMED)}.`;
}

export function throttled(device: number, share: number, reasons: number): string {
  return `${cardName(device)} was throttled in ${Math.ceil(share * 100)}% of its readings (${clockReasonNames(reasons).join(', ')}).`;
}

export function edgesPastBudget(basis: MemoryBasis, devices: number[]): string {
  const outcome =
    basis === 'inferred'
      ? "inferred from the card's, since the job was last seen alone on it"
      : "unknown, since the change may have been another process's";
  return `On ${cardList(devices)}, memory changed at an edge after process lists had used up their budget. The job's own memory there is ${outcome}. To have it measured, profile less often, or raise processBudgetPercent.`;
}

export function phasesUnclosed(most: number): string {
  return `More than ${most} phases were open at once, so the oldest were ended early. Check that each one is closed.`;
}

export function countersLeftOut(most: number): string {
  return `Only the ${most} latest counters are kept. Use fewer distinct names.`;
}

export function allocatorsLeftOut(most: number): string {
  return `Only the ${most} allocators that reported last are kept.`;
}

export function agentFailed(pids: number[], problem: string): string {
  return `The agent${pids.length > 0 ? ` in ${pidNames(pids)}` : ''} could not see everything: ${problem.replace(/\.$/, '')}. What it missed is judged from the driver's figures alone.`;
}

export function agentNotAttached(pids: number[]): string {
  return `No agent was heard from ${pidNames(pids)}, so only the driver's figures were judged there. The agent knows PyTorch, JAX, TensorFlow and CuPy, and cannot attach under python -I, -E or -S, or where a launcher replaces PYTHONPATH instead of adding to it.`;
}

export function nodeBehindLauncher(launcher: string): string {
  return `The agent cannot reach a Node that ${launcher} starts, so only the driver's figures were judged. Run the script with node itself, or add --allocations.`;
}

export const NODE_FORBIDS_AGENT =
  "The agent cannot be loaded under Node's permission model or into a snapshot, so only the driver's figures were judged. Leave that flag out, or call monitor.track in the job.";

export function processesLeftOut(most: number): string {
  return `Only ${most} processes are listed: the job's own first, then the largest.`;
}

export function processesUnidentified(unidentified: number): string {
  return `Processes that exited before the system could say whose they were are not listed: ${unidentified}. They may have been the job's.`;
}

export const MEMORY_FROM_PROCESSES =
  "There are only process lists, so each card's memory is the sum of its processes'.";

export function phasesMerged(count: number, most: number, unlisted: number): string {
  const leftOut =
    unlisted > 0 ? ` ${unlisted} with further names are left out: use fewer distinct names.` : '';
  return `There were ${count} phases, more than the ${most} that a report lists, so those of one name are merged.${leftOut}`;
}

export function shortWindows(names: string[], more: boolean, resolutionMs: number): string {
  return `Power and energy are rough for ${joinList(more ? [...names, 'others'] : names)}: shorter than the sensor can resolve (${formatDuration(resolutionMs)}, and no less than the time between samples). Repeat the work for a few seconds and divide.`;
}

export function utilizationStuck(devices: readonly number[]): string {
  return `The utilisation of ${cardList(devices)} is stuck at 100%, with no process and no memory in use, so it is not taken as load. Running any CUDA program there may clear it. If not, stop its monitors, gpuscope included, and reset it.`;
}

export function impossiblePower(devices: readonly number[]): string {
  return `The power readings of ${cardList(devices)} that are impossible, being far above the limit, are left out.`;
}

const ENERGY_DOUBTS = {
  disagreement:
    'the counter and the power readings disagree, so one of them is wrong. Compare runs only on the same card, or use a meter at the wall',
  dropout:
    'a sensor stopped or gave nothing for part of the time. That part is filled in from the rest, or the energy is left unknown',
  impossible: "the counter ran faster than the card's power limit allows, so it is not used",
};

export type EnergyDoubt = keyof typeof ENERGY_DOUBTS;

export function energyUncertain(doubt: EnergyDoubt, devices: readonly number[]): string {
  return `The energy of ${cardList(devices)} is uncertain: ${ENERGY_DOUBTS[doubt]}.`;
}

export function warningsLeftOut(count: number): string {
  return `Further warnings left out of this report: ${count}.`;
}

type WhichRun = 'earlier' | 'later';

export function cardOnlyIn(which: WhichRun, index: number): string {
  return `${cardName(index)} is only in the ${which} run.`;
}

const CARD_FACTS = [
  ['name', 'model'],
  ['uuid', 'UUID'],
  ['memoryTotalBytes', 'memory in bytes'],
  ['driverVersion', 'driver'],
] as const;

/** Undefined if nothing shows that they are different cards. */
export function cardsDiffer(index: number, before: DeviceReport, after: DeviceReport): string | undefined {
  const differences = CARD_FACTS.flatMap(([fact, label]) => {
    const [was, is] = [before[fact], after[fact]];
    return was && is && was !== is ? [`${label} ${was}, then ${is}`] : [];
  });
  return differences.length > 0
    ? `The cards compared as ${cardName(index)} differ: ${differences.join('; ')}.`
    : undefined;
}

export function energySourcesDiffer(index: number, before: string, after: string): string {
  return `The energy of ${cardName(index)} has two sources, which can disagree: ${before}, then ${after}.`;
}

export function notClean(which: WhichRun, message: string): string {
  return `The ${which} run was not clean. ${message}`;
}

export function simulatedOnly(which: WhichRun): string {
  return `Only the ${which} run was simulated.`;
}

export function maybeNotGone({ code, message }: Note): string {
  return `The later run left ${code} undecided, so it may not be gone. ${message}`;
}
