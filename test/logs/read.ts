import { expect } from 'vitest';
import { replay } from '../../lib/files/replay.js';
import { METRICS } from '../../lib/model/metrics.js';
import { MIB } from '../../lib/model/units.js';

export async function* chunked(input, size = 65_536) {
  const bytes = Buffer.from(input);
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

/** Joins batches into one plain object, checking what every batch promises along the way. */
export async function gather(batches) {
  const log = { timeMs: [], cards: {}, processes: [], events: [], marks: [], warnings: [], simulated: false };
  for await (const batch of batches) {
    const before = log.timeMs.length;
    for (const { index, status, unavailable, readEveryMs, ...device } of batch.devices) {
      const card = (log.cards[index] ??= {});
      for (const [field, value] of Object.entries({ ...device, status })) {
        if (!METRICS.includes(field)) card[field] = value;
        else {
          if (value.length !== batch.timeMs.length || field in unavailable || field in readEveryMs) {
            throw new Error(`Column ${field} does not fit its batch.`);
          }
          card[field] = (card[field] ?? Array(before).fill(NaN)).concat([...value]);
        }
      }
    }
    log.timeMs = log.timeMs.concat([...batch.timeMs]);
    for (const list of ['processes', 'events', 'marks', 'warnings'])
      log[list] = log[list].concat(batch[list]);
    log.simulated ||= batch.simulated;
  }
  expect(log.timeMs.every((timeMs, row) => timeMs >= (log.timeMs[row - 1] ?? -1e15))).toBe(true);
  return {
    ...log,
    codes: log.warnings.map(({ code }) => code),
    offsetsMs: log.timeMs.map((timeMs) => timeMs - log.timeMs[0]),
    /** Each card's used memory. */
    usedMiB: Object.values(log.cards).map((card) => card.memoryUsedBytes?.map((bytes) => bytes / MIB)),
  };
}

/** Replays text, bytes or an array of lines. */
export function read(input, options = {}, chunkBytes = undefined) {
  const content = Array.isArray(input) ? `${input.join('\n')}\n` : input;
  return gather(replay(chunked(content, chunkBytes), options));
}

/** The first card's first figures, with sizes in MiB. */
export function figures({ cards: { 0: card }, marks }) {
  const counter = (name) => marks.find((mark) => mark.name === name)?.value;
  const all = {
    used: card.memoryUsedBytes?.[0] / MIB,
    free: card.memoryFreeBytes?.[0] / MIB,
    peak: card.peakMemoryBytes?.[0] / MIB,
    total: (card.memoryTotalBytes ?? NaN) / MIB,
    live: counter('liveBytes') / MIB,
    reserved: counter('reservedBytes') / MIB,
    util: card.utilizationPercent?.[0],
  };
  return Object.fromEntries(Object.entries(all).filter(([, value]) => value >= 0));
}

export function failure(input, options) {
  return read(input, options).then(
    () => expect.unreachable('The input was accepted.'),
    (error) => error,
  );
}
