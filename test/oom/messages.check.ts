import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { explainOom } from '../../lib/analysis/detectors/out-of-memory/explain.js';
import { cutAt, DISGUISES, wrappedAt } from './disguises.js';

const messages = JSON.parse(
  readFileSync(new URL('../../../shared/oom-messages.json', import.meta.url), 'utf8'),
);
const SIZES = ['requestedBytes', 'capacityBytes', 'freeBytes', 'allocatedBytes', 'reservedBytes'];

/** What differs from the label. A sum of two rounded sizes may be a byte off. */
function faults({ id, text, expect: label, debatable }, disguise) {
  const found = explainOom(disguise(text));
  if (!found || !label.isOom) return Boolean(found) === label.isOom ? [] : [`${id}: isOom`];
  const close = (field) =>
    SIZES.includes(field) && found[field] && Math.abs(found[field] - label[field]) <= 1;
  return ['framework', 'gpu', ...SIZES, ...(debatable ? [] : ['cause'])]
    .filter((field) => found[field] !== label[field] && !close(field))
    .map((field) => `${id}: ${field} is ${found[field]}, not ${label[field]}`);
}

describe('the public messages', () => {
  test('are all there', () => {
    expect(messages).toHaveLength(48);
  });

  test.each(Object.entries(DISGUISES))('give the right numbers and cause %s', (_name, disguise) => {
    expect(messages.flatMap((message) => faults(message, disguise))).toEqual([]);
  });

  test.each([
    ['cut', cutAt],
    ['wrapped', wrappedAt],
  ])('give them %s at every width from 40 to 160', (_name, atWidth) => {
    const widths = Array.from({ length: 121 }, (_, extra) => 40 + extra);
    const found = widths.flatMap((width) =>
      messages.flatMap((message) => faults(message, atWidth(width))).map((fault) => `${width} ${fault}`),
    );
    expect(found).toEqual([]);
  });
});
