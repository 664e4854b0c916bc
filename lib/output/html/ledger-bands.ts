import type { Ledger } from '../../model/allocations.js';
import { ledgerTotal } from '../../model/totals.js';
import { LIVE_STYLE } from './page-data.js';

/** From the bottom of the stack. Live memory is first, so that a leak's line can be read against it. */
export const LEDGER_BANDS = [
  { label: 'live', style: LIVE_STYLE },
  { label: 'cached', style: 4 },
  { label: 'outside the allocator', style: 3 },
  { label: 'others', style: 5 },
];

/** A ledger's bytes in each band. */
export function ledgerParts({ processes, otherBytes }: Ledger): number[] {
  return [
    ledgerTotal(processes, 'liveBytes'),
    ledgerTotal(processes, 'cachedBytes'),
    ledgerTotal(processes, 'outsideBytes'),
    otherBytes ?? 0,
  ];
}
