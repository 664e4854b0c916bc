import { deviceLabel, isInstance } from '../model/mig.js';
import { counted, joinList } from './phrasing.js';

function ranges(indices: readonly number[]): string[] {
  const runs: number[][] = [];
  for (const index of [...new Set(indices)].sort((a, b) => a - b)) {
    const run = runs.at(-1);
    if (run?.at(-1) === index - 1) run.push(index);
    else runs.push([index]);
  }
  return runs.flatMap((run) =>
    run.length > 2 ? [run[0] ?? 0, run.at(-1) ?? 0].map(deviceLabel).join('-') : run.map(deviceLabel),
  );
}

/** `GPU 0`, or `GPU 0:2` for a MIG instance. */
export function cardName(index: number): string {
  return `GPU ${deviceLabel(index)}`;
}

/** `0-3, 6`, for a table's cell. */
export function indexRanges(indices: readonly number[]): string {
  return ranges(indices).join(', ');
}

/** `GPU 0`, `GPUs 0 and 1`, `GPUs 0-3 and 6`. */
export function cardList(indices: readonly number[]): string {
  return `${new Set(indices).size === 1 ? 'GPU' : 'GPUs'} ${joinList(ranges(indices))}`;
}

/** `2 cards`, or `1 card and 7 MIG instances`. */
export function deviceCount(devices: readonly { index: number }[]): string {
  const instances = devices.filter(({ index }) => isInstance(index)).length;
  const cards = counted(devices.length - instances, 'card');
  if (instances === 0) return cards;
  return `${instances < devices.length ? `${cards} and ` : ''}${counted(instances, 'MIG instance')}`;
}

/** The cards as a sentence's subject: `GPU 0 is`, `GPUs 0 and 1 are`. */
export function cardsAre(indices: readonly number[]): string {
  return `${cardList(indices)} ${indices.length === 1 ? 'is' : 'are'}`;
}

/** Says of some cards, named as by `cardList`, what cannot be told and what to measure. */
export type OpenQuestion = (cards: string) => string;
