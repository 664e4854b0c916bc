// An image service, each of whose routes works inside tf.tidy.
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import * as tf from '@tensorflow/tfjs';
import { serveTraffic } from '../traffic.js';

const SHAPE = [1, 256, 256, 3];
const encoder = tf.sequential({
  layers: [
    tf.layers.maxPooling2d({ inputShape: SHAPE.slice(1), poolSize: 2, strides: 16 }),
    tf.layers.flatten(),
    tf.layers.dense({ units: 32, activation: 'relu' }),
  ],
});
const head = tf.sequential({
  layers: [tf.layers.dense({ inputShape: [32], units: 10, activation: 'softmax' })],
});

/** @type {Record<string, (pixels: Uint8Array) => tf.Tensor>} */
const routes = {
  '/classify': (pixels) => tf.tidy(() => head.predict(encoder.predict(tf.tensor(pixels, SHAPE, 'float32')))),
  '/brightness': (pixels) => tf.tidy(() => tf.tensor(pixels, SHAPE, 'float32').max()),
  '/embed': (pixels) => tf.tidy(() => encoder.predict(tf.tensor(pixels, SHAPE, 'float32'))),
};

const server = createServer(async (request, response) => {
  const output = routes[request.url](await buffer(request));
  response.end(JSON.stringify(await output.array()));
  output.dispose();
});

const upload = (count) => new Uint8Array(tf.util.sizeFromShape(SHAPE)).fill(count);
await serveTraffic(server, { '/classify': 4, '/brightness': 2, '/embed': 8 }, upload);
