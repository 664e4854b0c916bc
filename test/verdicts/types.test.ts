import { spawnSync } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { scratchFolder } from '../profiler/machines.js';

/** Annotated with the types that take no arguments, as version 0.1.0 has them. */
const ANNOTATED = `
import { analyze, checkGates, compare, defaultDetectors, open, run, toText } from 'gpuscope';
import type {
  AnalyzeOptions, Detector, DetectorContext, DetectorRun, Finding, FindingCode, FindingEvent, FindingsOptions,
  GateFailure, Gates, Profile, ProfileOptions, Report, RunningScope, RunOptions, RunResult,
} from 'gpuscope';
import type { PrometheusOptions } from 'gpuscope/prometheus';

const own: Detector = {
  code: 'too-warm',
  metrics: ['temperatureCelsius'],
  start: (context: DetectorContext): DetectorRun => ({
    push: () => context.report('a', { severity: 'info', summary: 'Warm.' }),
  }),
};
const wrap = (inner: Detector): Detector => ({
  ...inner,
  start: (context: DetectorContext) => inner.start({ ...context, report: (key, draft) => context.report(key, draft) }),
});
const byHand: DetectorRun = defaultDetectors[0].start({ report() {}, close() {}, withdraw() {}, isJob: () => true });
const detectors: Detector[] = [...defaultDetectors.map(wrap), own];
const rateOf = (finding: Finding): number => (finding.code === 'leak' ? finding.evidence.bytesPerSecond : 0);

const monitor = await open();
const analyzeOptions: AnalyzeOptions = { detectors };
const report: Report = await analyze('log', analyzeOptions);
const inline: Report = await analyze('log', { detectors: [...defaultDetectors, own] });
const inferred = await analyze('log', analyzeOptions);
const rates: number[] = report.findings.map(rateOf);
const codes: FindingCode[] = report.findings.map(({ code }) => code);
const profileOptions: ProfileOptions = { detectors, onReport: (given: Report) => given.findings.map(rateOf) };
const profile: Profile<number> = await monitor.profile(() => 1, profileOptions);
const scope: RunningScope = await monitor.start(profileOptions);
const gates: Gates = { failOn: codes, maxMemoryBytes: 1 };
const runOptions: RunOptions = { detectors, gates };
const result: RunResult = await run('job', [], runOptions);
const failures: GateFailure[] = checkGates(inferred, gates);
const findingsOptions: FindingsOptions = { detectors };
for await (const event of monitor.findings(findingsOptions)) {
  const typed: FindingEvent = event;
  rateOf(typed.finding);
  if (event.finding.code === 'leak') event.finding.evidence.bytesPerSecond.toFixed();
}
const metrics: PrometheusOptions = { findings: monitor.findings(findingsOptions) };
toText(inferred);
compare(inferred, result.report);
`;

const OWN_CODES = `
import { analyze, checkGates, defaultDetectors, type Detector, open, run, type RunContext, toText } from 'gpuscope';

const literal = { code: 'too-warm', metrics: [], start: () => ({ push() {} }) } satisfies Detector<'too-warm'>;
const annotated: Detector = literal;
const plain = { code: 'too-warm', metrics: [], start: () => ({ push() {} }) };
const reading: Detector = { ...literal, start: ({ run }: RunContext) => ({ push: () => void run.cards }) };
const monitor = await open();
${[
  "(await analyze('log', { detectors: [...defaultDetectors, literal] }))",
  "(await analyze('log', { detectors: [...defaultDetectors, annotated] }))",
  "(await analyze('log', { detectors: [plain] }))",
  '(await monitor.profile(() => 1, { detectors: [annotated] })).report',
  "(await run('job', [], { detectors: [literal], gates: { failOn: ['too-warm', 'leak'] } })).report",
]
  .map(
    (source) => `{
  const report = ${source};
  checkGates(report, { failOn: ['too-warm'] }).some((failure) => failure.gate === 'failOn' && failure.code === 'too-warm');
  toText(report);
  for (const finding of report.findings) {
    if (finding.code === 'too-warm') finding.summary.trim();
    if (finding.code === 'leak') finding.evidence.bytesPerSecond.toFixed();
  }
}`,
  )
  .join('\n')}
for await (const { finding } of monitor.findings({ detectors: [annotated] })) finding.code === 'too-warm';
for (const finding of (await analyze('log', { detectors: [...defaultDetectors, literal] })).findings) {
  // @ts-expect-error: a leak has no such evidence
  if (finding.code === 'leak') finding.evidence.celsius;
}
`;

test("programs compile with the released annotations, and with a user's own codes", () => {
  const folder = scratchFolder();
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(resolve('.'), join(folder, 'node_modules/gpuscope'));
  writeFileSync(join(folder, 'annotated.mts'), ANNOTATED);
  writeFileSync(join(folder, 'own-codes.mts'), OWN_CODES);
  const flags = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext', '--lib', 'esnext'];
  const tsc = [resolve('node_modules/typescript/bin/tsc'), ...flags, 'annotated.mts', 'own-codes.mts'];
  const { status, stdout } = spawnSync(process.execPath, tsc, { cwd: folder, encoding: 'utf8' });
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});
