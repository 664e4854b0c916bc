import { join } from 'node:path';
import type { Job, Truth } from '../job.js';
import { MODELS_FOLDER } from './install.js';
import { MODELS } from './models/index.js';

export { installNodeFrameworks } from './install.js';

// tfjs's and ONNX Runtime's CUDA builds are not on npm: their install scripts download them.
const FRAMEWORKS = {
  tfjs: { backend: 'cpu' },
  onnxruntime: { backend: 'cpu', args: [join(MODELS_FOLDER, MODELS.classifier)] },
  transformers: { backend: 'cpu', args: [join(MODELS_FOLDER, MODELS.encoder)] },
  llama: { backend: 'cuda', args: [join(MODELS_FOLDER, MODELS.llama)] },
} satisfies Record<string, Partial<Job>>;

const NO_LEAK: Truth = { leak: false };

function job(framework: keyof typeof FRAMEWORKS, program: string, truth: Truth): Job {
  const name = `${framework}/${program}`;
  // Work arrives on a timer, so a card does wait for it.
  const optionalAlarms = ['starvation'];
  return {
    name,
    file: `node/programs/${name}.js`,
    ...FRAMEWORKS[framework],
    truth: { ...truth, optionalAlarms },
  };
}

const CONTEXTS = [
  job('llama', 'contexts-not-disposed', { leak: true, holder: 'conversations' }),
  job('llama', 'contexts-disposed', NO_LEAK),
];

/** Each leaking job is followed by its healthy twin. */
export const nodeJobs: Job[] = [
  ...CONTEXTS,
  ...CONTEXTS.map((each) => ({ ...each, name: `${each.name}+profile`, inProcess: true })),
  job('llama', 'service-leaking-route', { leak: true, holder: 'resources' }),
  job('llama', 'service', NO_LEAK),
  // A tensor that is never disposed has no holder: the engine keeps its data after the program has dropped it.
  job('tfjs', 'service-leaking-route', { leak: true }),
  job('tfjs', 'service', NO_LEAK),
  job('tfjs', 'training-without-tidy', { leak: true }),
  // No holder is looked for where a line has so few tensors.
  job('tfjs', 'training-concatenates', { leak: true }),
  job('tfjs', 'training', NO_LEAK),
  job('onnxruntime', 'sessions-not-released', { leak: true, holder: 'sessions' }),
  job('onnxruntime', 'sessions-released', NO_LEAK),
  job('transformers', 'pipelines-not-disposed', { leak: true, holder: 'documents' }),
  job('transformers', 'pipelines-disposed', NO_LEAK),
];
