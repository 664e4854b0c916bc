import { expect, test } from 'vitest';
import { GIB, MIB } from '../../../lib/model/units.js';
import { siteAt, stepOf, verdictOn } from './agent-runs.js';

test("a site's rate leaves out the times when stacks were off", () => {
  // One step a tick, with stacks on for 50 ticks in each 200.
  const windowOf = (tick) => Math.floor(tick / 200);
  const seen = (tick) => 50 * windowOf(tick) + (tick % 200);
  const { finding } = verdictOn('leak', {
    seconds: 50,
    usage: (tick) => stepOf(tick, GIB + 4 * MIB * tick, 100 + tick),
    sites: (tick) => tick % 200 <= 50 && [siteAt(41, 4 * MIB * seen(tick), seen(tick))],
    stacksSinceMs: windowOf,
  });
  expect(finding.evidence.sites).toMatchObject([{ bytesPerStep: 4 * MIB, bytesPerSecond: 40 * MIB }]);
});

test.each([
  ['is still named when they have only just come on again', 0, [41, 42]],
  ['is not, once it has stood still with them on', 40, [41]],
])('a site that grew while stacks were last on %s', (_name, ticksOn, lines) => {
  const againTick = 400;
  const isOn = (tick) => tick <= 50 || (tick >= againTick && tick <= againTick + ticksOn);
  const seen = (tick) => Math.min(tick, 50) + Math.max(0, tick - againTick);
  const filled = (tick) => Math.min(tick, 50);
  const { finding } = verdictOn('leak', {
    seconds: 50,
    usage: (tick) => stepOf(tick, GIB + 4 * MIB * tick, 100 + tick),
    sites: (tick) =>
      isOn(tick) && [
        siteAt(41, 4 * MIB * seen(tick), seen(tick)),
        siteAt(42, MIB * filled(tick), filled(tick)),
      ],
    stacksSinceMs: (tick) => (tick < againTick ? 0 : againTick),
  });
  expect(finding.evidence.sites.map(({ frame }) => frame.line)).toEqual(lines);
});
