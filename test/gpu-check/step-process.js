// Runs one step. It has a process to itself, so that a crash or a hang in the driver costs only that step.
import { Judge } from './judge.js';
import { messageOf, parseJson } from './programs.js';
import { Rig } from './rig.js';
import { FIRST_STEP, STEPS } from './steps/index.js';

const order = /** @type {import('./rig.js').Order} */ (parseJson(process.argv[2] ?? ''));
const judge = new Judge((entry) => process.send?.(entry), order.simulated);
const rig = new Rig(order);

// If the check itself is killed, the workloads must not stay on the card. This process leads their group.
process.on('disconnect', () =>
  process.kill(process.platform === 'win32' ? process.pid : -process.pid, 'SIGKILL'),
);

try {
  await [FIRST_STEP, ...STEPS].find(({ name }) => name === order.step)?.run(rig, judge);
} catch (error) {
  judge.expect('the step runs to its end', false, messageOf(error));
}
await rig.close();
// An empty entry, to know when those before it have gone.
process.send?.({ data: {} }, () => process.exit(0));
