import { resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { MACHINES } from './rehearsal/stage.js';
import { STEPS } from './steps/index.js';
import { jobsNamed } from './steps/jobs.js';

/**
 * @typedef {object} Options
 * @property {string} out
 * @property {string} [python]
 * @property {string} [device]
 * @property {string[]} [steps]
 * @property {string[]} [jobs]
 * @property {number} limit
 * @property {true} [quick]
 * @property {string} [rehearse]
 * @property {true} [wrong]
 */

const STEP_NAMES = STEPS.map(({ name }) => name);
/** Eight minutes, less the time to start, and to end a step that hangs. */
const LIMIT_SECONDS = 465;
export const BAD_USAGE = 2;

/** @param {string} list */
function stepNames(list) {
  const names = list.split(',');
  if (names.every((name) => STEP_NAMES.includes(name))) return names;
  throw new InvalidArgumentError(`The steps are ${STEP_NAMES.join(', ')}.`);
}

/** @param {string} list */
function jobNames(list) {
  const names = list.split(',');
  const unknown = names.find((name) => jobsNamed(name).length === 0);
  if (unknown === undefined) return names;
  throw new InvalidArgumentError(
    `'${unknown}' is no framework, such as pytorch, and no job, such as pytorch/small-leak.`,
  );
}

/** @param {string} text */
function seconds(text) {
  if (Number(text) >= 1) return Number(text);
  throw new InvalidArgumentError('Give a number of seconds, from 1.');
}

/** @returns {Options} */
export function readOptions() {
  const { OUT: out = '' } = process.env;
  const command = new Command('gpu-check')
    .description('Runs PyTorch and other real jobs on a card, and compares gpuscope with the truth.')
    .option('--out <folder>', 'where the results go; OUT sets the default', out || 'gpu-check-results')
    .option('--python <program>', "a Python that has PyTorch (default: python3; in a rehearsal, the suite's)")
    .option('--device <card>', 'an index or UUID (default: the visible card with the most room)')
    .option('--steps <list>', `only some of: ${STEP_NAMES.join(', ')}`, stepNames)
    .option('--jobs <list>', "only these of the suite's jobs, by name or by framework", jobNames)
    .option('--limit <seconds>', 'the time for the whole check', seconds, LIMIT_SECONDS)
    .option('--quick', 'fewer and shorter measurements')
    .addOption(
      new Option('--rehearse [machine]', 'use the simulator and stand-ins')
        .choices(Object.keys(MACHINES))
        .preset('server'),
    )
    .option('--wrong', 'in a rehearsal, have nvidia-smi overstate used memory')
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : BAD_USAGE));
  /** @type {Options} */
  const options = command.parse().opts();
  if (options.wrong && !options.rehearse) command.error('error: --wrong needs --rehearse');
  return { ...options, out: resolve(options.out) };
}
