import { expect, test } from 'vitest';
import { computeCases, computeFieldCases } from '../../../bench/accuracy/compute/index.js';
import { detect } from '../../../bench/accuracy/detect.js';
import { Random } from '../../../bench/accuracy/random.js';
import { cutAt } from '../../../bench/accuracy/synthetic.js';
import { defaultDetectors as detectors } from '../../../lib/analysis/detectors/index.js';

const modelled = computeCases.filter(({ truth, name }) => truth === 'fault' && !name.includes('real log'));

test.each(modelled)('$code is the same however the data is cut: $name', ({ build, code }) => {
  const random = new Random(7);
  const { batch } = build(random, new Map());
  const seconds = (batch.timeMs.at(-1) - batch.timeMs[0]) / 1000;
  const parts = cutAt(
    batch,
    Array.from({ length: 20 }, () => random.between(0, seconds)),
  );
  const whole = detect(batch, { detectors });
  expect(whole.findings.map((finding) => finding.code)).toContain(code);
  expect(detect(parts, { detectors })).toStrictEqual(whole);
  expect(JSON.stringify(whole)).not.toMatch(/NaN|undefined|Infinity|threw/);
});

test.each(computeFieldCases)('$id: $expected', ({ build, isRight }) => {
  const { findings, undecided } = detect(build(), { detectors });
  expect(isRight(findings, undecided)).toBe(true);
});
