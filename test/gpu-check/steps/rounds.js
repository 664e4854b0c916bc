// Times three ways of training against each other.
import { mean, slowdownPercent } from '../statistics.js';

/** Not timed: the card comes back up to speed after the pause between two runs. */
export const LEAD_SECONDS = 0.15;
const WIND_UP_MS = 3000;

/**
 * A block has every order once, so that neither a drift nor the run before favours any contender.
 * @template Name
 * @param {readonly [Name, Name, Name]} names
 */
function blockOf([a, b, c]) {
  return [
    [a, b, c],
    [b, c, a],
    [c, a, b],
    [a, c, b],
    [c, b, a],
    [b, a, c],
  ];
}

/**
 * Runs as many whole blocks as are asked for and fit in the step's time. With none, the step is not shown.
 * @template {string} Name
 * @template Run
 * @param {import('../rig.js').Rig} rig
 * @param {import('../judge.js').Judge} judge
 * @param {{ names: readonly [Name, Name, Name], blocks: number, runSeconds: number }} plan
 * @param {(name: Name, seconds: number) => Promise<Run>} timeRun
 */
export async function timeRounds({ order: { quick, deadlineMs } }, judge, { names, ...plan }, timeRun) {
  const { blocks, runSeconds } = quick ? { blocks: 1, runSeconds: 0.2 } : plan;
  const orders = blockOf(names);
  /** @type {Record<Name, Run>[]} */
  const rounds = [];
  let blockMs = 1000 * orders.flat().length * (LEAD_SECONDS + runSeconds);
  for (let block = 0; block < blocks && Date.now() + blockMs + WIND_UP_MS < deadlineMs; block++) {
    const beganMs = Date.now();
    for (const order of orders) {
      const round = /** @type {Record<Name, Run>} */ ({});
      for (const name of order) round[name] = await timeRun(name, runSeconds);
      rounds.push(round);
      judge.keep({ rounds });
    }
    blockMs = Date.now() - beganMs;
  }
  if (rounds.length === 0) judge.notShown('throughput', 'no time was left for it');
  return rounds;
}

/**
 * @template {string} Name
 * @param {Record<Name, { stepsPerSecond: number }>[]} rounds
 * @param {Name} name
 */
export function meanRate(rounds, name) {
  return mean(rounds.map((round) => round[name].stepsPerSecond));
}

/**
 * How much slower one contender was than another, which is kept in the results too.
 * @template {string} Name
 * @param {import('../judge.js').Judge} judge
 * @param {Record<Name, { stepsPerSecond: number }>[]} rounds
 * @param {Name} bare
 * @param {Name} name
 */
export function slowdownOf(judge, rounds, bare, name) {
  const slowdown = slowdownPercent(
    rounds.map((round) => [round[bare].stepsPerSecond, round[name].stepsPerSecond]),
  );
  const { estimate, low, high } = slowdown;
  judge.keep({ [`slowdownPercent, ${name}`]: slowdown });
  return {
    ...slowdown,
    text: `${estimate.toFixed(2)}% slower (95% interval ${low.toFixed(2)} to ${high.toFixed(2)})`,
  };
}
