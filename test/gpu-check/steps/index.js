import { agentCost } from './agent-cost.js';
import { allocation } from './allocation.js';
import { jobs } from './jobs.js';
import { listCost } from './list-cost.js';
import { overhead, overheadSmallKernels } from './overhead.js';
import { readings } from './readings.js';
import { sensors } from './sensors.js';
import { wrapped } from './wrapped.js';

export { machine as FIRST_STEP } from './machine.js';

/** In running order. The jobs come last, because they can fit whatever time is left. */
export const STEPS = [
  readings,
  allocation,
  sensors,
  wrapped,
  overhead,
  overheadSmallKernels,
  listCost,
  agentCost,
  jobs,
];
