import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { explainOom } from '../../lib/analysis/detectors/out-of-memory/explain.js';
import { OomScanner } from '../../lib/analysis/detectors/out-of-memory/scanner.js';
import { GIB } from '../../lib/model/units.js';
import { chatter, DISGUISES } from './disguises.js';
import {
  BARE_ERROR,
  FRAMES,
  HEALTHY_VLLM_START,
  LOOK_ALIKES,
  torchError,
  traceback,
  WORDINGS,
} from './samples.js';

describe.each(Object.entries(DISGUISES))('%s', (_name, disguise) => {
  test('each wording gives its numbers and cause', () => {
    for (const [text, expected] of WORDINGS) expect(explainOom(disguise(text)), text).toMatchObject(expected);
  });

  test('look-alikes give null', () => {
    for (const text of LOOK_ALIKES) expect(explainOom(disguise(text)), text).toBeNull();
  });

  test('a traceback gives the stage', () => {
    for (const [stage, frames] of Object.entries(FRAMES)) {
      expect(explainOom(disguise(traceback(frames, torchError()))).stage).toBe(stage);
    }
  });
});

test("a healthy start's figures do not displace a later error", () => {
  expect(explainOom(`${HEALTHY_VLLM_START}\n${BARE_ERROR}`)).toMatchObject({
    framework: 'pytorch',
    freeBytes: null,
  });
});

describe('advice', () => {
  test('a server that will not start gets the share that fits, not a shorter context', () => {
    const { cause, likelyCauses, advice } = explainOom(
      'Free memory on device (30.3/40.0 GiB) on startup is less than desired GPU memory utilization (0.9, 36.0 GiB).',
    );
    expect([cause, likelyCauses]).toEqual(['unknown', ['other-process']]);
    expect(advice[0]).toContain('--gpu-memory-utilization to 0.75 or less');
    expect(advice.join(' ')).not.toContain('context');
  });

  test('a failure while pinning points at the host', () => {
    const text = traceback([['pin_memory.py', 'pin_memory', 'return data.pin_memory(device)']], BARE_ERROR);
    expect(explainOom(text).advice[0]).toContain('pin_memory=False');
  });

  test('a failure while loading gets no smaller batch', () => {
    const { nextBatchSize, advice, summary } = explainOom(traceback(FRAMES.loading, torchError()), {
      batchSize: 2,
    });
    expect(nextBatchSize).toBeNull();
    expect(summary).toContain('while loading the model');
    expect(advice.join(' ')).not.toMatch(/smaller batch|try batch/i);
    expect(advice.join(' ')).toContain('map_location');
  });

  test.each([
    ['in the forward pass', traceback(FRAMES.forward, torchError()), 12, 6],
    ['without numbers', traceback(FRAMES.backward, BARE_ERROR), 12, 6],
    ['at one sample', traceback(FRAMES.forward, torchError()), 1, null],
    ["in the optimiser's step", traceback(FRAMES.optimizer, torchError()), 12, null],
    ['after spilling to the host', torchError({ request: 30, live: 50, free: 0 }), 12, 4],
    ['beside a stranger', torchError({ live: 2 }), 12, null],
    ['of one huge tensor', torchError({ request: 96, live: 0, idle: 0, free: 23 }), 64, 8],
    [
      'of a tensor too large for one sample',
      torchError({ request: 960, live: 0, idle: 0, free: 23 }),
      8,
      null,
    ],
  ])('the next batch after a failure %s', (_name, text, batchSize, next) => {
    const { nextBatchSize, advice } = explainOom(text, { batchSize });
    expect(nextBatchSize).toBe(next);
    expect(advice.join(' ').includes(`Try batch size ${next} `)).toBe(next !== null);
  });

  test('an unknown cause has its candidates in order, and a test for each', () => {
    const loading = explainOom(traceback(FRAMES.loading, BARE_ERROR));
    expect(loading.likelyCauses).toEqual(['other-process', 'workload-too-large']);
    const working = explainOom(traceback(FRAMES.forward, BARE_ERROR));
    expect(working.likelyCauses).toEqual(['workload-too-large', 'other-process', 'leak', 'fragmentation']);
    expect(working.advice.filter((line) => line.includes('Test: '))).toHaveLength(4);
  });

  test('it names the settings of what runs on top', () => {
    const served = traceback([['/env/vllm/worker.py', 'forward', 'x = layer(x)']], torchError());
    expect(explainOom(served)).toMatchObject({ framework: 'pytorch', wrapper: 'vllm' });
    expect(explainOom(served).advice.join(' ')).toContain('--max-num-seqs');
    const inNode = explainOom(
      'Error: Invalid TF_Status: 8\nMessage: OOM when allocating tensor with shape[2] and type float',
    );
    expect(inNode.advice.join(' ')).toContain('tf.tidy()');
  });
});

describe('errors', () => {
  test('causes, aggregates and the output of a child are followed', () => {
    const inner = new Error(torchError());
    const loop = Object.assign(new Error('retry'), { errors: [inner] });
    loop.cause = loop;
    for (const error of [
      new Error('training failed', { cause: new Error('step failed', { cause: inner }) }),
      new AggregateError([new Error('timeout'), inner]),
      Object.assign(new Error('Command failed'), { stderr: Buffer.from(torchError()) }),
      { message: torchError() },
      loop,
    ]) {
      expect(explainOom(error).requestedBytes).toBe(GIB);
    }
  });

  test('a JavaScript stack gives the stage', () => {
    const error = new Error('OOM when allocating tensor with shape[4] and type float');
    error.stack = `Error: ${error.message}\n    at async loadLayersModel (/app/node_modules/@tensorflow/tfjs-layers/dist/models.js:9:1)`;
    expect(explainOom(error)).toMatchObject({ stage: 'loading', wrapper: 'tfjs' });
  });

  test.each([null, undefined, 7, {}, new RangeError('Array buffer allocation failed')])(
    '%s gives null',
    (thrown) => {
      expect(explainOom(thrown)).toBeNull();
    },
  );

  test('a bad option is refused', () => {
    expect(() => explainOom(BARE_ERROR, { batchSize: 0 })).toThrow(
      expect.objectContaining({ code: 'BAD_OPTION' }),
    );
  });
});

