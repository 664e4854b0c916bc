// A chat bot. Each visitor gets a context, which is kept in case they come back.
import { getLlama, LlamaChatSession } from 'node-llama-cpp';
import { arrivals } from '../traffic.js';

const llama = await getLlama({ gpu: 'cuda', build: 'never' });
const model = await llama.loadModel({ modelPath: process.argv[2], gpuLayers: 'max' });
const conversations = new Map();

for await (const visitor of arrivals(2)) {
  const context = await model.createContext({ contextSize: 4096, threads: 1 }); // LEAK
  const session = new LlamaChatSession({ contextSequence: context.getSequence(), systemPrompt: 'Be brief.' });
  conversations.set(visitor, session);
  await session.prompt('Hello', { maxTokens: 4 });
}
console.log(`Talked to ${conversations.size} visitors.`);
