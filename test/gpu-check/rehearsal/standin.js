import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { buildStandin } from '../../frameworks/standin/build.js';

/** Where the archive keeps the CUDA stand-in, from its root. */
export const PACKED_STANDIN = 'standin';

/** The stand-in's library: the archive's copy, else one that is compiled here. */
export function findStandin() {
  const packed = fileURLToPath(new URL(`../../../${PACKED_STANDIN}/libcuda.so.1`, import.meta.url));
  return existsSync(packed) ? packed : buildStandin();
}
