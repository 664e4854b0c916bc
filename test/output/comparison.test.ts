import { expect, it } from 'vitest';
import { compare } from '../../lib/analysis/report/compare.js';
import { GIB } from '../../lib/model/units.js';
import { comparisonText } from '../../lib/output/text/comparison.js';
import { displayWidth } from '../../lib/output/text/width.js';
import { AWKWARD_NAME, deviceReport, leakFinding, report, START_MS } from './fixtures.js';

const phases = [{ name: AWKWARD_NAME, startMs: START_MS, durationMs: 5000, devices: [deviceReport(0)] }];
const before = report({ findings: [leakFinding()], phases });
const after = report({
  simulated: true,
  phases,
  devices: [
    deviceReport(0, { peakMemoryBytes: 9 * GIB, meanUtilizationPercent: 97.4, energyJoules: null }),
    deviceReport(1, { peakMemoryBytes: GIB }),
  ],
});

it('leads with what changed, then sets the figures side by side', () => {
  const text = comparisonText(compare(before, after), { width: 120 });
  expect(text).toMatch(
    /^The highest peak went from 18 GiB to 9 GiB. Time stayed at 10 min. 0 findings gained, 1 lost.\nSimulated/,
  );
  expect(text).toContain('Findings lost\n  - CRITICAL leak: PID 41');
  expect(text).toMatch(/Peak memory +18 GiB +9 GiB +-9 GiB +-50%\n/);
  expect(text).toMatch(/Mean utilisation +87% +97% +\+10 points\n/);
  expect(text).toMatch(/Energy +151 kJ +- +-\n/);
  expect(text).toContain('GPU 1: Example 24GB (only after)');
  expect(text).toContain('Warnings\n');
});

it('fits 80 columns, and keeps names as text', () => {
  const lines = comparisonText(compare(before, after)).split('\n');
  expect(lines.filter((line) => displayWidth(line) > 80 || /\p{Cc}/u.test(line))).toEqual([]);
});
