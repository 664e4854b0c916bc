import { dirname } from 'node:path';
import { simulate } from '../../lib/testing/index.js';
import type { Job } from './job.js';
import { DEFAULT_MEMORY_BYTES, type PreparedMachine } from './machine.js';
import { buildStandin } from './standin/build.js';

/** Simulates a job's cards, and has the stand-in answer its calls to CUDA from them. */
export function simulateMachine({
  backend,
  hardware = {},
}: Pick<Job, 'backend' | 'hardware'>): PreparedMachine {
  const { cards = 1, memoryBytes = DEFAULT_MEMORY_BYTES, neighbourBytes } = hardware;
  const standin = buildStandin();
  const neighbours = neighbourBytes ? [{ name: 'jupyter-kernel', memoryBytes: neighbourBytes }] : [];
  const machine = simulate({
    cards: Array.from({ length: cards }, (_, index) => ({
      memoryTotalBytes: memoryBytes,
      processes: index === 0 ? neighbours : [],
    })),
  });
  const cuda = { LD_PRELOAD: standin, LD_LIBRARY_PATH: dirname(standin) };
  return { env: { ...machine.env, ...(backend === 'cuda' && cuda) }, close: () => machine.close() };
}
