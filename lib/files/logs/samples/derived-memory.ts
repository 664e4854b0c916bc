import { GIB } from '../../../model/units.js';
import type { LogWarnings } from '../warnings.js';
import { SLOT, type Row } from './row.js';

/** Sizes that are printed in GB with one decimal add up only to within this. */
const ROUNDING_BYTES = 0.11 * GIB;

/** Fills in the card's memory where a log gives only figures that imply it. `given` names those that the log has. */
export function deriveMemory(row: Row, given: ReadonlySet<string>, warnings: LogWarnings): void {
  const { values } = row;
  const totalBytes = row.get('memoryTotalBytes');
  const freeBytes = row.get('memoryFreeBytes');
  const reservedBytes = row.get('reservedBytes');
  const driverBytes = row.get('memoryReservedBytes');
  // Scripts also call what is idle in the allocator's pool "free".
  if (Math.abs(reservedBytes - row.get('liveBytes') - freeBytes) < ROUNDING_BYTES)
    values[SLOT.memoryFreeBytes] = NaN;

  if (given.has('memoryUsedBytes') || given.has('processMemoryBytes')) {
    if (!given.has('memoryFreeBytes'))
      values[SLOT.memoryFreeBytes] = Math.max(0, totalBytes - row.get('memoryUsedBytes') - driverBytes);
    return;
  }
  const hasCounters = given.has('liveBytes') || given.has('reservedBytes');
  const usedBytes = hasCounters ? reservedBytes : Math.max(0, totalBytes - freeBytes - (driverBytes || 0));
  values[hasCounters && given.has('pid') ? SLOT.processMemoryBytes : SLOT.memoryUsedBytes] = usedBytes;
  if (Number.isNaN(usedBytes)) return;
  warnings.once(
    'memory-derived',
    hasCounters
      ? "The log does not give the card's memory, so what the allocator reserved stands in for it, without the CUDA context and other processes."
      : 'The log has no column for used memory, so it is taken as the total less what is free.',
  );
}
