import { STORED_BATCH } from '../../model/batch-schema.js';
import type { Batch } from '../../model/batch.js';
import { GpuscopeError } from '../../model/errors.js';
import { METRICS } from '../../model/metrics.js';
import { readStored } from '../../model/stored.js';

/** The most cards that a recording may hold. */
const MAX_CARDS = 1024;

function refuse(fault: string): never {
  throw new GpuscopeError('BAD_INPUT', fault);
}

function checkIndex(index: number): void {
  if (index < MAX_CARDS) return;
  throw new GpuscopeError('TOO_LARGE', `a card's index is ${index}, and the limit is ${MAX_CARDS} cards`);
}

/** Turns a parsed line into a batch whose rows start no earlier than `afterMs`. Errors hold only the fault. */
export function readBatch(stored: unknown, afterMs: number): Batch {
  const read = readStored(STORED_BATCH, stored);
  if ('fault' in read) refuse(read.fault);
  const { timeMs, devices, processes, events } = read.value;
  for (const { index } of devices) checkIndex(index);
  for (const { device } of processes) checkIndex(device);
  for (const { device } of events) checkIndex(device ?? 0);
  if (new Set(devices.map(({ index }) => index)).size < devices.length)
    refuse('index must be different for each card');
  if (timeMs.some((ms, row) => ms < (timeMs[row - 1] ?? afterMs))) refuse('timeMs must be in time order');
  for (const card of devices) {
    const uneven = METRICS.find((metric) => card[metric] && card[metric].length !== timeMs.length);
    if (uneven) refuse(`${uneven} must be as long as timeMs`);
  }
  return read.value;
}
