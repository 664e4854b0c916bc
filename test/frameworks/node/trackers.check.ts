// The trackers in process, on the frameworks that `npm test` does not have, and the manual's recipes as they are printed.
import { readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { INDEX_URL, launch } from '../../profiler/jobs.js';
import { scratchFolder } from '../../profiler/machines.js';
import { simulateMachine } from '../simulated-machine.js';
import { installNodeFrameworks, MODELS_FOLDER } from './install.js';
import { MODELS } from './models/index.js';

beforeAll(installNodeFrameworks, 1_800_000);

const modelPath = (name: keyof typeof MODELS) => JSON.stringify(join(MODELS_FOLDER, MODELS[name]));
const OPEN = `const monitor = await (await import(${INDEX_URL})).open();`;

/** Runs a module beside the frameworks, and gives the JSON of its last line. */
async function evaluate(backend: 'cpu' | 'cuda', source: string) {
  const machine = simulateMachine({ backend });
  onTestFinished(() => machine.close());
  const env = { ...process.env, ...machine.env, ORT_DISABLE_TELEMETRY: '1' };
  const cwd = scratchFolder();
  symlinkSync(join(import.meta.dirname, 'node_modules'), join(cwd, 'node_modules'));
  writeFileSync(join(cwd, 'job.mjs'), source);
  const { code, stdout, stderr } = await launch(process.execPath, ['--expose-gc', 'job.mjs'], { cwd, env })
    .done;
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout.trimEnd().split('\n').at(-1));
}

/** Line 2 makes something that `free` frees. Checks it freed, kept, and dropped with a collection after each call. */
function leakChecks(setUp: string, make: string, free: string): string {
  return `${OPEN} ${setUp}
    const make = () => ${make};
    const kept = [];
    const options = { iterations: 6, warmup: 1 };
    const settle = async () => { for (let round = 0; round < 2; round++) gc(), await new Promise((done) => setTimeout(done, 10)); };
    console.log(JSON.stringify([
      await monitor.checkLeak(async () => (await make()).${free}(), options),
      await monitor.checkLeak(async () => kept.push(await make()), options),
      await monitor.checkLeak(async () => void (await make()), { ...options, settle }),
    ]));`;
}

test.each([
  {
    name: 'onnxruntime-node, found with no tracker',
    backend: 'cpu',
    source: leakChecks(
      `const ort = await import('onnxruntime-node');`,
      `ort.InferenceSession.create(${modelPath('classifier')})`,
      'release',
    ),
    site: { allocator: 'onnxruntime', device: null, frame: { line: 2 } },
  },
  {
    name: 'Transformers.js',
    backend: 'cpu',
    source: leakChecks(
      `const hf = await import('@huggingface/transformers'); hf.env.allowRemoteModels = false; monitor.track(hf);`,
      `hf.pipeline('feature-extraction', ${modelPath('encoder')}, { dtype: 'fp32' })`,
      'dispose',
    ),
    // The session is made after `make` has returned, so the line is the one that awaits it.
    site: { allocator: 'onnxruntime', device: null, frame: { line: 8 } },
  },
  {
    name: 'node-llama-cpp, tracked after its model was loaded',
    backend: 'cuda',
    source: leakChecks(
      `const llama = await (await import('node-llama-cpp')).getLlama({ gpu: 'cuda', build: 'never' }); ` +
        `const model = await llama.loadModel({ modelPath: ${modelPath('llama')}, gpuLayers: 'max' }); monitor.track(llama);`,
      'model.createContext({ contextSize: 4096, threads: 1 })',
      'dispose',
    ),
    site: { allocator: 'node-llama-cpp', device: 0, frame: { line: 2 } },
  },
] as const)(
  'checkLeak tells what is kept from what is freed or collected: $name',
  async ({ backend, source, site }) => {
    const [freed, kept, collected] = await evaluate(backend, source);
    expect([freed.verdict, kept.verdict, collected.verdict]).toEqual(['no-growth', 'leak', 'no-growth']);
    expect(kept.sites).toMatchObject([{ ...site, count: 7, heldBy: 'kept, an array of 7 items' }]);
    expect(kept.sites[0].bytesPerStep).toBe(kept.bytesPerIteration);
  },
);