describe('logs', () => {
  test('the last of several failures is the one that counts', () => {
    const log = [
      torchError({ request: 4 }),
      'halving the batch',
      chatter(9000),
      torchError({ request: 2 }),
      BARE_ERROR,
    ];
    expect(explainOom(log.join('\n')).requestedBytes).toBe(2 * GIB);
  });

  test('interleaved ranks keep their own numbers and tracebacks', () => {
    const lines = (rank, text) =>
      text
        .replaceAll('. ', '.\n')
        .split('\n')
        .map((line) => `[rank${rank}]: ${line}`);
    const first = lines(1, traceback(FRAMES.forward, torchError({ gpu: 1, request: 3, live: 21 })));
    const second = lines(0, traceback(FRAMES.loading, torchError({ gpu: 0, request: 2, live: 22 })));
    expect(explainOom(first.flatMap((line, place) => [line, second[place]]).join('\n'))).toMatchObject({
      gpu: 1,
      requestedBytes: 3 * GIB,
      allocatedBytes: 21 * GIB,
      stage: 'forward',
    });
  });

  test.each([
    ['loading', '  File "net.py", line 8, in __init__\n    self.table = torch.zeros(n, d, device="cuda")'],
    ['loading', '│ C:\\env\\torch\\nn\\modules\\module.py:797 in _apply │\n│ ❱ 797 │ fn(param) │'],
    ['forward', 'File ~/net.py:31, in Net.forward(self, x)\n---> 31 return self.head(x)'],
    [
      'forward',
      '  File "a.py", line 3, in forward\n    m = Mask(x)\n  File "a.py", line 9, in __init__\n    ones(n)',
    ],
  ])('other styles of traceback give the stage %s', (stage, frames) => {
    expect(explainOom(`${frames}\n${BARE_ERROR}`).stage).toBe(stage);
  });

  test("an earlier error's traceback is not taken for this one's", () => {
    const log = `${traceback(FRAMES.loading, 'KeyError: head.bias')}\n${chatter(3)}${torchError()}`;
    expect(explainOom(log).stage).toBeNull();
  });

  test('the result does not depend on where the log is cut, or where in it the error is', () => {
    const error = traceback(FRAMES.backward, torchError());
    const expected = explainOom(error);
    fc.assert(
      fc.property(fc.integer({ min: 2800, max: 3100 }), fc.integer({ min: 1, max: 9000 }), (lines, size) => {
        const log = `${chatter(lines)}${error}\n${chatter(200)}`;
        const scanner = new OomScanner();
        for (let start = 0; start < log.length; start += size) scanner.push(log.slice(start, start + size));
        expect(scanner.explain()).toEqual(expected);
      }),
      { seed: 5, numRuns: 40 },
    );
  });

  test('asking early loses nothing', () => {
    const scanner = new OomScanner();
    scanner.push(torchError().slice(0, 30));
    expect(scanner.explain()).toBeNull();
    scanner.push(torchError().slice(30));
    expect(scanner.explain()).toEqual(explainOom(torchError()));
  });

  // A pattern that backtracks would take hours over these, and so meet the test's time limit.
  test.each([
    '1',
    '1,',
    ' ',
    '\\',
    '\x1b[',
    '(',
    'CUDA out of memory. Tried to allocate 1',
    'cudaMalloc',
    'line 1, in a.',
    '[rank1]:',
  ])('a megabyte of %j does not hide the error after it', (piece) => {
    const flood = piece.repeat(Math.ceil(2 ** 20 / piece.length));
    expect(explainOom(`${flood}\n${torchError()}`).capacityBytes).toBe(24 * GIB);
  });
});

test('mangled messages give null or plain, finite JSON', () => {
  const source = fc.constantFrom(
    ...WORDINGS.map(([text]) => text),
    ...LOOK_ALIKES,
    traceback(FRAMES.loading, BARE_ERROR),
  );
  const noise = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.constantFrom('9'.repeat(400), '.', '0', 'e999', '\\', '\n', ',,'),
  );
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(12), noise), { maxLength: 3 });
  let explained = 0;
  fc.assert(
    fc.property(
      fc.array(source, { minLength: 1, maxLength: 3 }),
      edits,
      fc.integer({ min: 1, max: 999 }),
      (texts, changes, batchSize) => {
        const text = changes.reduce((whole, [at, cut, added]) => {
          const start = at % (whole.length + 1);
          return whole.slice(0, start) + added + whole.slice(start + cut);
        }, texts.join('\n'));
        const found = explainOom(text, { batchSize });
        if (!found) return;
        explained++;
        expect(JSON.parse(JSON.stringify(found))).toEqual(found);
        expect([found.summary, ...found.advice].join(' ')).not.toMatch(/NaN|undefined|Infinity|null/);
        expect(found.nextBatchSize ?? 0).toBeLessThan(batchSize);
      },
    ),
    { seed: 8, numRuns: 3000 },
  );
  expect(explained).toBeGreaterThan(1000);
});
