import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { GpuscopeError } from '../../lib/model/errors.js';
import { clockReasonNames } from '../../lib/model/metrics.js';
import { arrayOf, checkOptions, integerBetween, optionsOf } from '../../lib/model/options.js';
import { printable } from '../../lib/model/printable.js';
import { STREAM_RULES } from '../../lib/model/sampling.js';
import { formatBytes, GIB, MIB, parseDurationMs, parseSizeBytes } from '../../lib/model/units.js';

describe('durations and sizes', () => {
  test('are read in their usual spellings', () => {
    expect(['500ms', '10s', '2m', '0.1ms', '1.5 H'].map(parseDurationMs)).toEqual([
      500, 1e4, 12e4, 0.1, 54e5,
    ]);
    expect(['512MiB', '8GB', '1.5g', '7 B'].map(parseSizeBytes)).toEqual([512 * MIB, 8 * GIB, 1.5 * GIB, 7]);
  });

  test.each(['10', '', '-1s', '1e3s', '1,5s', 'ms'])('%j is refused, with an example', (text) => {
    expect(() => parseDurationMs(text)).toThrow(/not a duration.*500ms/);
  });

  test('any text gives a finite number or a GpuscopeError', () => {
    const pieces = fc.constantFrom('1', '0', '9'.repeat(200), '.', ' ', '-', 'e', 's', 'm', 'G', 'iB', '\0');
    const texts = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: pieces }));
    fc.assert(
      fc.property(texts, fc.constantFrom(parseDurationMs, parseSizeBytes), (text, parse) => {
        try {
          return Number.isFinite(parse(text));
        } catch (error) {
          return error instanceof GpuscopeError;
        }
      }),
      { seed: 1, numRuns: 5000 },
    );
  });

  test('are written with three digits', () => {
    expect([0, 1536, -300.4 * MIB, 79.65 * GIB].map(formatBytes)).toEqual([
      '0 B',
      '1.5 KiB',
      '-300 MiB',
      '79.7 GiB',
    ]);
  });
});

test('clock reasons keep bits that have no name yet', () => {
  expect(clockReasonNames(0x84 + 2 ** 40)).toEqual(['power-cap', 'power-brake', '0x10000000000']);
  expect(clockReasonNames(null)).toEqual([]);
});

test('a misspelt option names the right one', () => {
  expect(() => checkOptions('batches', { interval: 5 }, STREAM_RULES)).toThrow(/Did you mean intervalMs/);
});

test('control characters are spelt out', () => {
  expect(printable('a\x1b[2J\n\u202eb é')).toBe('a\\x1b[2J\\x0a\\u202eb é');
});

test('a fault in nested options is named by its path', () => {
  const rules = { limits: arrayOf(optionsOf({ sizeBytes: integerBetween(1) }, ['sizeBytes'])) };
  const check = (options) => () => checkOptions('fit', options, rules);
  expect(check({ limits: [{ sizeBytes: 1, other: undefined }], unknown: undefined })).not.toThrow();
  expect(check({ limits: [{ sizeBytes: 1 }, {}] })).toThrow(
    'Option sizeBytes of fit.limits[1] must be a whole number of at least 1; got undefined.',
  );
  expect(check({ limits: [{ size: 1 }] })).toThrow(
    'fit.limits[0] has no option "size". Did you mean sizeBytes?',
  );
  expect(check({ limits: [[]] })).toThrow(
    'Option limits of fit must be an array, each item an object; got [].',
  );
});
