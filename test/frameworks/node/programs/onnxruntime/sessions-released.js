// Makes a session for each request, and releases it. That is slow, but nothing is kept.
import { InferenceSession, Tensor } from 'onnxruntime-node';
import { arrivals } from '../traffic.js';

process.env.ORT_DISABLE_TELEMETRY = '1'; // It would otherwise report each session to its makers.
const modelPath = process.argv[2];

for await (const request of arrivals(3)) {
  const session = await InferenceSession.create(modelPath, { intraOpNumThreads: 1 });
  try {
    const features = new Tensor('float32', new Float32Array(1024).fill(request), [1, 1024]);
    const { logits } = await session.run({ features });
    console.log(`request ${request}: class ${logits.data.indexOf(Math.max(...logits.data))}`);
  } finally {
    await session.release();
  }
}
