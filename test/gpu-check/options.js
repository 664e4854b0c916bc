import { resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { MACHINES, STAND_INS } from './rehearsal/stage.js';
import { STEPS } from './steps/index.js';

/**
 * @typedef {object} Options
 * @property {string} out
 * @property {string} python
 * @property {string} [device]
 * @property {string[]} [steps]
 * @property {number} limit
 * @property {true} [quick]
 * @property {string} [rehearse]
 * @property {string} [wrong]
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

/** @param {string} text */
function seconds(text) {
  if (Number(text) >= 1) return Number(text);
  throw new InvalidArgumentError('Give a number of seconds, from 1.');
}

/** @returns {Options} */
export function readOptions() {
  const { OUT: out = '' } = process.env;
  const command = new Command('gpu-check')
    .description('Drives PyTorch workloads on a card, and compares gpuscope with the truth.')
    .option('--out <folder>', 'where the results go; OUT sets the default', out || 'gpu-check-results')
    .option(
      '--python <program>',
      'a Python that has PyTorch',
      process.platform === 'win32' ? 'python' : 'python3',
    )
    .option('--device <card>', 'an index or UUID (default: the visible card with the most room)')
    .option('--steps <list>', `only some of: ${STEP_NAMES.join(', ')}`, stepNames)
    .option('--limit <seconds>', 'the time for the whole check', seconds, LIMIT_SECONDS)
    .option('--quick', 'fewer and shorter measurements')
    .addOption(
      new Option('--rehearse [machine]', 'use the simulator and stand-ins')
        .choices(Object.keys(MACHINES))
        .preset('server'),
    )
    .addOption(new Option('--wrong <stand-in>', 'in a rehearsal, plant a wrong value').choices(STAND_INS))
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : BAD_USAGE));
  /** @type {Options} */
  const options = command.parse().opts();
  if (options.wrong && !options.rehearse) command.error('error: --wrong needs --rehearse');
  return { ...options, out: resolve(options.out) };
}
