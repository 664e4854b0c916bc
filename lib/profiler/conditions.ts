import { Analysis } from '../analysis/analysis.js';
import { FULL_LOAD_PERCENT } from '../analysis/detectors/shared/clock-limits/card-clock.js';
import { isStuckClock } from '../analysis/detectors/shared/clock-limits/causes.js';
import { seemsStuck, STUCK_AFTER_MS } from '../analysis/state/stuck-utilization.js';
import { BatchFeed } from '../live/batch-feed.js';
import type { Connection } from '../live/connection.js';
import { LiveStream } from '../live/live-stream.js';
import type { DeviceSnapshot } from '../model/device.js';
import { type Note, note } from '../model/note.js';
import * as words from '../wording/conditions.js';
import { finding } from '../wording/device-fault.js';

/** Enough for a report to tell a stuck reading, or sensors that disagree, from ones that lag. */
const SECOND_LOOK_MS = STUCK_AFTER_MS + 1500;
const SENSOR_CODES = ['utilization-stuck', 'energy-uncertain', 'gap'];
/** Over a few refreshes the energy counter is only this near to the power. */
const ROUGH_ENERGY_SHARE = 0.3;

function hasStuckClock(card: DeviceSnapshot): boolean {
  const lossPercent = 100 * (1 - (card.smClockMhz ?? NaN) / (card.maxSmClockMhz ?? NaN));
  return (
    isStuckClock(card.smClockMhz ?? NaN, lossPercent, card.clockReasons ?? 0) &&
    (card.utilizationPercent ?? 0) >= FULL_LOAD_PERCENT &&
    !seemsStuck(card)
  );
}

const CONDITIONS: [
  code: string,
  applies: (card: DeviceSnapshot) => unknown,
  word: (devices: number[]) => string,
][] = [
  ['mig', (card) => card.migInstances, words.divided],
  ['memory-kept-by-system', (card) => card.unifiedMemory === 'numa', words.managedBySystem],
  [
    'process-memory-from-counters',
    (card) => card.processes?.some((process) => 'spilledBytes' in process),
    words.fromCounters,
  ],
  [
    'process-memory-hidden',
    (card) => card.processes?.some((process) => process.memoryBytes === null),
    words.processMemoryHidden,
  ],
  ['clock-stuck', hasStuckClock, words.clockStuck],
  ['card-lost', (card) => card.status === 'lost', words.lost],
];

/** What one reading shows to be unusual about the cards. */
export function conditionsOf(devices: DeviceSnapshot[]): Note[] {
  const recoveries = devices.flatMap(({ index, recoveryAction: action }) => {
    if (!action) return [];
    const { summary, advice } = finding({ fault: 'reset-required', action }, index);
    return note('reset-required', [summary, ...advice].join(' '), [index]);
  });
  const others = CONDITIONS.flatMap(([code, applies, word]) => {
    const indices = devices.filter(applies).map(({ index }) => index);
    return indices.length > 0 ? note(code, word(indices), indices) : [];
  });
  return [...recoveries, ...others];
}

/** Whether two readings, `elapsedMs` apart, give cause to watch a card's sensors for longer. */
export function isSuspect(
  before: DeviceSnapshot | undefined,
  after: DeviceSnapshot,
  elapsedMs: number,
): boolean {
  const countedWatts = (1000 * ((after.energyJoules ?? NaN) - (before?.energyJoules ?? NaN))) / elapsedMs;
  return seemsStuck(after) || Math.abs(countedWatts / (after.powerWatts ?? NaN) - 1) > ROUGH_ENERGY_SHARE;
}

/** What a report says of the sensors after a few seconds. */
export async function watchSensors(connection: Connection): Promise<Note[]> {
  const analysis = new Analysis();
  const signal = AbortSignal.timeout(SECOND_LOOK_MS);
  for await (const batch of new LiveStream(connection, new BatchFeed(connection, {}), { signal }))
    analysis.push(batch);
  return analysis.report().warnings.filter(({ code }) => SENSOR_CODES.includes(code));
}
