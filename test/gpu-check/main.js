// The hardware check: see docs/hardware-check.md. This process never calls the driver; each step's own does.
import { installPyTorch, PYTHON } from '../frameworks/pytorch/install.js';
import { BAD_USAGE, readOptions } from './options.js';
import { messageOf } from './programs.js';
import { MACHINES, stageRehearsal } from './rehearsal/stage.js';
import { Results } from './results.js';
import { FIRST_STEP, STEPS } from './steps/index.js';
import { supervise } from './supervise.js';

/** @import { Machine, Step } from './rig.js' */

const EXIT_CODES = { passed: 0, failed: 1, 'no-card': 3, incomplete: 4 };
const USUAL_PYTHON = process.platform === 'win32' ? 'python' : 'python3';
/** Starting PyTorch takes much of this. */
const LEAST_STEP_MS = 20_000;
/** The workloads' truths hold for PyTorch's allocator as it comes. */
const PYTHON_ENV = {
  PYTORCH_ALLOC_CONF: undefined,
  PYTORCH_CUDA_ALLOC_CONF: undefined,
  PYTORCH_NO_CUDA_MEMORY_CACHING: undefined,
  PYTHONSAFEPATH: undefined,
};

/** @param {import('./options.js').Options} options */
async function checkHardware({ out, device, steps, jobs, limit, rehearse, wrong, ...flags }) {
  if (rehearse && !flags.python) installPyTorch();
  const python = flags.python ?? (rehearse ? PYTHON : USUAL_PYTHON);
  const endMs = Date.now() + 1000 * limit;
  const scenario = MACHINES[rehearse ?? ''];
  const facts = { simulated: scenario !== undefined, quick: flags.quick ?? false };
  const chosen = STEPS.filter(({ name }) => steps?.includes(name) ?? true);
  const stepsLeftOut = STEPS.filter((step) => !chosen.includes(step)).map(({ name }) => name);
  const results = new Results(out, { ...facts, stepsLeftOut });
  const rehearsal = scenario && stageRehearsal(scenario, python, wrong === true);
  const env = { ...process.env, ...PYTHON_ENV, ...rehearsal?.env };
  const smi = rehearsal?.smi ?? ['nvidia-smi'];

  const interruption = new AbortController();
  const { signal } = interruption;
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interruption.abort());

  /**
   * @param {Step} step
   * @param {Machine} [machine]
   */
  async function run({ name, limitSeconds }, machine) {
    const { data, add, end, ...places } = results.begin(name);
    // A rehearsal's steps run on the processor, and so take as long as a busy machine makes them.
    const deadlineMs = rehearse ? endMs : Math.min(endMs, Date.now() + 1000 * limitSeconds);
    const order = { ...facts, ...places, step: name, python, smi, device, jobs, machine, deadlineMs };
    const visible = machine && { CUDA_VISIBLE_DEVICES: machine.card.uuid ?? undefined };
    const check = { name: 'the step runs to its end' };
    if (signal.aborted || (machine && deadlineMs - Date.now() < LEAST_STEP_MS)) {
      const detail = signal.aborted ? 'the check was interrupted before it' : 'no time was left for it';
      add({ check: { ...check, outcome: 'not-shown', detail } });
    } else {
      const detail = await supervise(order, { env: { ...env, ...visible }, signal, onEntry: add });
      if (detail) add({ check: { ...check, outcome: 'failed', detail } });
    }
    end();
    return /** @type {{ machine?: Machine, noCard?: true }} */ (data);
  }

  const { machine, noCard } = await run(FIRST_STEP);
  if (machine) for (const step of chosen) await run(step, machine);
  await rehearsal?.close();
  return EXIT_CODES[results.finish(!noCard)];
}

// A reader that goes away, as `| head` does, must not end a run whose results are also in a file.
process.stdout.on('error', () => undefined);
const exitCode = await checkHardware(readOptions()).catch((/** @type {unknown} */ error) => {
  console.error(messageOf(error));
  return BAD_USAGE;
});
// A step that is stuck in the driver would keep this process alive.
process.stdout.write('', () => process.exit(exitCode));
