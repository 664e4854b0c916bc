import type { LedgerProcess } from './allocations.js';
import type { Maybe } from './metrics.js';

type Figures = readonly (Maybe | undefined)[];

function joinKnown(figures: Figures, join: (a: number, b: number) => number): Maybe {
  const known = figures.filter((figure) => typeof figure === 'number');
  return known.length > 0 ? known.reduce((a, b) => join(a, b)) : null;
}

/** Null when none is known. */
export function sumOfKnown(figures: Figures): Maybe {
  return joinKnown(figures, (a, b) => a + b);
}

/** Null when none is known. */
export function highestKnown(figures: Figures): Maybe {
  return joinKnown(figures, Math.max);
}

/** One column of a ledger, in which a null counts as 0. */
export function ledgerTotal(
  processes: readonly LedgerProcess[],
  field: Exclude<keyof LedgerProcess, 'pid' | 'allocators'>,
): number {
  return sumOfKnown(processes.map((process) => process[field])) ?? 0;
}
