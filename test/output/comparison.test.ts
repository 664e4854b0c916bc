import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { compare } from '../../lib/analysis/report/compare.js';
import { analyze } from '../../lib/index.js';
import { GIB, MIB } from '../../lib/model/units.js';
import { comparisonText } from '../../lib/output/text/comparison.js';
import { displayWidth } from '../../lib/output/text/width.js';
import { reportOn, training } from '../snapshot/pickles.js';
import { agentRun, KEPT_BYTES_PER_STEP } from './allocations.js';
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

it('tells a leak that every rank has once', () => {
  const findings = [0, 1, 2, 3].map((card) =>
    leakFinding({ id: `leak-${card}`, devices: [card], pids: [41 + card] }),
  );
  const text = comparisonText(compare(report({ findings }), after), { width: 200 });
  expect(text.match(/CRITICAL leak/g)).toHaveLength(1);
  expect(text).toContain('3 more like this, on GPUs 1-3');
});

it('fits 80 columns, and keeps names as text', () => {
  const lines = comparisonText(compare(before, after)).split('\n');
  expect(lines.filter((line) => displayWidth(line) > 80 || /\p{Cc}/u.test(line))).toEqual([]);
});

const sitesOf = (sites) =>
  sites.map(({ frame, liveBytes }) => [frame?.line, liveBytes.before / MIB, liveBytes.after / MIB]);

it('shows the ledger, the live peak and the line that was fixed, in a checkout whose lines have moved', async () => {
  const [leaky] = agentRun();
  const moved = (frame) => ({ ...frame, file: frame.file.replace('/work', '/ci'), line: frame.line + 2 });
  const fix = (record) => {
    const keptBytes = (record.steps ?? 60) * KEPT_BYTES_PER_STEP;
    const sites = record.sites
      ?.filter(({ heldBy }) => !heldBy)
      .map((site) => ({ ...site, stack: site.stack.map(moved) }));
    return {
      ...record,
      liveBytes: record.liveBytes - keptBytes,
      peakLiveBytes: record.steps ? 3 * GIB : null,
      sites,
    };
  };
  const fixed = { ...leaky, allocations: leaky.allocations.map(fix) };
  const comparison = compare(await analyze([leaky]), await analyze([fixed], { detectors: [] }));
  const { peak, end } = comparison.allocations;
  expect([sitesOf(peak), sitesOf(end)]).toEqual([[[41, 1920, 0]], [[41, 1920, 0]]]);
  const text = comparisonText(comparison, { width: 160 });
  expect(text).toContain('Peak memory stayed at 6.5 GiB. Peak live memory went from 4.88 GiB to 3 GiB.');
  expect(text).toMatch(
    /Live at the end +3.88 GiB +2 GiB .*\n +Cached +1.13 GiB +3 GiB .*\n +Outside the allocator +512 MiB +512 MiB +same\n +Others +1 GiB +1 GiB/,
  );
  expect(text).toMatch(
    /Lines that differ at the peak\n.*\n +train.py:41, in evaluate +1.88 GiB +0 B +-1.88 GiB +-100%/,
  );
});

it('names no line against a run with no stacks, or a report from before there were allocators', async () => {
  const [run] = agentRun();
  const withStacks = await analyze([run]);
  const counted = await analyze([
    { ...run, allocations: run.allocations.filter(({ kind }) => kind === 'usage') },
  ]);
  expect(compare(counted, withStacks).allocations).toMatchObject({
    ledgers: [{ liveBytes: { difference: 0 } }],
    peak: [],
    end: [],
  });
  const stored = JSON.parse(readFileSync('test/fixtures/version-1.report.json', 'utf8'));
  expect(compare(stored, stored).allocations).toBeNull();
  const comparison = compare(stored, withStacks);
  expect(comparison.allocations).toMatchObject({ ledgers: [{ peakLiveBytes: { before: null } }], peak: [] });
  expect(comparisonText(comparison)).toMatch(/Peak live +- +4.88 GiB/);
});

it('compares allocators that are on no card, and does not take a snapshot for the end of a finding', async () => {
  const onCpu = await analyze(agentRun('evaluate', { device: null }));
  expect(comparisonText(compare(onCpu, onCpu))).toMatch(
    /Off the cards\n.*\n +Peak live +4.88 GiB +4.88 GiB +same/,
  );
  const { warnings } = compare(before, await reportOn(training(5, 0).snapshot()));
  expect(warnings.at(-1).message).toMatch(/left leak undecided.*A snapshot/);
});
