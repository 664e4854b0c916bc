// Scores every finding code. `--tune` uses the seeds that detectors are tuned on; `--code leak` scores one code.
import { parseArgs } from 'node:util';
import { FINDING_CODES } from '../../lib/model/finding.js';
import { formatDuration } from '../../lib/model/units.js';
import { computeBaselines, computeCases, computeFieldCases } from './compute/index.js';
import { detect } from './detect.js';
import { laterReports } from './later-reports.js';
import { memoryBaselines, memoryCases, memoryFieldCases } from './memory/index.js';
import { readManifest, readRealLogs, scoreLabels } from './real-logs.js';
import { type CodeScore, scoreCode } from './score.js';

const TUNING_SEED = 0;
const SCORING_SEED = 1_000_000;
const LEAST_SHARE = 0.95;
const RATE_TOLERANCE = 0.25;

const { values } = parseArgs({
  options: { tune: { type: 'boolean' }, seed: { type: 'string' }, code: { type: 'string', multiple: true } },
});
const firstSeed = values.seed ? Number(values.seed) : values.tune ? TUNING_SEED : SCORING_SEED;
const failures: string[] = [];
const percent = (share: number): string => `${Math.round(100 * share)}%`;
const quantile = (items: number[], share: number): number =>
  items.toSorted((a, b) => a - b)[Math.floor(share * (items.length - 1))] ?? NaN;

function printRow({
  code,
  cases,
  tally,
  undecided,
  withdrawn,
  healthy,
  secondsToDetect,
  baselines,
}: CodeScore): void {
  const cells = [
    `\`${code}\``,
    cases,
    ...[tally.precision, tally.recall, tally.f1].map((share) => share.toFixed(2)),
    baselines.length > 0 ? Math.max(...baselines.map((baseline) => baseline.tally.f1)).toFixed(2) : 'none',
    percent(undecided / cases),
    percent(withdrawn / healthy),
    [0.5, 0.9]
      .map((share) => formatDuration(1000 * Math.round(quantile(secondsToDetect, share))))
      .join(' / '),
  ];
  console.log(`| ${cells.join(' | ')} |`);
}

function judge({
  code,
  tally,
  baselines,
  rateRatios,
  mistakes,
  undecidable,
  overconfident,
}: CodeScore): void {
  if (tally.precision < LEAST_SHARE) failures.push(`${code}: precision is under ${LEAST_SHARE}`);
  if (tally.recall < LEAST_SHARE) failures.push(`${code}: recall is under ${LEAST_SHARE}`);
  for (const { name, tally: other } of baselines) {
    console.log(
      `${code}: baseline "${name}": precision ${other.precision.toFixed(2)}, recall ${other.recall.toFixed(2)}, F1 ${other.f1.toFixed(2)}`,
    );
    if (other.f1 > tally.f1) failures.push(`${code}: F1 is below that of "${name}"`);
  }
  if (rateRatios.length > 0) {
    const errors = rateRatios.map((ratio) => Math.abs(ratio - 1));
    const close = errors.filter((error) => error <= RATE_TOLERANCE).length;
    console.log(
      `${code}: rate within ${percent(RATE_TOLERANCE)} in ${close} of ${errors.length}; median error ${percent(quantile(errors, 0.5))}`,
    );
    if (close < LEAST_SHARE * errors.length) failures.push(`${code}: too many rates are off`);
  }
  if (undecidable > 0)
    console.log(`${code}: ${overconfident} of ${undecidable} undecidable cases got a confirmed finding`);
  for (const family of new Set(mistakes.map((mistake) => mistake.family))) {
    const seeds = mistakes.filter((mistake) => mistake.family === family).map(({ seed }) => seed);
    console.log(`${code}: wrong on "${family}", seeds ${seeds.join(', ')}`);
  }
}

const logs = await readRealLogs();
const baselines = [...memoryBaselines, ...computeBaselines];
console.log(`Simulated cases and faults injected into real logs, from seed ${firstSeed}\n`);
console.log(
  '| Code | Cases | Precision | Recall | F1 | Best baseline F1 | Undecided | Withdrawn | Time to detect (median / 90%) |',
);
console.log('| --- | --- | --- | --- | --- | --- | --- | --- | --- |');
const scores = FINDING_CODES.filter((code) => values.code?.includes(code) ?? true).map((code) => {
  const score = scoreCode(code, [...memoryCases, ...computeCases], baselines, logs, firstSeed);
  printRow(score);
  return score;
});
console.log();
scores.forEach(judge);

console.log('\nReal logs, against their model-made labels');
const labels = scoreLabels(logs);
for (const truth of ['no', 'yes']) {
  const some = labels.filter((result) => result.truth === truth);
  console.log(`"${truth}": ${some.filter(({ right }) => right).length} of ${some.length} right`);
}
for (const { file, label, truth, findings } of labels.filter(({ right }) => !right)) {
  failures.push(`${file}: ${label} is labelled "${truth}"; got ${findings[0]?.summary ?? 'no finding'}`);
}
const healthyLogs = readManifest().flatMap(({ file, labels }) =>
  labels.leak === 'no' ? (logs.get(file) ?? []) : [],
);
for (const { name, alarms } of baselines.filter(({ code }) => code === 'leak')) {
  console.log(
    `baseline "${name}" calls ${healthyLogs.filter(alarms).length} of ${healthyLogs.length} logs without a leak a leak`,
  );
}

console.log('\nField reports, rebuilt as simulations');
for (const field of [...memoryFieldCases, ...computeFieldCases, ...laterReports]) {
  const { findings, undecided } = detect(field.build());
  const right = field.isRight(findings, undecided);
  console.log(
    `${right ? 'right' : 'WRONG'}  ${field.id}: ${field.staysUndecided ? '(undecided) ' : ''}${field.expected}`,
  );
  if (!right) failures.push(`${field.id}: expected ${field.expected}`);
}

console.log(failures.length > 0 ? `\nTargets missed:\n${failures.join('\n')}` : '\nEvery target is met.');
if (failures.length > 0) process.exitCode = 1;
