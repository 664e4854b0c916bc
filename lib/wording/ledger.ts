import type { Ledger } from '../model/allocations.js';
import { ledgerTotal } from '../model/totals.js';
import { formatBytes } from '../model/units.js';
import { cardName } from './cards.js';
import { joinList, sentences } from './phrasing.js';
import { nameAllocator } from './sites.js';

/** `GPU 0`, or what stands for the allocators that are on no watched card. */
export function namePlace(device: Ledger['device']): string {
  return device === null ? 'Off the cards' : cardName(device);
}

/** `6.2 GiB live, 512 MiB cached by PyTorch, 410 MiB outside its allocator`. */
export function ledgerParts({ processes, otherBytes }: Ledger, isBrief = false): string {
  const names = [...new Set(processes.flatMap(({ allocators }) => allocators.map(nameAllocator)))];
  const [cachedBytes, outsideBytes] = [
    ledgerTotal(processes, 'cachedBytes'),
    ledgerTotal(processes, 'outsideBytes'),
  ];
  const isSplit = processes.every(({ outsideBytes }) => outsideBytes !== null);
  const allocators = names.length > 1 ? 'their allocators' : 'its allocator';
  const others = isSplit ? 'in other processes or the driver' : 'elsewhere on the card';
  return sentences(
    `${formatBytes(ledgerTotal(processes, 'liveBytes'))} live${cachedBytes > 0 ? '' : ` in ${joinList(names)}`}`,
    cachedBytes > 0 && `${formatBytes(cachedBytes)} cached by ${joinList(names)}`,
    outsideBytes > 0 && `${formatBytes(outsideBytes)} outside${isBrief ? '' : ` ${allocators}`}`,
    !!otherBytes && `${formatBytes(otherBytes)} ${others}`,
  ).join(', ');
}

/** `7.1 GiB of 24 GiB: `, and its parts. */
export function describeLedger(ledger: Ledger): string {
  const { usedBytes, capacityBytes, processes } = ledger;
  const parts = ledgerParts(ledger);
  if (capacityBytes === null && usedBytes === ledgerTotal(processes, 'liveBytes')) return parts;
  return `${formatBytes(usedBytes)}${capacityBytes === null ? '' : ` of ${formatBytes(capacityBytes)}`}: ${parts}`;
}
