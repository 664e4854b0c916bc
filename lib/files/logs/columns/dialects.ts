import { wandbColumns } from '../formats/wandb.js';
import { gpuZColumns, hwinfoColumns } from '../formats/windows-sensors.js';

/** A tool's columns under names from the vocabulary, with `-` for those to leave out. */
export interface Translation {
  names: string[];
  /** Warning codes and messages. */
  notes?: [string, string][];
}

/** Tools that write a table under names of their own. Each gives null for a header that is not its own. */
const DIALECTS = [hwinfoColumns, gpuZColumns, wandbColumns];

export function translate(names: string[]): Translation {
  for (const dialect of DIALECTS) {
    const translation = dialect(names);
    if (translation) return translation;
  }
  return { names };
}
