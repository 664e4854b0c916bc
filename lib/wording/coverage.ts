// What a report's data can vouch for, and what its gates say.
import type { MemoryCoverage } from '../model/coverage.js';
import type { DeviceInfo } from '../model/device.js';
import { type FindingOf, isAlarm } from '../model/finding.js';
import { formatBytes, formatDuration } from '../model/units.js';
import { cardList, cardName } from './cards.js';

export const NO_CARD_READ = 'No card was read.';
export const DETECTOR_DID_NOT_RUN = 'Its detector did not run. Include it in `detectors`.';
export const ANALYSIS_SHARED =
  'Many profiles ran at once, so this one shared its detectors with the others. Its figures are its own, but its findings may rest on readings from before it began, and none is ruled out. To gate on findings, run fewer at once, or put one profile around them all.';

export const JOB_NEVER_SEEN =
  'The job was never seen on a GPU. Check that it uses one; if a daemon runs it, as with `docker run`, run gpuscope inside the container.';

export const JOB_END_MISSING =
  'The data stops before the job ended. Let the job or the profile finish, and read all of its recording.';

export const JOB_RAN_OUT =
  'The job ran out of GPU memory, so what it would have gone on to take is unknown. Fix that, and run it again.';

export function longUnread(unreadMs: number): string {
  return `Nothing was read for ${formatDuration(unreadMs)} of the run. Measure it again without a pause, or analyse each part of the log by itself.`;
}

export function cardsUnanswered(devices: readonly number[]): string {
  return `${cardList(devices)} stopped answering, so part of the run was not measured. Run it again on a healthy card, or leave that card out of the devices if the job does not use it.`;
}

export function jobOnUnwatchedCard(watched: readonly number[]): string {
  return `The job was never seen on ${cardList(watched)}, and may have run on a card that was not watched. Include its card in the devices.`;
}

export function tooFewReadings(need: string, devices: readonly number[]): string {
  return `The data for ${cardList(devices)} lacks enough of what it is judged by: ${need}. Run the job under \`gpuscope run\`, or record that for at least a few seconds.`;
}

/** A closing sentence that names columns for nvidia-smi to log. */
const LOG_ADVICE = / (?:Record [a-z_]+\.[a-z]|Run the job under `gpuscope run`, or record that).*$/;

/** Replaces that advice for cards that gpuscope sampled itself: it asked for everything, so what is missing was not to be had. */
export function forSource(
  message: string,
  cards: readonly ({ sampled: boolean; info: DeviceInfo } | undefined)[],
): string {
  if (cards.length === 0 || !cards.every((card) => card?.sampled)) return message;
  const cure = cards.every((card) => card?.info.mig)
    ? 'A MIG instance gives no utilisation, and only its card gives power, heat and faults.'
    : 'Measure for at least a few seconds; `gpuscope doctor` says what the driver does not give, and why.';
  return message.replace(LOG_ADVICE, ` ${cure}`);
}

export function found({ code, severity, confidence, summary }: FindingOf): string {
  return `Found ${code} (${severity}, ${confidence}): ${summary}`;
}

/** The same under a report's text, for the worst finding of a code on these cards. The text may only have counted one for information. */
export function foundAbove(finding: FindingOf, devices: readonly number[]): string {
  const { code, severity, confidence, summary } = finding;
  const where = devices.length > 0 ? ` on ${cardList(devices)}` : '';
  return `Found ${code} (${severity}, ${confidence})${where}${isAlarm(finding) ? '.' : `: ${summary}`}`;
}

export function notRuledOut(code: string, reason: string): string {
  return `Could not rule out ${code}: ${reason}`;
}

function limit(limitBytes: number): string {
  return `the limit of ${formatBytes(limitBytes)}`;
}

export function peak({ basis, device, leastBytes }: MemoryCoverage, limitBytes: number): string {
  const overBytes = Number(leastBytes) - limitBytes;
  const against =
    overBytes > 0 ? `${formatBytes(overBytes)} over ${limit(limitBytes)}` : `within ${limit(limitBytes)}`;
  const amount = `${formatBytes(Number(leastBytes))} on ${cardName(device)}`;
  return {
    subject: `The job's own memory had a sampled peak of ${amount}, ${against}.`,
    counter: `The job's own counters peaked at ${amount}, ${against}.`,
    rise: `The memory that no other process is known to hold rose to a sampled peak of ${amount}, ${against}; it counts as the job's.`,
    device: `The whole card's memory had a sampled peak of ${amount}, ${against}; the job's share of it is unknown.`,
  }[basis];
}

export function peakNotCovered(reason: string, limitBytes: number): string {
  return `The peak cannot be held to ${limit(limitBytes)}. ${reason}`;
}

/** `device` is the card that was not measured, where others were. */
export function peakUnmeasured(device: number | undefined, limitBytes: number): string {
  return device === undefined
    ? `No memory was measured, so it cannot be held to ${limit(limitBytes)}. Sample memoryUsedBytes, or use a log with a memory column.`
    : `The memory of ${cardName(device)} was not measured over time, so it cannot be held to ${limit(limitBytes)}. Record more of it or, if the job does not use that card, leave it out of the devices.`;
}

export function peakUnexplained(
  { device, leastBytes, mostBytes }: MemoryCoverage,
  limitBytes: number,
): string {
  const range = `between ${formatBytes(Number(leastBytes))} and ${formatBytes(Number(mostBytes))}`;
  return `The job's peak on ${cardName(device)} was ${range}, against ${limit(limitBytes)}: the driver did not say whose the rest was. Start measuring before the job takes any memory, on a card of its own.`;
}
