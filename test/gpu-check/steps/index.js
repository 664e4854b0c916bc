import { allocation } from './allocation.js';
import { cache, training } from './healthy.js';
import { leak } from './leak.js';
import { neighbour } from './neighbour.js';
import { oomAlone, oomCrowded } from './oom.js';
import { overhead, overheadSmallKernels } from './overhead.js';
import { readings } from './readings.js';
import { sensors } from './sensors.js';
import { starved } from './starved.js';
import { wrapped } from './wrapped.js';

export { machine as FIRST_STEP } from './machine.js';

/** In running order. The throughput runs come last, because they can fit whatever time is left. */
export const STEPS = [
  readings,
  allocation,
  sensors,
  leak,
  cache,
  training,
  starved,
  neighbour,
  wrapped,
  oomCrowded,
  oomAlone,
  overhead,
  overheadSmallKernels,
];
