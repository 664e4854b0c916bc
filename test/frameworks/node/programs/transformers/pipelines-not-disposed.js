// Indexes documents for search. Each loads a pipeline of its own, and keeps it in order to embed later edits.
import { env, pipeline } from '@huggingface/transformers';
import { arrivals } from '../traffic.js';

env.allowRemoteModels = false;
process.env.ORT_DISABLE_TELEMETRY = '1'; // It would otherwise report each session to its makers.
const modelPath = process.argv[2];
const options = { dtype: 'fp32', session_options: { intraOpNumThreads: 1 } };
const documents = [];

for await (const id of arrivals(3)) {
  const extractor = await pipeline('feature-extraction', modelPath, options); // LEAK
  const embed = async (text) => (await extractor(text, { pooling: 'mean', normalize: true })).tolist()[0];
  documents.push({ id, embedding: await embed(`The text of document ${id}`), embed });
}
console.log(`Indexed ${documents.length} documents.`);
