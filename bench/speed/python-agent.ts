// What the Python agent costs a job: real PyTorch on the stand-in for CUDA, whose kernels here take no time.
import { spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pythonPathWithAgent } from '../../lib/profiler/run/python-agent.js';
import { installPyTorch, PYTHON } from '../../test/frameworks/pytorch/install.js';
import { simulateMachine } from '../../test/frameworks/simulated-machine.js';
import { clientPath, digits, median, type Row, times } from './harness.js';

interface Step {
  cpuMs: number;
  hadStacks: boolean;
}

interface Contender {
  flags: string[];
  env?: Record<string, string>;
}

const ROUNDS = 3;

/** Starts them, lets all run at once when all are ready, and gives each one's steps. */
async function race(contenders: Contender[]): Promise<Step[][]> {
  const machine = simulateMachine({ backend: 'cuda', hardware: { memoryBytes: 24 * 2 ** 30 } });
  const common = { ...process.env, ...machine.env, STANDIN_KERNEL_US: '0', PYTHONHASHSEED: '0' };
  const jobs = contenders.map(({ flags, env }) => {
    const child = spawn(PYTHON, [clientPath('pytorch_job.py'), ...flags], {
      env: { ...common, ...env },
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    return { child, lines: createInterface(child.stdout)[Symbol.asyncIterator]() };
  });
  try {
    await Promise.all(jobs.map(({ lines }) => lines.next()));
    for (const { child } of jobs) child.stdin.end('\n');
    return await Promise.all(
      jobs.map(async ({ lines }) => JSON.parse(String((await lines.next()).value)) as Step[]),
    );
  } finally {
    await machine.close();
  }
}

const totalMs = (steps: Step[]) => steps.reduce((sum, { cpuMs }) => sum + cpuMs, 0);

/** The median ratio of a contender's CPU time to a bare job's, over the steps that `counts` picks from the first. */
async function compare(
  contender: Contender,
  bareFlags: string[],
  counts: (step: Step) => boolean = () => true,
) {
  const ratios: number[] = [];
  let stepMs = 0;
  for (let round = 0; round < ROUNDS; round++) {
    const [steps = [], bareSteps = []] = await race([contender, { flags: bareFlags }]);
    const counted = steps.map(counts);
    const [ours = [], bare = []] = [steps, bareSteps].map((all) => all.filter((_, index) => counted[index]));
    ratios.push(totalMs(ours) / totalMs(bare));
    stepMs = totalMs(bare) / bare.length;
  }
  const range = `${Math.min(...ratios).toFixed(3)} to ${Math.max(...ratios).toFixed(3)}`;
  const ratio = median(ratios);
  return { ratio, result: `${ratio.toFixed(3)}× the bare job's ${digits(stepMs)} ms a step (${range})` };
}

export async function* pythonAgent(scratchFolder: string): AsyncGenerator<Row> {
  installPyTorch();
  const events = join(scratchFolder, 'agent-events');
  const agent = { PYTHONPATH: pythonPathWithAgent(undefined), GPUSCOPE_AGENT_EVENTS: events };
  const allocations = { ...agent, GPUSCOPE_ALLOCATIONS: '1' };
  const training = ['--steps=80'];
  const inference = ['--steps=4000', '--layers=1', '--infer'];
  const leaking = [...training, '--leak'];

  /** An agent that failed would cost nothing. */
  async function checked<Result>(expected: string, work: () => Promise<Result>): Promise<Result> {
    writeFileSync(events, '');
    const result = await work();
    const sent = readFileSync(events, 'utf8');
    if (!sent.includes(expected) || sent.includes('"problem"')) throw new Error(`The agent sent:\n${sent}`);
    return result;
  }

  yield {
    work: 'PyTorch, two bare jobs: CPU',
    result: (await compare({ flags: training }, training)).result,
  };
  for (const [name, flags] of Object.entries({ training, 'inference by one small layer': inference })) {
    const { ratio, result } = await checked('"atBoundary":true', () => compare({ flags, env: agent }, flags));
    yield { work: `… with the default agent, ${name}`, result, target: 'at most 1.01×', met: ratio <= 1.01 };
  }
  const { ratio, result } = await checked('"heldBy":"kept', () =>
    compare({ flags: leaking, env: agent }, leaking, (step) => step.hadStacks),
  );
  yield { work: '… while it has turned stacks on', result, target: 'at most 1.15×', met: ratio <= 1.15 };
  const always = await checked('"moment":"peak"', () =>
    compare({ flags: training, env: allocations }, training),
  );
  yield { work: '… with `--allocations`', result: always.result };
  const theirs = await compare({ flags: [...training, '--history'] }, training);
  yield { work: "… with PyTorch's own `_record_memory_history()`, and no snapshot", result: theirs.result };

  const crowded = ['--steps=1500', '--layers=1', '--leak', '--live-tensors=50000'];
  for (const [name, env] of Object.entries({ 'the default agent': agent, '`--allocations`': allocations })) {
    const [steps = []] = await checked('"heldBy":"kept', () => race([{ flags: crowded, env }]));
    const stepsMs = steps.map(({ cpuMs }) => cpuMs);
    const pauseMs = Math.max(...stepsMs) - median(stepsMs);
    yield {
      work: `PyTorch with 50,000 live tensors and a leak: the longest pause under ${name}`,
      result: `${digits(pauseMs)} ms of CPU; ${times(totalMs(steps) / (median(stepsMs) * steps.length))} the median step in all`,
      target: '250 ms',
      met: pauseMs <= 250,
    };
  }
}
