// A job that knows nothing of gpuscope, and prints what its own work cost.
//   node tfjs-job.js healthy | leaking | pauses | holder
import '@tensorflow/tfjs-backend-cpu';
import tf from '@tensorflow/tfjs-core';
import layers from '@tensorflow/tfjs-layers';

const CALLS = 5000;
const CALLS_PER_TURN = 25;
/** Long enough for V8 to optimise, and for stacks to turn on in a job that leaks. */
const WARM_UP_CALLS = 3000;
const WARM_UP_MS = 2000;

const [, , mode] = process.argv;
tf.enableProdMode();

function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

const table = new Int32Array(2 ** 14);

/** Fixed work that allocates nothing. A shared machine's speed drifts by more than the agent costs, and this drifts with it. */
function reference() {
  for (let at = 0; at < 500_000; at++) table[at & 16383] = (table[(at * 7919) & 16383] ?? 0) + at;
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
  const untilMs = performance.now() + WARM_UP_MS;
  for (let count = 0; count < WARM_UP_CALLS || performance.now() < untilMs; count++) step();
  let [callsMs, referenceMs] = [0, 0];
  for (let turn = 0; turn < CALLS / CALLS_PER_TURN; turn++) {
    const startMs = cpuMs();
    for (let count = 0; count < CALLS_PER_TURN; count++) step();
    const middleMs = cpuMs();
    reference();
    callsMs += middleMs - startMs;
    referenceMs += cpuMs() - middleMs;
  }
  return { callUs: (1000 * callsMs) / CALLS, relativeCost: callsMs / referenceMs };
}

/** Reaches its size at once, and goes on growing slowly while the agent lists its sites. */
function pauses(/** @type {number} */ liveTensors) {
  const kept = [];
  let longestMs = 0;
  let [lastWallMs, lastCpuMs] = [performance.now(), cpuMs()];
  const sleeper = new Int32Array(new SharedArrayBuffer(4));
  for (let count = 0; count < liveTensors + 500; count++) {
    kept.push(tf.zeros([4]));
    if (count > liveTensors) Atomics.wait(sleeper, 0, 0, 10);
    const [wallMs, nowCpuMs] = [performance.now(), cpuMs()];
    // Neither a busy machine nor V8's other threads are the agent's pause.
    longestMs = Math.max(longestMs, Math.min(wallMs - lastWallMs, nowCpuMs - lastCpuMs));
    [lastWallMs, lastCpuMs] = [wallMs, nowCpuMs];
  }
  return { longestMs };
}

console.log(JSON.stringify(mode === 'pauses' ? pauses(50_000) : mode === 'holder' ? pauses(0) : network()));
