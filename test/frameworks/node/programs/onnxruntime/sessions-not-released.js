// Caches a session for each set of options. The key is a new object every time, so the cache never hits.
import { InferenceSession, Tensor } from 'onnxruntime-node';
import { arrivals } from '../traffic.js';

process.env.ORT_DISABLE_TELEMETRY = '1'; // It would otherwise report each session to its makers.
const modelPath = process.argv[2];
const sessions = new Map();

/** @param {InferenceSession.SessionOptions} options */
async function sessionFor(options) {
  if (!sessions.has(options)) {
    sessions.set(options, await InferenceSession.create(modelPath, options)); // LEAK
  }
  return sessions.get(options);
}

for await (const request of arrivals(3)) {
  const session = await sessionFor({ intraOpNumThreads: 1 });
  const features = new Tensor('float32', new Float32Array(1024).fill(request), [1, 1024]);
  const { logits } = await session.run({ features });
  console.log(`request ${request}: class ${logits.data.indexOf(Math.max(...logits.data))}`);
}
