import type { SiteUsage } from '../../model/allocations.js';
import { CLOCK_REASONS } from '../../model/metrics.js';
import { GIB, MIB } from '../../model/units.js';
import type { Curve, Noise } from '../../testing/index.js';
import { STEP_MS } from './agent.js';
import type { Demo } from './demo.js';

const FIRST_PID = 41_200;
const SECOND_PID = 41_873;

function around(from: number, amplitude: number, seed: number): Noise {
  return { shape: 'noise', from, amplitude, seed, everyMs: 300 };
}

/** Holds each value from its time on. */
function steps(...points: [timeMs: number, value: number][]): Curve {
  return { shape: 'curve', steps: true, points };
}

const KEPT_BYTES = 100 * MIB;

function weights(liveBytes: number): SiteUsage {
  return { stack: [], tag: null, heldBy: null, count: 0, liveBytes };
}

function keptOutputs(count: number): SiteUsage {
  const stack = [{ file: 'train.py', line: 41, name: 'evaluate' }];
  return {
    stack,
    tag: null,
    heldBy: `meter.outputs, a list of ${count} tensors`,
    count,
    liveBytes: count * KEPT_BYTES,
  };
}

export const leak: Demo = {
  name: 'leak',
  title: "Memory rises and is never released: a leak, or the allocator's cache?",
  story: 'Two jobs take more and more memory, and neither gives any back. Is either of them leaking?',
  durationMs: 15_000,
  machine: { cards: 2 },
  live: {
    [FIRST_PID]: (count) => [weights(7.5 * GIB), keptOutputs(count)],
    [SECOND_PID]: () => [weights(1.5 * GIB)],
  },
  begin(machine) {
    const growth = [
      { shape: 'staircase', from: 9 * GIB, step: KEPT_BYTES, everyMs: STEP_MS } as const,
      steps([0, 2 * GIB], [500, 6 * GIB], [1000, 9 * GIB], [1800, 10.5 * GIB]),
    ];
    machine.cards.forEach((card, index) => {
      card.set({ powerWatts: around(250, 15, index + 1), temperatureCelsius: 68 - index });
      card.startProcess({
        pid: index === 0 ? FIRST_PID : SECOND_PID,
        memoryBytes: growth[index],
        utilizationPercent: around(92, 5, index + 1),
        cpuPercent: 100,
      });
    });
  },
};

export const imbalance: Demo = {
  name: 'imbalance',
  title: 'Under DataParallel, GPU 0 is full while the others are half empty',
  story:
    'One job trains on four cards under DataParallel. A larger batch runs out of memory, yet three cards are half empty. Why?',
  durationMs: 18_000,
  pids: [FIRST_PID],
  machine: {
    cards: [22.2, 11.4, 11.4, 11.4].map((heldGib, index) => ({
      powerWatts: around(index === 0 ? 250 : 225, 15, index + 1),
      temperatureCelsius: 67 - index,
      processes: [
        {
          pid: FIRST_PID,
          memoryBytes: heldGib * GIB,
          utilizationPercent: around(index === 0 ? 90 : 82, 5, index + 1),
          cpuPercent: 180,
        },
      ],
    })),
  },
};

const EACH_STEP = { shape: 'spikes', widthMs: 750, everyMs: 2000 } as const;

export const starvation: Demo = {
  name: 'starvation',
  title: 'Utilisation cycles between 0 and 14%, and memory is too full for a larger batch',
  story:
    'Training is slow. Utilisation cycles between 0 and 14%, and memory is too full to raise the batch size. What is the card waiting for?',
  durationMs: 22_000,
  pids: [FIRST_PID],
  machine: {
    cards: [
      {
        memoryTotalBytes: 12 * GIB,
        powerWatts: { ...EACH_STEP, from: 58, height: 30 },
        temperatureCelsius: 47,
        processes: [
          {
            pid: FIRST_PID,
            memoryBytes: 11.1 * GIB,
            utilizationPercent: { ...EACH_STEP, height: 14 },
            cpuPercent: 100,
          },
        ],
      },
    ],
  },
};

const BOTH_FROM_MS = 12_000;

export const sharedPower: Demo = {
  name: 'shared-power',
  title: 'Two cards are slow together, even on separate jobs',
  story:
    'Each card is fast by itself, but both crawl once they work together, even on separate jobs. Here each runs alone for 6 s, then both at once. What do they share?',
  durationMs: 25_000,
  machine: {
    cards: [
      { processes: [{ pid: FIRST_PID, memoryBytes: 14 * GIB }] },
      { processes: [{ pid: SECOND_PID, memoryBytes: 11 * GIB }] },
    ],
  },
  begin(machine) {
    for (const card of machine.cards) {
      const byTurn = (idle: number, alone: number, together: number) =>
        steps(
          [0, card.index === 0 ? alone : idle],
          [BOTH_FROM_MS / 2, card.index === 0 ? idle : alone],
          [BOTH_FROM_MS, together],
        );
      card.set({
        powerWatts: [byTurn(30, 265, 140), around(0, 5, card.index + 1)],
        smClockMhz: byTurn(300, 1770, 705),
        clockReasons: byTurn(
          CLOCK_REASONS.idle,
          0,
          CLOCK_REASONS['hardware-slowdown'] | CLOCK_REASONS['power-brake'],
        ),
        temperatureCelsius: byTurn(45, 68, 59),
      });
      card.processes[0]?.set({
        utilizationPercent: byTurn(0, 98, 100),
        cpuPercent: byTurn(0, 100, 100),
      });
    }
  },
};
