// An HTTP inference service that queues requests by GPU memory, and a burst that would not fit on its card at once.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { openGpu } from './support/gpu.js';

const REQUEST_BYTES = 4 * 2 ** 30;
const BURST = 12;

const { monitor, allocate, close } = await openGpu({});
let [running, mostRunning] = [0, 0];

/** Your model goes here. Like a real one, it takes its memory a moment after it starts. */
async function infer() {
  mostRunning = Math.max(mostRunning, ++running);
  await sleep(30);
  const activations = allocate(REQUEST_BYTES);
  await sleep(200);
  activations.free();
  running--;
}

/** @param {import('node:http').ServerResponse} response */
async function serve(response) {
  // A client that hangs up leaves the queue.
  const gone = new AbortController();
  response.once('close', () => gone.abort());
  const lease = await monitor.reserve({ bytes: REQUEST_BYTES, signal: gone.signal });
  try {
    await infer();
    response.end('done');
  } finally {
    lease.release();
  }
}

const server = createServer((_request, response) => {
  serve(response).catch((/** @type {unknown} */ error) => response.writeHead(503).end(String(error)));
});
await once(server.listen(0, '127.0.0.1'), 'listening');
try {
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  const ask = async () => (await fetch(`http://127.0.0.1:${port}/infer`)).text();
  const answers = await Promise.all(Array.from({ length: BURST }, ask));
  const failures = answers.filter((answer) => answer !== 'done');
  console.log(
    `${BURST} requests of 4 GiB: ${failures.length} failed, and at most ${mostRunning} ran at once.`,
  );
  for (const failure of failures) console.error(failure);
} finally {
  server.close();
  await close();
}
