// A chat bot. Each visitor gets a context, and only the last four are kept in case they come back.
import { getLlama, LlamaChatSession } from 'node-llama-cpp';
import { arrivals } from '../traffic.js';

const KEPT_CONVERSATIONS = 4;
const llama = await getLlama({ gpu: 'cuda', build: 'never' });
const model = await llama.loadModel({ modelPath: process.argv[2], gpuLayers: 'max' });
const conversations = new Map();

for await (const visitor of arrivals(2)) {
  const context = await model.createContext({ contextSize: 4096, threads: 1 });
  const session = new LlamaChatSession({ contextSequence: context.getSequence(), systemPrompt: 'Be brief.' });
  conversations.set(visitor, session);
  await session.prompt('Hello', { maxTokens: 4 });

  await conversations.get(visitor - KEPT_CONVERSATIONS)?.context.dispose();
  conversations.delete(visitor - KEPT_CONVERSATIONS);
}
console.log(`${conversations.size} conversations are still open.`);
