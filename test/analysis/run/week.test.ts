import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { Random } from '../../../bench/accuracy/random.js';
import { START_MS, synthesize } from '../../../bench/accuracy/synthetic.js';
import { Analysis } from '../../../lib/analysis/analysis.js';
import { GIB, MIB } from '../../../lib/model/units.js';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');
const HOUR_S = 3600;

/** One hour on two cards: a process that leaks all week, and a new one every three minutes that leaks or idles. */
function hourOfWork(hour, random) {
  const card = (index) => ({
    at(seconds) {
      const t = hour * HOUR_S + seconds;
      const turn = Math.floor(t / 180);
      const processes = [
        { pid: 10, parentPid: 2, memoryBytes: GIB + Math.round(t / 100) * MIB, utilizationPercent: 50 },
        {
          pid: 1000 + turn,
          parentPid: turn % 3 ? 10 : 1,
          memoryBytes: (2 + 3 * index) * GIB + (turn % 2) * (t % 180) * 30 * MIB,
          utilizationPercent: turn % 3 ? 40 : 0,
        },
      ];
      const memoryUsedBytes =
        processes[0].memoryBytes + processes[1].memoryBytes + random.integer(0, 50) * MIB;
      return { memoryUsedBytes, utilizationPercent: random.integer(50, 100), processes };
    },
  });
  const marks = Array.from({ length: 20 }, (_, turn) => ({
    seconds: 180 * turn + 20,
    pid: 1000 + 20 * hour + turn,
    value: GIB,
  }));
  const batch = synthesize({
    seconds: HOUR_S - 10,
    intervalMs: 20_000,
    cards: [card(0), card(1)],
    marks,
    subjectPids: [10],
  });
  const shiftMs = hour * HOUR_S * 1000;
  for (const item of [...batch.processes, ...batch.marks]) item.timeMs += shiftMs;
  return { ...batch, timeMs: batch.timeMs.map((ms) => ms + shiftMs) };
}

test('a week with processes coming and going stays bounded, and keeps the leak that lasted all of it', () => {
  const engine = new Analysis();
  const random = new Random(1);
  const heapBytes = [];
  for (let hour = 0; hour < 7 * 24; hour++) {
    engine.push(hourOfWork(hour, random));
    if (hour !== 71 && hour !== 167) continue;
    collectGarbage();
    heapBytes.push(process.memoryUsage().heapUsed);
  }
  // Nearly 4,000 processes pass through the cards between the two readings.
  expect(heapBytes[1] - heapBytes[0]).toBeLessThan(MIB);
  const lasting = engine.verdicts().findings.filter(({ code, pids }) => code === 'leak' && pids[0] === 10);
  expect(lasting).toHaveLength(2);
  expect(lasting[0].startMs - START_MS).toBeLessThan(HOUR_S * 1000);
  expect(lasting[0].evidence.bytesPerSecond / (MIB / 100)).toBeCloseTo(1, 1);
}, 600_000);
