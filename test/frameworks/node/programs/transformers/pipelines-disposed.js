// Indexes documents for search. Each loads a pipeline of its own, and only its embedding is kept.
import { env, pipeline } from '@huggingface/transformers';
import { arrivals } from '../traffic.js';

env.allowRemoteModels = false;
process.env.ORT_DISABLE_TELEMETRY = '1'; // It would otherwise report each session to its makers.
const modelPath = process.argv[2];
const options = { dtype: 'fp32', session_options: { intraOpNumThreads: 1 } };
const documents = [];

for await (const id of arrivals(3)) {
  const extractor = await pipeline('feature-extraction', modelPath, options);
  const output = await extractor(`The text of document ${id}`, { pooling: 'mean', normalize: true });
  documents.push({ id, embedding: output.tolist()[0] });
  await extractor.dispose();
}
console.log(`Indexed ${documents.length} documents.`);
