import type { Job } from '../job.js';

export const pytorchJobs: Job[] = [
  {
    name: 'pytorch/small-leak',
    file: 'pytorch/programs/small_leak.py',
    backend: 'cuda',
    truth: { leak: true, holder: 'kept' },
  },
];
