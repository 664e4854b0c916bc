import type { AllocationsReport } from '../model/allocations.js';
import { ledgerTotal } from '../model/totals.js';
import { formatBytes } from '../model/units.js';
import { cardList } from './cards.js';

export function snapshotRanOut(devices: readonly number[]): string {
  return `PyTorch ran out of memory on ${cardList(devices)}`;
}

/** Says what a snapshot holds, and passes no verdict. */
export function snapshotHeadline(allocations: AllocationsReport | null): string {
  const processes = allocations?.ledgers.flatMap((ledger) => ledger.processes) ?? [];
  return ledgerTotal(processes, 'bytes') === 0
    ? 'A snapshot in which PyTorch holds no GPU memory'
    : `A snapshot in which PyTorch holds ${formatBytes(ledgerTotal(processes, 'bytes'))}, of which ${formatBytes(ledgerTotal(processes, 'liveBytes'))} is live`;
}
