// "CUDA out of memory" on Windows, whose driver lists processes but not what each holds.
import { GIB, MIB } from '../../model/units.js';
import type { Machine, ProcessScenario, Scenario } from '../../testing/index.js';
import type { Demo } from './demo.js';

const JOB_PID = 9140;
const DURATION_MS = 5000;
const DESKTOP: ProcessScenario = { pid: 1288, name: 'dwm.exe', kind: 'graphics', memoryBytes: 260 * MIB };

function windows(capacityGib: number, ...neighbours: ProcessScenario[]): Scenario {
  const card = {
    memoryTotalBytes: capacityGib * GIB,
    powerLimitWatts: 130,
    powerWatts: 25,
    processes: [DESKTOP, ...neighbours],
  };
  return { driver: { wddm: true }, cards: [card] };
}

/** The job's memory climbs to `peakBytes`, where it fails. */
function climbTo(peakBytes: number): (machine: Machine) => void {
  return (machine) =>
    machine.card(0).startProcess({
      pid: JOB_PID,
      name: 'python.exe',
      startMs: 1000,
      memoryBytes: {
        shape: 'curve',
        points: [
          [0, 300 * MIB],
          [1500, peakBytes],
        ],
      },
      utilizationPercent: 35,
      cpuPercent: 100,
    });
}

function traceback(
  frames: [file: string, line: number, caller: string, code: string][],
  error: string,
): string {
  const lines = frames.map(
    ([file, line, caller, code]) => `  File "${file}", line ${line}, in ${caller}\n    ${code}`,
  );
  return ['Traceback (most recent call last):', ...lines, error].join('\n');
}

const NO_NUMBERS = 'RuntimeError: CUDA error: out of memory';
const common = { durationMs: DURATION_MS, pids: [JOB_PID] };

export const oomWithoutNumbers: Demo = {
  ...common,
  name: 'oom',
  title: '"CUDA out of memory" on Windows, with no numbers',
  story:
    'On Windows, a script that ran yesterday dies of "out of memory", with no numbers. Who has the memory?',
  machine: windows(8, { pid: 7316, name: 'ollama.exe', memoryBytes: 5.6 * GIB }),
  begin: climbTo(1.95 * GIB),
  failure: { text: traceback([['train.py', 61, '<module>', 'logits = model(images)']], NO_NUMBERS) },
};

export const oomWhileLoading: Demo = {
  ...common,
  name: 'oom-loading',
  title: 'The same, while loading a model at batch size 2',
  story:
    'On Windows, a job runs out of memory although its batch size is only 2. Is it another process, or the size of the input?',
  machine: windows(6),
  begin: climbTo(5.6 * GIB),
  failure: {
    batchSize: 2,
    text: traceback(
      [
        ['train.py', 34, '<module>', 'model = build_model(config).cuda()'],
        ['torch\\nn\\modules\\module.py', 640, '_apply', 'param_applied = fn(param)'],
      ],
      NO_NUMBERS,
    ),
  },
};

export const oomAtBatchSize: Demo = {
  ...common,
  name: 'oom-batch',
  title: 'The same, at batch size 12 on a 4 GiB card',
  story: 'On Windows, training runs out of memory at batch size 12 on a 4 GiB card. What would fit?',
  machine: windows(4),
  begin: climbTo(3.65 * GIB),
  failure: {
    batchSize: 12,
    text: traceback(
      [
        ['train.py', 88, '<module>', 'masks = model(images)'],
        ['unet.py', 47, 'forward', 'x = self.up2(x, skip)'],
      ],
      'RuntimeError: CUDA out of memory. Tried to allocate 192.00 MiB (GPU 0; 4.00 GiB total capacity; 2.93 GiB already allocated; 78.00 MiB free; 3.01 GiB reserved in total by PyTorch)',
    ),
  },
};
