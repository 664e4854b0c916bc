import type { Ledger, LedgerProcess } from '../../model/allocations.js';
import { type Maybe, toMaybe } from '../../model/metrics.js';
import { ledgerTotal } from '../../model/totals.js';
import type { Allocator } from './allocators.js';
import type { Card } from './card.js';
import type { RunState } from './run-state.js';

function sum<Item>(items: readonly Item[], bytesOf: (item: Item) => Maybe): number {
  return items.reduce((total, item) => total + (bytesOf(item) ?? 0), 0);
}

function processRow(pid: Maybe, allocators: Allocator[]): LedgerProcess {
  const poolBytes = sum(allocators, ({ poolBytes }) => poolBytes);
  const liveBytes = sum(allocators, ({ usage }) => usage?.liveBytes ?? null);
  const outsideBytes = toMaybe(allocators[0]?.outsideBytes ?? NaN);
  return {
    pid,
    allocators: allocators.map(({ name }) => name).sort(),
    bytes: poolBytes + (outsideBytes ?? 0),
    liveBytes,
    cachedBytes: poolBytes - liveBytes,
    outsideBytes,
  };
}

function otherBytesOn(card: Card, processes: LedgerProcess[]): Maybe {
  if (!card.attributed || processes.some(({ outsideBytes }) => outsideBytes === null))
    return toMaybe(Math.max(0, card.usedBytes - ledgerTotal(processes, 'bytes')));
  const others = card.holders.filter(({ process }) => !processes.some(({ pid }) => pid === process?.pid));
  return sum(others, ({ bytes }) => bytes) + card.unlistedBytes;
}

/** Where a card's memory is now. With a null `device`, the allocators that are on no card. */
export function ledgerOf(run: RunState, device: Maybe): Ledger {
  const card = device === null ? undefined : run.card(device);
  const sized = run.allocators
    .all()
    .filter((allocator) => allocator.device === device && !allocator.ended)
    .filter(({ usage }) => (usage?.liveBytes ?? null) !== null);
  const processes = [...new Set(sized.map(({ pid }) => pid))]
    .sort((a, b) => (a ?? 0) - (b ?? 0))
    .map((pid) =>
      processRow(
        pid,
        sized.filter((allocator) => allocator.pid === pid),
      ),
    );
  const otherBytes = card ? otherBytesOn(card, processes) : null;
  return {
    device,
    timeMs: run.timeMs,
    capacityBytes: card ? (card.info.memoryTotalBytes ?? toMaybe(card.capacityBytes)) : null,
    usedBytes: ledgerTotal(processes, 'bytes') + (otherBytes ?? 0),
    processes,
    otherBytes,
  };
}
