// What the Python agent costs a job: real PyTorch on the stand-in for CUDA, whose kernels here take no time.
import { spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { GIB } from '../../lib/model/units.js';
import { pythonPathWithAgent } from '../../lib/profiler/run/python-agent.js';
import { installPyTorch, PYTHON } from '../../test/frameworks/pytorch/install.js';
import { simulateMachine } from '../../test/frameworks/simulated-machine.js';
import { clientPath, digits, median, type Row } from './harness.js';

interface Step {
  cpuMs: number;
  hadStacks: boolean;
}

const ROUNDS = 3;
const TRAINING = '--steps=60';
const INFERENCE = '--steps=3000 --layers=1 --infer';
const CROWDED = '--steps=400 --layers=1 --leak --live-tensors=50000';

function startPython(env: Record<string, string>) {
  const child = spawn(PYTHON, [clientPath('pytorch_job.py')], {
    env: { ...process.env, STANDIN_KERNEL_US: '0', PYTHONHASHSEED: '0', ...env },
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return {
    async ask(line: string): Promise<string> {
      child.stdin.write(`${line}\n`);
      return String((await lines.next()).value);
    },
    end: () => child.stdin.end(),
  };
}

type Job = [python: ReturnType<typeof startPython>, flags: string];

/** Lets all run at once when all are ready, and gives each one's steps. */
async function race(...jobs: Job[]): Promise<Step[][]> {
  await Promise.all(jobs.map(([python, flags]) => python.ask(flags)));
  return Promise.all(jobs.map(async ([python]) => JSON.parse(await python.ask('')) as Step[]));
}

const totalMs = (steps: Step[]) => steps.reduce((sum, { cpuMs }) => sum + cpuMs, 0);

/** The median ratio of a job's CPU time to a bare one's, over the steps that `counts` picks from the first. */
async function compare(job: Job, bareJob: Job, counts: (step: Step) => boolean = () => true) {
  const ratios: number[] = [];
  let stepMs = 0;
  for (let round = 0; round < ROUNDS; round++) {
    const both = await race(job, bareJob);
    const counted = both[0]?.map(counts) ?? [];
    const [steps = [], bare = []] = both.map((all) => all.filter((_, index) => counted[index]));
    ratios.push(totalMs(steps) / totalMs(bare));
    stepMs = totalMs(bare) / bare.length;
  }
  const range = `${Math.min(...ratios).toFixed(3)} to ${Math.max(...ratios).toFixed(3)}`;
  const ratio = median(ratios);
  return { ratio, result: `${ratio.toFixed(3)}× (${range}) of ${digits(stepMs)} ms a step` };
}

export async function* pythonAgent(scratchFolder: string): AsyncGenerator<Row> {
  installPyTorch();
  const events = join(scratchFolder, 'agent-events');
  const { env, close } = simulateMachine({ backend: 'cuda', hardware: { memoryBytes: 24 * GIB } });
  const [bare, twin] = [startPython(env), startPython(env)];
  const watched = startPython({ ...env, PYTHONPATH: pythonPathWithAgent(''), GPUSCOPE_AGENT_EVENTS: events });

  /** An agent that failed would cost nothing. */
  async function sending<Result>(expected: string, work: () => Promise<Result>): Promise<Result> {
    writeFileSync(events, '');
    const result = await work();
    const sent = readFileSync(events, 'utf8');
    const problem = /"problem".*/.exec(sent)?.[0];
    if (problem ?? !sent.includes(expected))
      throw new Error(`The agent sent ${problem ?? `no ${expected}`}.`);
    return result;
  }

  try {
    const noise = await compare([twin, TRAINING], [bare, TRAINING]);
    yield { work: 'PyTorch training: CPU of one bare job against another', result: noise.result };
    for (const [name, flags] of [
      ['', TRAINING],
      [', and inference by one small layer', INFERENCE],
    ] as const) {
      const { ratio, result } = await sending('"atBoundary":true', () =>
        compare([watched, flags], [bare, flags]),
      );
      yield { work: `… with the default agent${name}`, result, target: 'at most 1.01×', met: ratio <= 1.01 };
    }
    const longLeak = '--steps=200 --leak';
    const whole = await sending('"heldBy":"kept', () => compare([watched, longLeak], [bare, longLeak]));
    const target = 'at most 1.15×';
    yield {
      work: '… with a leak, for which it turns stacks on',
      result: whole.result,
      target,
      met: whole.ratio <= 1.15,
    };
    const leaking = `${TRAINING} --leak`;
    const { ratio, result } = await sending('"heldBy":"kept', () =>
      compare([watched, leaking], [bare, leaking], (step) => step.hadStacks),
    );
    yield { work: '… in only the steps that have those stacks', result, target, met: ratio <= 1.15 };
    const always = await sending('"moment":"peak"', () =>
      compare([watched, `${TRAINING} --allocations`], [bare, TRAINING]),
    );
    yield { work: '… with `--allocations`', result: always.result };
    const theirs = await compare([twin, `${TRAINING} --history`], [bare, TRAINING]);
    yield { work: "… with PyTorch's own `_record_memory_history()`, and no snapshot", result: theirs.result };

    for (const flag of ['', '--allocations']) {
      const [steps = []] = await sending('"heldBy":"kept', () => race([watched, `${CROWDED} ${flag}`]));
      const stepsMs = steps.map(({ cpuMs }) => cpuMs);
      const pauseMs = Math.max(...stepsMs) - median(stepsMs);
      const work = `The longest pause, with a leak among 50,000 live tensors${flag && `, and \`${flag}\``}`;
      yield { work, result: `${digits(pauseMs)} ms of CPU`, target: '250 ms', met: pauseMs <= 250 };
    }
  } finally {
    for (const python of [bare, twin, watched]) python.end();
    await close();
  }
}
