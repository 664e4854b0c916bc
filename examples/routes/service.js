// A service with three routes, one of which leaks. It runs on the CPU, with or without a driver.
import '@tensorflow/tfjs-backend-cpu';
import tf from '@tensorflow/tfjs-core';
import { open, toText } from 'gpuscope';

tf.enableProdMode();
const monitor = await open({ optional: true });
monitor.track(tf, { allocations: true });

const weights = tf.ones([1024, 8]);
const score = (/** @type {tf.Tensor} */ input) => tf.matMul(input, weights);

const routes = {
  '/classify': () => tf.tidy(() => tf.softmax(score(tf.ones([64, 1024])))),
  '/embed': () => tf.tidy(() => score(tf.ones([64, 1024]))),
  '/rerank': () => {
    const candidates = tf.ones([64, 1024]); // Nothing disposes of this.
    return score(candidates);
  },
};

// Three clients at once stand in for traffic.
const { report } = await monitor.profile(() =>
  Promise.all(
    Object.entries(routes).map(async ([route, handle]) => {
      for (let request = 0; request < 100; request++) {
        await monitor.tag(route, async () => {
          const output = handle();
          await output.data();
          output.dispose();
        });
      }
    }),
  ),
);
console.log(toText(report));
await monitor.close();
