import type { FitNeighbour, FitResult, FitTrial } from '../model/fit.js';
import { formatBytes, formatDuration } from '../model/units.js';
import { cardName } from './cards.js';
import { MOST_NAMED, nameProcess } from './holders.js';
import { joinList, sentences } from './phrasing.js';

/** Enough for an error and the end of its traceback. */
const LAST_LINES = 12;
const LONGEST_LINE = 300;

export function jobFailed(
  size: number,
  job: { exitCode: number; signal: string | null; stdout: string | null; stderr: string | null },
): string {
  const output = job.stderr?.trim() || job.stdout?.trim();
  const lines = output?.split(/\r?\n/).slice(-LAST_LINES);
  const how = job.signal ? `was ended by ${job.signal}` : `failed with exit code ${job.exitCode}`;
  return [
    `At size ${size} the job ${how}, and not for lack of GPU memory. Fix that, or leave the size out with min, max or step.`,
    ...(lines?.map((line) => line.slice(-LONGEST_LINE)) ?? []),
  ].join('\n');
}

export function jobUnseen(size: number, why: string | undefined): string {
  return `At size ${size} the job was never seen on a GPU, so every size would seem to fit. ${why ?? 'Check that it uses one, and raise the time for a trial if it is slow to start.'}`;
}

function nameNeighbours(neighbours: readonly FitNeighbour[]): string {
  return joinList(
    [...new Set(neighbours.map((each) => `${nameProcess(each)} on ${cardName(each.device)}`))],
    MOST_NAMED,
  );
}

const ENDINGS = {
  finished: 'ran to its end in',
  settled: 'settled after',
  'time-up': 'was stopped after',
  'out-of-memory': 'ran out of memory after',
};

export function trialStart({ size, purpose }: Pick<FitTrial, 'size' | 'purpose'>): string {
  return purpose === 'search' ? `trying ${size}` : `confirming ${size} with a longer trial`;
}

export function trialEnd({
  size,
  ending,
  durationMs,
  passed,
  peakBytes,
  roomBytes,
  ...trial
}: FitTrial): string {
  const peak =
    passed && peakBytes && roomBytes ? `, at ${formatBytes(peakBytes)} of ${formatBytes(roomBytes)}` : '';
  return sentences(
    `${size} ${ENDINGS[ending]} ${formatDuration(durationMs)}${peak}.`,
    trial.neighbours.length > 0 &&
      `The memory of ${nameNeighbours(trial.neighbours)} changed meanwhile${trial.repeated ? ', so it is run again' : ''}.`,
  ).join(' ');
}

/** Whether every size passed, and the largest took no more than the smallest. */
function isLevel(trials: readonly FitTrial[]): boolean {
  const searched = trials.filter(({ purpose }) => purpose === 'search').sort((a, b) => a.size - b.size);
  const [first, last] = [searched[0], searched.at(-1)];
  if (!first || !last || first.size === last.size || trials.some(({ passed }) => !passed)) return false;
  const highest = (field: 'peakBytes' | 'peakLiveBytes') =>
    Math.max(...trials.map((each) => each[field] ?? 0));
  return (['peakBytes', 'peakLiveBytes'] as const).every((field) => highest(field) <= (first[field] ?? 0));
}

export function summary({ largestPassed, recommended, trials }: Omit<FitResult, 'summary'>): string {
  const counted = trials.filter(({ repeated }) => !repeated);
  const failed = (purpose: FitTrial['purpose']) =>
    counted.filter((trial) => !trial.passed && trial.purpose === purpose).map(({ size }) => size);
  const [early, late] = [failed('search'), failed('confirm')];
  const last = counted.at(-1);
  const neighbours = trials.flatMap((trial) => trial.neighbours);
  return sentences(
    recommended === null
      ? `No size fits: ${Math.min(...early, ...late)} runs out of memory. Use a smaller model, a smaller input or a larger card.`
      : `Use ${recommended}.`,
    last?.passed &&
      (last.ending === 'finished'
        ? `It ran to its end, in ${formatDuration(last.durationMs)}.`
        : `It ran for ${formatDuration(last.durationMs)}; a peak that comes later than that was not seen.`),
    largestPassed !== null &&
      `The largest that passed a short trial is ${largestPassed}, ${early.length > 0 ? `and ${Math.min(...early)} ran out of memory` : 'the largest that was allowed'}.`,
    isLevel(counted) &&
      'No size took more memory than the smallest, so the trials may have ended before the work began. Check that {} sets the size, and give the trials longer.',
    late.length > 0 && `The job peaks again later: ${joinList(late.map(String))} failed a longer trial.`,
    neighbours.length > 0 &&
      `The memory of ${nameNeighbours(neighbours)} changed during the search, so the room may change again.`,
  ).join(' ');
}
