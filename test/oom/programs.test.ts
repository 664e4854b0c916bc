import { describe, expect, test } from 'vitest';
import { explainOom } from '../../lib/analysis/detectors/out-of-memory/explain.js';
import { OomScanner } from '../../lib/analysis/detectors/out-of-memory/scanner.js';
import { GIB } from '../../lib/model/units.js';
import { BARE_ERROR, FRAMES, torchError, traceback } from './samples.js';

const wordsOf = ({ summary, advice }) => [summary, ...advice].join(' ');
const ggmlBuffer = (mib, device = 0) =>
  `allocating ${mib}.00 MiB on device ${device}: cudaMalloc failed: out of memory\nllama_model_load: error loading model`;
const inside = (file, ...functions) =>
  traceback(
    functions.map((name) => [file, name, 'run()']),
    torchError(),
  );

describe('the likely causes', () => {
  test.each([
    [
      'a cap rules out a neighbour',
      torchError({ live: 5.5, idle: 0, free: 18, processes: '6.00 GiB allowed; ' }),
      ['workload-too-large', 'leak'],
    ],
    [
      'a sole listed process is the one that failed',
      torchError({ live: 17, idle: 0.1, processes: 'Process 8 has 23.40 GiB memory in use. ' }),
      ['workload-too-large', 'leak'],
    ],
    [
      'a listed neighbour with a third of the card comes first',
      torchError({
        live: 14,
        processes: 'Process 8 has 8.50 GiB memory in use. Process 9 has 15.00 GiB memory in use. ',
      }),
      ['other-process', 'workload-too-large', 'leak'],
    ],
    [
      'an idle pool that covers the request keeps fragmentation',
      torchError({ live: 19, idle: 4, free: 0.6 }),
      ['workload-too-large', 'leak', 'fragmentation'],
    ],
    ['ample free memory rules out every one', torchError({ live: 2, free: 20 }), []],
    ['weights come before a neighbour', ggmlBuffer(4000), ['workload-too-large', 'other-process']],
    [
      'a context that cannot be made points at a neighbour',
      traceback([['memory.py', 'mem_get_info', 'return cudart().cudaMemGetInfo(device)']], BARE_ERROR),
      ['other-process', 'workload-too-large', 'leak', 'fragmentation'],
    ],
    [
      "TensorFlow's pool was left almost nothing",
      'Limit: 200000000\nInUse: 199000000\nOOM when allocating tensor with shape[999,999] and type float',
      ['other-process', 'workload-too-large', 'leak'],
    ],
  ])('%s', (_name, text, likelyCauses) => {
    expect(explainOom(text)).toMatchObject({ cause: 'unknown', likelyCauses });
  });

  test('a cap is named, with the call that sets it', () => {
    const oom = explainOom(torchError({ live: 5.5, idle: 0, free: 18, processes: '6.00 GiB allowed; ' }));
    expect(oom.summary).toContain('met its own cap of 6 GiB');
    expect(wordsOf(oom)).toContain('set_per_process_memory_fraction');
  });

  test('fragmentation comes with a smaller batch, whether or not the size is known', () => {
    for (const options of [{}, { batchSize: 8 }]) {
      expect(wordsOf(explainOom(torchError({ live: 14, idle: 9 }), options))).toMatch(
        /expandable.*smaller batch/,
      );
    }
  });
});

describe('what a server logged before it loaded', () => {
  const card = (index, freeMib) =>
    `  Device ${index}: A card, compute capability 8.6, VMM: yes, VRAM: 24576 MiB\nload: using device CUDA${index} (A card) (0000:01:00.0) - ${freeMib} MiB free`;

  test('proves a neighbour when most of the failed card was gone', () => {
    const log = [card(0, 24000), card(1, 2048), ggmlBuffer(4000, 1)].join('\n');
    expect(explainOom(log)).toMatchObject({
      cause: 'other-process',
      capacityBytes: 24 * GIB,
      freeBeforeBytes: 2 * GIB,
      freeBytes: null,
    });
  });

  test('rules one out when the card was empty', () => {
    const log = [card(0, 24000), card(1, 2048), ggmlBuffer(4000, 0)].join('\n');
    expect(explainOom(log)).toMatchObject({ cause: 'unknown', likelyCauses: ['workload-too-large'] });
  });

  test('proves the work too large when it needs more than the card', () => {
    const needs = 'fit: projected to use 30720 MiB of device memory vs. 2048 MiB of free device memory';
    expect(explainOom([card(0, 2048), needs, ggmlBuffer(4000)].join('\n'))).toMatchObject({
      cause: 'workload-too-large',
      neededBytes: 30 * GIB,
    });
  });

  test("only orders the causes without the card's size", () => {
    const log = (free) =>
      `level=INFO source=server.go:1 msg=offload memory.available="[${free}]" memory.required.allocations="[5.0 GiB]"\n${ggmlBuffer(4000)}`;
    const tight = explainOom(log('600.0 MiB'));
    expect(tight).toMatchObject({ cause: 'unknown', likelyCauses: ['other-process', 'workload-too-large'] });
    expect(tight.summary).toContain(
      '600 MiB was free before it loaded its model, and it expected to need 5 GiB',
    );
    expect(explainOom(log('7.5 GiB')).likelyCauses[0]).toBe('workload-too-large');
  });
});

