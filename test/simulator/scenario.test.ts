import { expect, onTestFinished, test, vi } from 'vitest';
import { simulate } from '../../lib/testing/index.js';
import { machineOf, probed } from './probe.js';

const refusal = (message, code = 'BAD_OPTION') =>
  expect.objectContaining({ code, message: expect.stringMatching(message) });
const card = (fields) => ({ cards: [fields] });

test.each([
  [null, /scenario must be an object/],
  [{ card: 2 }, /Did you mean cards/],
  [{ cards: 65 }, /cards of scenario must be a whole number from 0 to 64/],
  [{ driver: { version: 'new' } }, /version of scenario.driver/],
  [{ driver: { missing: ['nvmlNothing'] } }, /missing of scenario.driver/],
  [{ sensors: { utilizationMs: -1 } }, /utilizationMs/],
  [{ callCostsUs: { lists: 1 } }, /scenario.callCostsUs has no option "lists"/],
  [{ callCostsUs: { memory: NaN } }, /memory of scenario.callCostsUs/],
  [card({ memoryTotalBytes: 5, memoryReservedBytes: 6 }), /memoryReservedBytes/],
  [card({ name: 'é'.repeat(48) }), /up to 95 bytes/],
  [card({ powerWatts: '60' }), /powerWatts of scenario.cards\[0\]/],
  [card({ powerWatts: [[1]] }), /powerWatts/],
  [card({ powerWatts: { shape: 'sine' } }), /one of ramp, staircase/],
  [card({ powerWatts: { shape: 'ramp' } }), /perSecond of scenario.cards\[0\].powerWatts/],
  [card({ powerWatts: { shape: 'spikes', height: 1, widthMs: 9, everyMs: 5 } }), /widthMs/],
  [
    card({
      powerWatts: {
        shape: 'curve',
        points: [
          [5, 1],
          [4, 1],
        ],
      },
    }),
    /in time order/,
  ],
  [card({ processes: [{}, { startMs: 5, endMs: 4 }] }), /endMs of scenario.cards\[0\].processes\[1\]/],
  [card({ processes: [{ real: true }] }), /pid of .* a real process/],
  [card({ xids: [{ code: 79 }] }), /atMs/],
  [{ faults: [{ effect: 'hang', device: 1 }] }, /device of scenario.faults\[0\]/],
  [{ faults: [{ effect: 'chaos' }] }, /seed/],
  [{ faults: [{ effect: 'fail', delayMs: 1 }] }, /no option "delayMs"/],
])('%j is refused', (scenario, message) => {
  expect(() => simulate(scenario)).toThrow(refusal(message));
});

test('a refused control changes nothing', async () => {
  const { machine, probe } = await probed();
  expect(() => machine.card(0).set({ baseMemoryBytes: 5, powerWatts: Infinity })).toThrow(
    refusal(/powerWatts/),
  );
  expect(() => machine.card(1)).toThrow(refusal(/from 0 to 0/));
  expect(() => machine.card(0).process(4)).toThrow(refusal(/no process 4/));
  machine.card(0).set({});
  expect((await probe.memory()).used).toBe(0);
});

test('a machine may have no cards', async () => {
  const { probe } = await probed({ cards: 0 });
  const count = Buffer.alloc(4, 9);
  expect([await probe.call('nvmlDeviceGetCount_v2', count), count.readUInt32LE()]).toEqual([0, 0]);
});

test('a missing build is explained', () => {
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv('GPUSCOPE_BUILD_DIR', 'test/simulator');
  expect(() => machineOf()).toThrow(refusal(/is not in .*test\/simulator.*npm run build/, 'NO_ADDON'));
});
