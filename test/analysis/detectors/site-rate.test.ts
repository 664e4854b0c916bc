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
