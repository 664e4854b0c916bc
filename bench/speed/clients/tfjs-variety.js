// Leaks a tensor under each of many tags and stacks, and prints how much the heap grew.
//   node --expose-gc tfjs-variety.js COUNT
import '@tensorflow/tfjs-backend-cpu';
import tf from '@tensorflow/tfjs-core';
import { open } from 'gpuscope';

const count = Number(process.argv[2]);
tf.enableProdMode();

/**
 * Takes one of two lines for each bit, so that each number has a stack of its own.
 * @param {number} bits
 * @returns {unknown}
 */
function descend(bits) {
  if (bits === 0) return tf.scalar(0);
  if (bits % 2 === 0) return descend(bits >> 1);
  return descend(bits >> 1);
}

function heapBytes() {
  globalThis.gc?.();
  return process.memoryUsage().heapUsed;
}

const monitor = await open();
monitor.track(tf, { allocations: true });
const startBytes = heapBytes();
for (let id = 0; id < count; id++) monitor.tag(`request ${id}`, () => descend(id));
console.log(JSON.stringify({ grownBytes: heapBytes() - startBytes }));
await monitor.close();
