import { describe, expect, test } from 'vitest';
import { fit, type FitOptions } from '../../lib/index.js';
import { summary } from '../../lib/wording/fit.js';
import { CLI, launch, script } from '../profiler/jobs.js';
import { GiB, machineFor } from '../profiler/machines.js';

const withSize = (body: string) => [...script(`const size = Number(process.argv.at(-1)); ${body}`), '{}'];
const STEPS = 'for (let step = 0; ; step++) { emit({ step }); await sleep(50); }';

function fitScript(body: string, options: FitOptions = {}, machine = machineFor()) {
  return fit(process.execPath, withSize(body), { env: { ...process.env, ...machine.env }, ...options });
}

describe('fit', () => {
  test('stops each trial once it has settled, and confirms a size with a margin', async () => {
    const result = await fitScript(`allocate(GiB + size * GiB / 2); ${STEPS}`, { confirmMs: 3000 });
    expect(result).toMatchObject({ largestPassed: 45, recommended: 40, simulated: true });
    expect(result.trials.map(({ ending }) => ending)).toEqual([
      ...Array(result.trials.length - 2).fill('settled'),
      'out-of-memory',
      'time-up',
    ]);
    expect(result.summary).toContain('Use 40. It ran for 3 s');
    const passes = result.trials.filter(({ passed }) => passed);
    const level = passes.map((trial) => ({ ...trial, peakBytes: GiB }));
    expect(summary({ ...result, trials: passes })).not.toContain('before the work began');
    expect(summary({ ...result, trials: level })).toContain('before the work began');
  });

  test('repeats a trial that a neighbour disturbed, and names it', async () => {
    const machine = machineFor({ cards: [{ processes: [{ pid: 900, name: 'ollama', memoryBytes: GiB }] }] });
    let trials = 0;
    const onTrialStart = () => {
      if (trials++ > 0) return;
      machine.card(0).startProcess({
        pid: 901,
        name: 'comfy',
        memoryBytes: { shape: 'ramp', from: GiB, perSecond: GiB / 8 },
      });
    };
    const onTrial = () => trials === 1 && machine.card(0).process(901).exit();
    const body = 'allocate(GiB); await sleep(1500);';
    const result = await fitScript(body, { max: 1, onTrialStart, onTrial }, machine);
    expect(result.trials).toMatchObject([
      { repeated: true, neighbours: [{ pid: 901 }] },
      { repeated: false, neighbours: [], purpose: 'search' },
      { purpose: 'confirm', ending: 'finished' },
    ]);
    expect(result.summary).toContain('PID 901 (comfy)');
  });

  test('steps down when the longer trial meets a later peak', async () => {
    const body = `allocate(GiB); await sleep(400); if (process.env.LONG) allocate(size * 4 * GiB);`;
    const machine = machineFor();
    const env = { ...process.env, ...machine.env, LONG: '' };
    const onTrialStart = ({ purpose }) => (env.LONG = purpose === 'confirm' ? '1' : '');
    const result = await fitScript(body, { env, max: 8, onTrialStart }, machine);
    expect(result).toMatchObject({ largestPassed: 8, recommended: 5 });
    expect(result.summary).toContain('7 failed a longer trial');
  });

  test.runIf(process.platform === 'linux')(
    'ends a worker that a failed trial left holding memory',
    async () => {
      const worker = script(`allocate(10 * GiB); console.log('ready'); await sleep(60_000);`);
      const body = `const worker = spawn(process.execPath, ${JSON.stringify(worker)});
      await once(worker.stdout, 'data');
      allocate(size * 10 * GiB); await sleep(400); process.exit();`;
      expect(await fitScript(body, { max: 2 })).toMatchObject({ largestPassed: 1, recommended: 1 });
    },
  );

  test.each([
    [`allocate(GiB); throw new Error('no such dataset');`, 'no such dataset'],
    ['', 'never seen on a GPU'],
  ])('stops at a failure that is not for lack of memory (%#)', async (body, message) => {
    await expect(fitScript(body)).rejects.toMatchObject({
      code: 'JOB_FAILED',
      message: expect.stringContaining(message),
    });
  });

  test('on the command line shows progress, keeps JSON apart, and fails when nothing fits', async () => {
    const env = { ...process.env, ...machineFor().env };
    const flags = ['fit', '--json', '--max', '2', '--', process.execPath];
    const { code, stdout, stderr } = await launch(
      process.execPath,
      [CLI, ...flags, ...withSize('allocate(30 * GiB);')],
      { env },
    ).done;
    expect([code, JSON.parse(stdout).largestPassed]).toEqual([1, null]);
    expect(stderr).toMatch(/trying 2\n.*2 ran out of memory[^]*trying 1/);
    await expect(fit('python', ['train.py'])).rejects.toThrow('No argument holds {}');
  });
});
