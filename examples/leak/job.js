// An ordinary TensorFlow.js job with a leak, which knows nothing of gpuscope. It runs on the CPU. Find the line with:
//   npx gpuscope run -- node examples/leak/job.js
import { setTimeout as sleep } from 'node:timers/promises';
import '@tensorflow/tfjs-backend-cpu';
import tf from '@tensorflow/tfjs-core';

tf.enableProdMode();
const weights = tf.randomNormal([4096, 8]);
/** @type {tf.Tensor[]} */
const history = [];

function evaluate() {
  const batch = tf.ones([64, 4096]);
  history.push(batch);
  return tf.tidy(() => tf.mean(tf.matMul(batch, weights)).arraySync());
}

for (let step = 0; step < 150; step++) {
  evaluate();
  await sleep(100);
}
