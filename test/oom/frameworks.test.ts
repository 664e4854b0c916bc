import { expect, test } from 'vitest';
import { frameworkAdvice, FRAMEWORKS, likelyFrameworks } from '../../lib/wording/frameworks.js';

test.each([
  ['VLLM::EngineCor', ['vllm']],
  ['/opt/bin/llama-server', ['llama.cpp']],
  ['pt_main_thread', ['pytorch']],
  ['C:\\Program Files\\nodejs\\node.exe', ['tfjs', 'onnxruntime', 'node-llama-cpp']],
  ['python3.12', ['pytorch', 'tensorflow', 'jax', 'onnxruntime', 'vllm']],
  ['trainer', FRAMEWORKS],
  [null, FRAMEWORKS],
])('guesses the frameworks of %s', (name, frameworks) => {
  expect(likelyFrameworks([name])).toEqual(frameworks);
});

test('an unknown name does not widen a guess', () => {
  expect(likelyFrameworks(['Xorg', 'ollama', null])).toEqual(['ollama']);
});

test('advice names each framework that has a setting, and skips the rest', () => {
  expect(frameworkAdvice('count-live-bytes', ['tfjs', 'llama.cpp'])).toEqual([
    'TensorFlow.js: call monitor.track(tf); or report tf.memory().numBytes as liveBytes.',
  ]);
  expect(frameworkAdvice('limit-pool', FRAMEWORKS)).toHaveLength(FRAMEWORKS.length);
});

test.each([
  'fix-leak',
  'count-live-bytes',
  'limit-pool',
  'release-model',
  'defragment',
  'use-less-memory',
  'smaller-model',
  'feed-faster',
  'device-per-rank',
  'spread-model',
])('among all frameworks, %s takes one line for each but the likeliest', (remedy) => {
  const [first, ...rest] = frameworkAdvice(remedy, FRAMEWORKS);
  expect([first]).toEqual(frameworkAdvice(remedy, ['pytorch']));
  // A terminal of 80 columns, less the report's indent.
  expect(rest.filter((line) => line.length > 70)).toEqual([]);
});

test('a known framework gets all of its settings', () => {
  expect(frameworkAdvice('limit-pool', ['jax']).join()).toContain('MEM_FRACTION');
  expect(frameworkAdvice('limit-pool', FRAMEWORKS).join()).not.toContain('MEM_FRACTION');
});