describe('advice is in the terms of the program that failed', () => {
  test.each([
    ['vllm', 'warm-up', inside('/env/vllm/runner.py', 'profile_run', 'forward'), '--max-num-seqs'],
    [
      'vllm',
      'graph-capture',
      inside('/env/vllm/runner.py', 'capture_model', '_dummy_run', 'forward'),
      '--enforce-eager',
    ],
    [
      'vllm',
      'graph-capture',
      `vLLM engine: ${torchError()}\nCapturing CUDA graph shapes: 40%`,
      '--enforce-eager',
    ],
    ['sglang', 'prefill', inside('/env/sglang/runner.py', 'forward_extend'), '--chunked-prefill-size'],
    ['sglang', 'decode', inside('/env/sglang/runner.py', 'forward_decode'), '--max-running-requests'],
    ['sglang', 'graph-capture', inside('/env/sglang/graphs.py', 'capture'), '--cuda-graph-max-bs'],
    ['tgi', 'warm-up', inside('/env/text_generation_server/lm.py', 'warmup'), '--max-batch-prefill-tokens'],
    ['exllama', null, inside('/env/exllamav2/model.py', 'forward'), 'max_seq_len'],
    ['comfyui', null, inside('C:\\ComfyUI\\comfy\\sd.py', 'decode'), '--reserve-vram'],
    ['ollama', null, `llama runner process has terminated: ${ggmlBuffer(900)}`, 'num_gpu'],
  ])('%s, in %s', (wrapper, serverStage, text, setting) => {
    const oom = explainOom(text);
    expect(oom).toMatchObject({ wrapper, serverStage });
    expect(wordsOf(oom)).toContain(setting);
    expect(wordsOf(oom)).not.toMatch(/torch\.autocast|--n-gpu-layers|--ctx-size/);
  });

  test("a server's stage proves no cause, and before any request there is no leak and no batch", () => {
    const text = traceback([['/env/vllm/runner.py', 'profile_run', 'run()'], ...FRAMES.forward], BARE_ERROR);
    expect(explainOom(text, { batchSize: 8 })).toMatchObject({
      cause: 'unknown',
      likelyCauses: ['workload-too-large', 'other-process'],
      nextBatchSize: null,
    });
  });

  test('a server that wants a larger share is not also told to lower it', () => {
    for (const text of [
      'No available memory for the cache blocks',
      'Loaded weights leave no GPU memory for the KV cache',
    ]) {
      expect(wordsOf(explainOom(text))).not.toMatch(/lower --(gpu-memory|mem-fraction)/i);
    }
  });

  test('with no stage, llama.cpp is told about its layers too', () => {
    expect(wordsOf(explainOom('ggml_vulkan: Device memory allocation of size 900 failed.'))).toContain(
      '--n-gpu-layers',
    );
  });

  test("JAX's share of the card goes by its current name alone", () => {
    const words = wordsOf(explainOom('JaxRuntimeError: Out of memory while trying to allocate 2GiB.'));
    expect(words).toContain(' XLA_CLIENT_MEM_FRACTION');
    expect(words).not.toContain('XLA_PYTHON_CLIENT_MEM_FRACTION');
  });
});

test.each([
  ['failed to create cublas handle: CUBLAS_STATUS_NOT_INITIALIZED', 'TF_FORCE_GPU_ALLOW_GROWTH'],
  ['UnknownError: Failed to get convolution algorithm.', 'a pool has taken'],
  ['Error: model requires more system memory (9.0 GiB) than is available (4.0 GiB)', "host's memory"],
  ['model failed to load, this may be due to resource limitations', "server's log"],
  ['Exception(3) tid(9) 887A0005 The GPU device instance has been suspended.', 'took the device away'],
])('%s is not explained, but gets a hint', (text, words) => {
  const scanner = new OomScanner();
  scanner.push(`${text}\n${'step 1 done\n'.repeat(30_000)}`);
  expect(scanner.explain()).toBeNull();
  expect(scanner.hint()).toContain(words);
});
