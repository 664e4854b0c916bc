import { expect, test } from 'vitest';
import { RunState } from '../../lib/analysis/state/run-state.js';
import { TrialWatch } from '../../lib/profiler/fit/trial-watch.js';
import { readings } from '../allocations/records.js';
import { batchesOfRun, cardOf, GiB } from '../verdicts/runs.js';

const idle = cardOf((t) => [t > 0 && { memoryBytes: GiB, utilizationPercent: 0 }]);

function settles(allocations) {
  const run = new RunState();
  let settled = false;
  new TrialWatch(run, 0, () => (settled = true));
  const [batch] = batchesOfRun({ seconds: 30, cards: [idle] });
  run.push({ ...batch, allocations });
  return settled;
}

test('a PyTorch job that idles between loading its weights and its first step has not passed', () => {
  expect(settles(readings(30, () => ({ liveBytes: GiB / 2 })))).toBe(false);
  expect(
    settles(readings(30, (at) => ({ liveBytes: GiB / 2, steps: at > 20 ? Math.floor(at - 19) : null }))),
  ).toBe(true);
  expect(settles([])).toBe(true);
});
