import { performance } from 'node:perf_hooks';

/** Taken now, since the job may go on to fake its timers. */
export const nowMs = performance.now.bind(performance);
