import { beforeAll, expect, test } from 'vitest';
import { detect } from '../../../bench/accuracy/detect.js';
import { readRealLogs, scoreLabels } from '../../../bench/accuracy/real-logs.js';
import { cutAt, START_MS } from '../../../bench/accuracy/synthetic.js';

let logs;
beforeAll(async () => {
  logs = await readRealLogs();
});

test('no alarm where a label is no, and a finding where it is yes', () => {
  const results = scoreLabels(logs);
  expect(results.length).toBeGreaterThan(100);
  expect(results.filter(({ right }) => !right)).toEqual([]);
});

test('no detector fails on a real log, and none depends on how it is cut', () => {
  for (const log of logs.values()) {
    const seconds = (log.timeMs.at(-1) - START_MS) / 1000;
    const whole = detect(log);
    expect(JSON.stringify(whole)).not.toMatch(/NaN|Infinity|threw/);
    expect(
      detect(
        cutAt(
          log,
          [0.1, 0.37, 0.5, 0.81].map((share) => share * seconds),
        ),
      ),
    ).toEqual(whole);
  }
});
