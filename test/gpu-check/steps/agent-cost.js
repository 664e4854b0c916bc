import { readFileSync, rmSync } from 'node:fs';
import { parseJson } from '../programs.js';
import { show } from '../units.js';
import { LEAD_SECONDS, meanRate, slowdownOf, timeRounds } from './rounds.js';

const FLAGS = { 'no agent': ['--no-agent'], 'the agent': [], 'stacks from the start': ['--allocations'] };
const NAMES = /** @type {const} */ (['no agent', 'the agent', 'stacks from the start']);
/** Three of these fit in the room that the check asks for. The agent counts steps by the optimiser. */
const MODEL = { width: 1024, batch_size: 256, optimizer: true };

/**
 * An agent attaches as Python starts, so each contender is a process of its own under `gpuscope run`.
 * @type {import('../rig.js').Step}
 */
export const agentCost = {
  name: 'agent-cost',
  limitSeconds: 75,
  async run(rig, judge) {
    if (rig.machine.exclusive) {
      judge.notShown("the agent's cost", 'the card takes only one process at a time');
      return;
    }
    const contenders = await Promise.all(
      NAMES.map(async (name, place) => {
        const reportFile = `${rig.order.recording}.${place}.json`;
        const workload = await rig.workload([...FLAGS[name], '--report', reportFile]);
        await workload.call('load_model', MODEL);
        return { name, reportFile, workload };
      }),
    );
    for (const { workload } of contenders) await workload.call('train', { seconds: 1 });
    const rounds = await timeRounds(
      rig,
      judge,
      { names: NAMES, blocks: 2, runSeconds: 0.5 },
      async (name, seconds) => {
        const timed = contenders[NAMES.indexOf(name)]?.workload.call('train', {
          seconds,
          lead_seconds: LEAD_SECONDS,
        });
        return /** @type {{ stepsPerSecond: number }} */ (await timed);
      },
    );

    // An agent that never attached would cost nothing.
    const stepsSeen = await Promise.all(
      contenders.map(async ({ reportFile, workload }) => {
        await workload.close();
        const report = /** @type {import('gpuscope').Report} */ (parseJson(readFileSync(reportFile, 'utf8')));
        rmSync(reportFile);
        return report.job?.steps ?? 0;
      }),
    );
    const isAttached = stepsSeen.every((steps, place) => steps > 0 === place > 0);
    judge.expect('the agent counts steps, unless it is turned off', isAttached, stepsSeen.join(', '));
    if (rounds.length === 0 || !isAttached) return;
    judge.figure(
      'with no agent',
      `${show(meanRate(rounds, 'no agent'), 'steps/s')}, over ${rounds.length} rounds`,
    );
    for (const name of NAMES.slice(1)) {
      const addedUs = 1e6 / meanRate(rounds, name) - 1e6 / meanRate(rounds, 'no agent');
      judge.figure(
        `with ${name}`,
        `${slowdownOf(judge, rounds, 'no agent', name).text}: ${addedUs.toFixed(0)} µs a step`,
      );
    }
  },
};
