// Runs a job, and prints what its framework's own counters said meanwhile. It uses no gpuscope.
//   node --expose-gc witness.js FRAMEWORK JOB [ARGS...]
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';

const [framework] = process.argv.splice(2, 1);
process.argv.splice(1, 1);
const job = pathToFileURL(process.argv[1]).href;

/** What the framework has made and not yet freed, with the job's line that asked for it. It keeps nothing alive. */
const live = new Map();
const collected = new FinalizationRegistry((key) => live.delete(key));
/** Readings start with the first thing made, so that a slow start-up is not taken for growth. */
let hasBegun = false;
Error.stackTraceLimit = 50;

function lineInJob() {
  hasBegun = true;
  return Number(new Error().stack.split(`${job}:`)[1]?.split(':')[0]);
}

/** Notes what an asynchronous factory makes, until its method `free` is called. */
function watchFactory(owner, name, free, bytesOf) {
  const create = owner[name];
  owner[name] = async function (...args) {
    const asked = lineInJob();
    const made = await create.apply(this, args);
    // The job's frame is on the stack before the call if it is the caller, and after it if it awaits the caller.
    const key = Symbol();
    collected.register(made, key);
    live.set(key, { line: asked || lineInJob(), bytes: bytesOf(made) });
    const release = made[free];
    made[free] = function () {
      live.delete(key);
      return release.call(this);
    };
    return made;
  };
}

/** ONNX Runtime counts nothing, and on the CPU a session's weights are in the process's own memory. */
function watchOnnxRuntime({ InferenceSession }) {
  watchFactory(InferenceSession, 'create', 'release', () => 1);
  return () => process.memoryUsage.rss();
}

/** Each hooks its framework, and gives a function that reads the bytes in use. */
const FRAMEWORKS = {
  async tfjs() {
    const tf = await import('@tensorflow/tfjs');
    const engine = tf.engine();
    const { trackTensor, disposeTensor } = engine;
    engine.trackTensor = function (tensor, backend) {
      live.set(tensor.id, { line: lineInJob(), bytes: 4 * tensor.size });
      return trackTensor.call(this, tensor, backend);
    };
    engine.disposeTensor = function (tensor) {
      live.delete(tensor.id);
      return disposeTensor.call(this, tensor);
    };
    return () => tf.memory().numBytes;
  },
  onnxruntime: async () => watchOnnxRuntime(await import('onnxruntime-node')),
  transformers: async () =>
    watchOnnxRuntime(createRequire(import.meta.resolve('@huggingface/transformers'))('onnxruntime-node')),
  async llama() {
    const { LlamaContext } = await import('node-llama-cpp');
    let llama;
    watchFactory(LlamaContext, '_create', 'dispose', (context) => {
      llama = context.model.llama;
      return context.memoryUsage.vram;
    });
    return async () => (await llama?.getLlamaMemoryUsage())?.gpuVram ?? 0;
  },
};

const readBytes = await FRAMEWORKS[framework]();
const readings = [];
const timer = setInterval(async () => {
  if (!hasBegun) return;
  globalThis.gc();
  const bytesByLine = new Map();
  for (const { line, bytes } of live.values()) bytesByLine.set(line, (bytesByLine.get(line) ?? 0) + bytes);
  const [[largestLine] = []] = [...bytesByLine].sort((a, b) => b[1] - a[1]);
  readings.push({ bytes: await readBytes(), largestLine });
}, 500);
await import(job);
clearInterval(timer);
console.log(`witness: ${JSON.stringify(readings)}`);
