// Trains on batches as they arrive. The optimiser tidies up after itself, but nothing does after the batch.
import * as tf from '@tensorflow/tfjs';
import { arrivals } from '../traffic.js';

const BATCH_SIZE = 16;
const SHAPE = [BATCH_SIZE, 64, 64, 3];
const model = tf.sequential({
  layers: [
    tf.layers.maxPooling2d({ inputShape: SHAPE.slice(1), poolSize: 1, strides: 8 }),
    tf.layers.flatten(),
    tf.layers.dense({ units: 10 }),
  ],
});
const optimizer = tf.train.adam();

for await (const step of arrivals(8)) {
  const pixels = new Float32Array(tf.util.sizeFromShape(SHAPE)).fill((step % 10) / 10);
  const images = tf.tensor(pixels, SHAPE); // LEAK
  const labels = tf.oneHot(new Array(BATCH_SIZE).fill(step % 10), 10);
  const loss = optimizer.minimize(() => tf.losses.softmaxCrossEntropy(labels, model.apply(images)), true);
  if (step % 40 === 0) console.log(`step ${step}: loss ${loss.arraySync()}`);
}
