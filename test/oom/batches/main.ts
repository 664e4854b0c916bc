// Holds the predicted batch to the largest that runs, on real PyTorch: `npm run test:frameworks:batches [-- GIB]`.
import { join } from 'node:path';
import * as v from 'valibot';
import { START_MS, synthesize } from '../../../bench/accuracy/synthetic.js';
import { Analysis } from '../../../lib/analysis/analysis.js';
import { explainOom } from '../../../lib/analysis/detectors/out-of-memory/explain.js';
import { RECORD_BODIES } from '../../../lib/model/allocation-schema.js';
import { GIB } from '../../../lib/model/units.js';
import { runWithAgent } from '../../agents/python/with-agent.js';
import { CONTEXT_BYTES } from '../../analysis/detectors/agent-runs.js';
import { cardOf } from '../../analysis/detectors/memory-runs.js';
import { installPyTorch, PYTHON } from '../../frameworks/pytorch/install.js';
import { simulateMachine } from '../../frameworks/simulated-machine.js';

const KINDS = [
  ...['language', 'encoder', 'tied', 'checkpointed', 'varying', 'mixed-precision', 'accumulating'],
  ...['inference', 'wide', 'convolutional', 'data-parallel'],
];
const MODES = { default: {}, expandable: { PYTORCH_CUDA_ALLOC_CONF: 'expandable_segments:True' } };
const LEAST_SHARE = 0.8;
const memoryBytes = Number(process.argv[2] ?? 7) * GIB;

/** What a report makes of one trial's last messages, on cards that hold its pool and its context. */
function predicted({ pid, size, error }, messages) {
  const last = (kind, device) =>
    messages.findLast((message) => message.pid === pid && message.cudaIndex === device && message[kind])?.[
      kind
    ];
  const devices = [0, 1].filter((device) => last('usage', device));
  const allocations = ['usage', 'usage', 'scaling'].flatMap((kind, place) =>
    devices
      .filter((device) => last(kind, device))
      .map((device) => ({
        ...{ kind, pid: 7, device, allocator: 'pytorch', timeMs: START_MS + 500 * (place + 1) },
        ...v.parse(RECORD_BODIES[kind], last(kind, device)),
      })),
  );
  const cards = devices.map((device) =>
    cardOf(() => [{ memoryBytes: last('usage', device).reservedBytes + CONTEXT_BYTES }], {
      memoryTotalBytes: memoryBytes,
    }),
  );
  const oom = error && explainOom(error, { batchSize: size });
  const analysis = new Analysis();
  analysis.push({
    ...synthesize({ seconds: 2, intervalMs: 200, cards, subjectPids: [7] }),
    allocations,
    jobStart: { spawned: true, unwatchedCards: 0, agent: true, batchSize: size },
    jobEnd: {
      startMs: START_MS,
      endMs: START_MS + 2000,
      exitCode: error ? 1 : 0,
      signal: null,
      oom,
      orphans: [],
    },
  });
  return analysis.report().job.largestBatchSize;
}

function gradeOf(size, largest) {
  if (size === null) return 'none given';
  return size > largest
    ? 'too large'
    : size < LEAST_SHARE * largest
      ? 'fit, but are lower'
      : 'fit, within 20%';
}

async function gradesOf([mode, settings]) {
  const machine = simulateMachine({ backend: 'cuda', hardware: { cards: 2, memoryBytes } });
  const env = { ...machine.env, ...settings, STANDIN_KERNEL_US: '0', GPUSCOPE_BATCH_SIZE: '1' };
  const args = ['-B', join(import.meta.dirname, 'trials.py'), ...KINDS];
  const { ending, messages } = await runWithAgent(PYTHON, args, env).finally(machine.close);
  if (ending.exitCode !== 0) throw new Error(ending.stderr);
  return ending.stdout
    .trim()
    .split('\n')
    .flatMap((line) => {
      const { kind, largest, trials } = JSON.parse(line);
      const sizes = trials.map((trial) => predicted(trial, messages));
      const told = trials.map(({ size }, place) => `${sizes[place] ?? 'none'} from ${size}`).join(', ');
      console.log(`${`${kind}, ${mode}`.padEnd(30)}${largest} runs; predicted ${told}`);
      return trials.map(({ error }, place) => `${error ? 'died' : 'ran'}: ${gradeOf(sizes[place], largest)}`);
    });
}

installPyTorch();
const grades = (await Promise.all(Object.entries(MODES).map(gradesOf))).flat().sort();
for (const grade of new Set(grades))
  console.log(`${grade}: ${grades.filter((each) => each === grade).length}`);
if (grades.some((grade) => grade.startsWith('ran') && !grade.endsWith('20%'))) process.exitCode = 1;
