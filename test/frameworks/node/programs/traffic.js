// The world outside a job: work that arrives at a steady rate, for a fixed time.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

const SECONDS = 20;

/**
 * Counts up at a rate. Each arrival has its own time, so a job that falls behind catches up.
 * @param {number} perSecond
 * @returns {AsyncGenerator<number>}
 */
export async function* arrivals(perSecond) {
  const beganMs = performance.now();
  for (let count = 0; count < SECONDS * perSecond; count++) {
    await sleep(Math.max(0, beganMs + (1000 * count) / perSecond - performance.now()));
    yield count;
  }
}

/**
 * Listens on the loopback address, posts to all routes at once from one client each, and closes the server.
 * @param {import('node:http').Server} server
 * @param {Record<string, number>} perSecond by route
 * @param {(count: number) => string | Uint8Array} makeBody
 * @returns {Promise<void>}
 */
export async function serveTraffic(server, perSecond, makeBody) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  const clients = Object.entries(perSecond).map(async ([route, rate]) => {
    for await (const count of arrivals(rate)) {
      const response = await fetch(`http://127.0.0.1:${port}${route}`, {
        method: 'POST',
        body: makeBody(count),
      });
      if (!response.ok) throw new Error(`${route} answered ${response.status}`);
      await response.json();
    }
  });
  await Promise.all(clients);
  await once(server.close(), 'close');
}
