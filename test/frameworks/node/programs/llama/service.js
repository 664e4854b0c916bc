// A text service. /embed shares one context, and /complete disposes of each that it makes.
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { getLlama, LlamaCompletion } from 'node-llama-cpp';
import { serveTraffic } from '../traffic.js';

const llama = await getLlama({ gpu: 'cuda', build: 'never' });
const model = await llama.loadModel({ modelPath: process.argv[2], gpuLayers: 'max' });
const embedder = await model.createEmbeddingContext({ contextSize: 4096, batchSize: 512, threads: 1 });

/** @type {Record<string, (input: string) => unknown>} */
const routes = {
  '/tokenize': (input) => model.tokenize(input),
  '/complete': async (input) => {
    const context = await model.createContext({ contextSize: 2048, threads: 1 });
    try {
      const completion = new LlamaCompletion({ contextSequence: context.getSequence() });
      return await completion.generateCompletion(input, { maxTokens: 4 });
    } finally {
      await context.dispose();
    }
  },
  '/embed': async (input) => (await embedder.getEmbeddingFor(input)).vector,
};

const server = createServer(async (request, response) => {
  response.end(JSON.stringify(await routes[request.url](await text(request))));
});

await serveTraffic(server, { '/tokenize': 5, '/complete': 1, '/embed': 2 }, (count) => `Request ${count}`);
await embedder.dispose();
