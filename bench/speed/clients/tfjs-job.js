// A job that knows nothing of gpuscope, and prints what its own work cost.
//   node tfjs-job.js healthy | leaking | pauses
import '@tensorflow/tfjs-backend-cpu';
import tf from '@tensorflow/tfjs-core';
import layers from '@tensorflow/tfjs-layers';

const CALLS = 20_000;
/** Long enough for V8 to optimise, and for stacks to turn on in a job that leaks. */
const WARM_UP_MS = 2500;
const LIVE_TENSORS = 50_000;

const [, , mode] = process.argv;
tf.enableProdMode();

function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

function network() {
  const model = layers.sequential({
    layers: [
      layers.layers.dense({ inputShape: [32], units: 64, activation: 'relu' }),
      layers.layers.dense({ units: 64, activation: 'relu' }),
      layers.layers.dense({ units: 10, activation: 'softmax' }),
    ],
  });
  const call = () => {
    const output = model.predict(tf.ones([4, 32]));
    return /** @type {tf.Tensor} */ (output);
  };
  const step = mode === 'leaking' ? () => tf.tidy(call) : () => tf.tidy(call).dispose();
  for (const untilMs = performance.now() + WARM_UP_MS; performance.now() < untilMs;) step();
  const startMs = cpuMs();
  for (let count = 0; count < CALLS; count++) step();
  return { callUs: (1000 * (cpuMs() - startMs)) / CALLS };
}

/** Reaches its size at once, and goes on growing slowly while the agent lists its sites and looks for their holder. */
function pauses() {
  const kept = [];
  let longestMs = 0;
  let [lastWallMs, lastCpuMs] = [performance.now(), cpuMs()];
  const sleeper = new Int32Array(new SharedArrayBuffer(4));
  for (let count = 0; count < LIVE_TENSORS + 500; count++) {
    kept.push(tf.zeros([4]));
    if (count > LIVE_TENSORS) Atomics.wait(sleeper, 0, 0, 10);
    const [wallMs, nowCpuMs] = [performance.now(), cpuMs()];
    // Neither a busy machine nor V8's other threads are the agent's pause.
    longestMs = Math.max(longestMs, Math.min(wallMs - lastWallMs, nowCpuMs - lastCpuMs));
    [lastWallMs, lastCpuMs] = [wallMs, nowCpuMs];
  }
  return { longestMs };
}

console.log(JSON.stringify(mode === 'pauses' ? pauses() : network()));
