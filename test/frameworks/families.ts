import type { Family } from './job.js';
import { installNodeFrameworks, nodeJobs } from './node/jobs.js';
import { installPyTorch } from './pytorch/install.js';
import { pytorchJobs } from './pytorch/jobs.js';

export const FAMILIES: Family[] = [
  { folder: 'pytorch', jobs: pytorchJobs, install: installPyTorch },
  { folder: 'node', jobs: nodeJobs, install: installNodeFrameworks },
];
