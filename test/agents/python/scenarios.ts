import { join } from 'node:path';
import { GIB } from '../../../lib/model/units.js';
import { simulateMachine } from '../../frameworks/simulated-machine.js';
import { type Ending, type Message, PROGRAMS, runBare, runWithAgent } from './with-agent.js';

interface Result {
  pid: number;
  exitCode: number;
  facts: Record<string, number>;
}

/** Runs programs/scenarios.py on two simulated cards, and gives a way to look at each scenario. */
export async function runScenarios(python: string, modules: string[], { agent = true, env = {} } = {}) {
  const machine = simulateMachine({ backend: 'cuda', hardware: { cards: 2, memoryBytes: 80 * GIB } });
  const args = ['-B', join(PROGRAMS, 'scenarios.py'), ...modules];
  const settings = { ...machine.env, STANDIN_KERNEL_US: '0', OMP_NUM_THREADS: '1', ...env };
  let ending: Ending;
  let all: Message[] = [];
  try {
    if (agent) ({ ending, messages: all } = await runWithAgent(python, args, settings));
    else ending = await runBare(python, args, settings);
  } finally {
    await machine.close();
  }
  if (ending.exitCode !== 0) throw new Error(`The scenarios failed:\n${ending.stderr}`);
  const results = JSON.parse(ending.stdout) as Record<string, Result | undefined>;

  function scenario(name: string) {
    const result = results[name];
    if (result?.exitCode !== 0 || JSON.stringify(result.facts).startsWith('{"error"'))
      throw new Error(`${name} failed: ${JSON.stringify(result)}\n${ending.stderr}`);
    const messages = all.filter(({ pid }) => pid === result.pid);
    const usages = messages.flatMap(({ usage }) => usage ?? []);
    return {
      facts: result.facts,
      messages,
      usages,
      last: usages.at(-1),
      boundaries: usages.filter(({ atBoundary }) => atBoundary),
      lists: messages.flatMap(({ sites }) => sites ?? []),
      problems: messages.flatMap(({ agent }) => agent?.problem ?? []),
    };
  }
  return { scenario, messages: all, stderr: ending.stderr };
}

export type Scenarios = Awaited<ReturnType<typeof runScenarios>>;
