import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { explainOom } from '../../lib/analysis/detectors/out-of-memory/explain.js';
import { OomScanner } from '../../lib/analysis/detectors/out-of-memory/scanner.js';
import { GIB } from '../../lib/model/units.js';
import { DISGUISES } from './disguises.js';

const FOLDER = new URL('../../../shared/cases/messages/', import.meta.url);
const textOf = (name) => readFileSync(new URL(`${name}.txt`, FOLDER), 'utf8');

/** The fields of each explanation, what its words must say, and what they must not. */
const CASES = {
  'fraction-cap': [{ limit: 'pool' }, /own cap of 7\.91 GiB/, /another process|neighbour/],
  'vulkan-buffer-limit': [
    { cause: 'single-allocation-too-large', limit: 'buffer', backend: 'vulkan', gpu: null },
    /single allocation/,
    /CUDA/,
  ],
  'vmm-address-reserve': [
    { limit: 'address-space', likelyCauses: [] },
    /need not be full/,
    /another process/,
  ],
  'long-batch-called-fragmentation': [
    { cause: 'fragmentation' },
    /expandable_segments.*smaller batch/,
    /leak/,
  ],
  'tf-allocator-dump-only': [
    { framework: 'tensorflow', cause: 'workload-too-large' },
    /pool/,
    /another process/,
  ],
  'ollama-runner': [{ gpu: 1, requestedBytes: 1.125 * GIB, wrapper: 'ollama' }, /num_ctx/, / --\w/],
  'ollama-layout': [{ stage: 'loading', wrapper: 'ollama' }, /lower or unset num_gpu/, / --\w/],
  directml: [{ cause: 'unknown', backend: 'directml' }, /DirectML/, /CUDA|cudnn/],
  webgpu: [{ cause: 'unknown', backend: 'webgpu' }, /WebGPU/, /CUDA/],
  sglang: [{ framework: 'sglang' }, /Raise --mem-fraction-static/, /lower --mem-fraction-static/i],
} as const;

test('every case has an answer here', () => {
  const names = readdirSync(FOLDER).map((file) => file.replace('.txt', ''));
  expect(names.sort()).toEqual([...Object.keys(CASES), 'cudnn-handle'].sort());
});

test.each(Object.entries(CASES))('%s', (name, [fields, says, omits]) => {
  for (const [how, disguise] of Object.entries(DISGUISES)) {
    const oom = explainOom(disguise(textOf(name)));
    expect(oom, how).toMatchObject(fields);
    expect(oom.likelyCauses[0], how).not.toBe('other-process');
    const words = [oom.summary, ...oom.advice].join(' ');
    expect(words, how).toMatch(says);
    expect(words, how).not.toMatch(omits);
  }
});

test('cudnn-handle', () => {
  const scanner = new OomScanner();
  scanner.push(textOf('cudnn-handle'));
  expect(scanner.explain()).toBeNull();
  expect(scanner.hint()).toContain('a pool has taken the whole card');
});