test('a session from before any tracker is cleared, and a profile counts the first that it sees', async () => {
  const [verdict, retainedBytes] = await evaluate(
    'cpu',
    `${OPEN} const ort = await import('onnxruntime-node');
    const create = () => ort.InferenceSession.create(${modelPath('classifier')});
    const session = await create();
    const features = new ort.Tensor('float32', new Float32Array(1024), [1, 1024]);
    const { verdict } = await monitor.checkLeak(() => session.run({ features }), { iterations: 6 });
    monitor.track(ort);
    const { report } = await monitor.profile(create);
    console.log(JSON.stringify([verdict, report.allocations.allocators[0].retainedLiveBytes]));`,
  );
  expect([verdict, retainedBytes]).toEqual([
    'no-growth',
    statSync(join(MODELS_FOLDER, MODELS.classifier)).size,
  ]);
});

describe("the manual's recipe", () => {
  function recipe(page: string, heading: string): string {
    const text = readFileSync(join(import.meta.dirname, '../../../docs', page), 'utf8');
    return /```js\n([^]*?)```/.exec(text.slice(text.indexOf(`# ${heading}\n`)))[1];
  }
  const SHOW_PHASES = 'console.log(JSON.stringify(report.allocations.phases));';

  test('for a program of your own', async () => {
    const given = `import * as tf from '@tensorflow/tfjs';
      const requests = [{ route: '/a' }, { route: '/b' }];
      const handle = ({ route }) => route === '/a' && tf.zeros([4]);`;
    const code = recipe('inside-node.md', 'In your own program').replace("'gpuscope'", INDEX_URL);
    const tags = await evaluate(
      'cpu',
      `${given}${code} console.log(JSON.stringify(report.allocations.tags));`,
    );
    expect(tags).toMatchObject([
      { tag: '/a', liveBytes: 16 },
      { tag: '/b', liveBytes: 0 },
    ]);
  });

  test('for TensorFlow.js', async () => {
    const given = `const model = tf.sequential({ layers: [tf.layers.dense({ inputShape: [4], units: 2 })] });
      const input = tf.ones([1, 4]);`;
    const code = recipe('inside-node.md', 'TensorFlow.js').replace('tfjs-node-gpu', 'tfjs');
    expect(await evaluate('cpu', `${OPEN}${given}${code} console.log(JSON.stringify(verdict));`)).toBe(
      'no-growth',
    );
  });

  test('for ONNX Runtime', async () => {
    const given = `const feeds = { features: new ort.Tensor('float32', new Float32Array(1024), [1, 1024]) };`;
    const code = recipe('inside-node.md', 'ONNX Runtime')
      .replace("'model.onnx'", modelPath('classifier'))
      .replace("'cuda'", "'cpu'");
    const phases = await evaluate('cpu', OPEN + given + code + SHOW_PHASES);
    expect(phases).toContainEqual(
      expect.objectContaining({
        name: 'warm-up',
        peakLiveBytes: statSync(join(MODELS_FOLDER, MODELS.classifier)).size,
      }),
    );
  });

  test('for node-llama-cpp', async () => {
    const code = recipe('inside-node.md', 'node-llama-cpp')
      .replace("'model.gguf'", modelPath('llama'))
      .replace("gpu: 'cuda'", "gpu: 'cuda', build: 'never'")
      .replace(/maxTokens: \d+/, 'maxTokens: 2');
    const [weights, context, generate] = await evaluate('cuda', OPEN + code + SHOW_PHASES);
    expect(weights.retainedLiveBytes).toBeGreaterThan(0);
    expect(context.retainedLiveBytes).toBeGreaterThan(weights.retainedLiveBytes);
    expect(generate).toMatchObject({ name: 'generate', retainedLiveBytes: 0 });
  });
});
