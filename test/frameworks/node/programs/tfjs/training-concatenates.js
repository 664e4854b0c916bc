// Trains with each step inside tf.tidy, and keeps every batch in one tensor, to plot later.
import * as tf from '@tensorflow/tfjs';
import { arrivals } from '../traffic.js';

const SHAPE = [16, 64, 64, 3];
const model = tf.sequential({
  layers: [
    tf.layers.maxPooling2d({ inputShape: SHAPE.slice(1), poolSize: 1, strides: 8 }),
    tf.layers.flatten(),
    tf.layers.dense({ units: 10 }),
  ],
});
const optimizer = tf.train.adam();
let samples = tf.zeros([1, ...SHAPE.slice(1)]);

for await (const step of arrivals(4)) {
  const earlier = samples;
  samples = tf.tidy(() => {
    const images = tf.fill(SHAPE, (step % 10) / 10);
    const labels = tf.oneHot(new Array(SHAPE[0]).fill(step % 10), 10);
    optimizer.minimize(() => tf.losses.softmaxCrossEntropy(labels, model.apply(images)));
    return tf.concat([earlier, images]); // LEAK
  });
  earlier.dispose();
}
