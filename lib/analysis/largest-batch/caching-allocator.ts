// A model of PyTorch's caching allocator with its default settings, to see what a step at another batch size would waste.
import type { TracedSteps } from '../../model/allocations.js';
import { MIB } from '../../model/units.js';

// These are the allocator's own figures.
const BLOCK_BYTES = 512;
const MOST_SMALL_BYTES = MIB;
const SMALL_SEGMENT_BYTES = 2 * MIB;
const LEAST_OWN_SEGMENT_BYTES = 10 * MIB;
const SHARED_SEGMENT_BYTES = 20 * MIB;

/** The blocks of one step can pin the segments of the next, so the last is played this many times more. */
const REPEATS = 3;

interface Block {
  bytes: number;
  /** The free blocks of its kind, small or large, smallest first. */
  pool: Block[];
  isFree: boolean;
  /** Its neighbours in its segment. */
  before?: Block | undefined;
  after?: Block | undefined;
}

function roundUp(bytes: number, unit: number): number {
  return Math.max(1, Math.ceil(bytes / unit)) * unit;
}

/** The place of the first block with at least so many bytes. */
function placeIn(pool: readonly Block[], bytes: number): number {
  let [low, high] = [0, pool.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((pool[middle]?.bytes ?? Infinity) < bytes) low = middle + 1;
    else high = middle;
  }
  return low;
}

class CachingAllocator {
  readonly #small: Block[] = [];
  readonly #large: Block[] = [];
  #freeBytes: number;

  constructor(roomBytes: number) {
    this.#freeBytes = roomBytes;
  }

  /** Null when it runs out of memory. */
  allocate(requestedBytes: number): Block | null {
    const bytes = roundUp(requestedBytes, BLOCK_BYTES);
    const isSmall = bytes <= MOST_SMALL_BYTES;
    const pool = isSmall ? this.#small : this.#large;
    const block = pool.splice(placeIn(pool, bytes), 1)[0] ?? this.#newSegment(pool, bytes);
    if (!block) return null;
    block.isFree = false;
    const restBytes = block.bytes - bytes;
    if (restBytes > (isSmall ? 0 : MOST_SMALL_BYTES)) {
      const rest: Block = { bytes: restBytes, pool, isFree: false, before: block, after: block.after };
      if (block.after) block.after.before = rest;
      block.after = rest;
      block.bytes = bytes;
      this.free(rest);
    }
    return block;
  }

  free(block: Block): void {
    const { pool } = block;
    for (const [side, otherSide] of [
      ['before', 'after'],
      ['after', 'before'],
    ] as const) {
      const neighbour = block[side];
      if (!neighbour?.isFree) continue;
      pool.splice(pool.indexOf(neighbour, placeIn(pool, neighbour.bytes)), 1);
      block.bytes += neighbour.bytes;
      const next = (block[side] = neighbour[side]);
      if (next) next[otherSide] = block;
    }
    block.isFree = true;
    pool.splice(placeIn(pool, block.bytes), 0, block);
  }

  #newSegment(pool: Block[], requestedBytes: number): Block | null {
    const isShared = pool === this.#large && requestedBytes < LEAST_OWN_SEGMENT_BYTES;
    const bytes = isShared ? SHARED_SEGMENT_BYTES : roundUp(requestedBytes, SMALL_SEGMENT_BYTES);
    if (bytes > this.#freeBytes) this.#releaseUnusedSegments();
    if (bytes > this.#freeBytes) return null;
    this.#freeBytes -= bytes;
    return { bytes, pool, isFree: true };
  }

  #releaseUnusedSegments(): void {
    for (const pool of [this.#small, this.#large]) {
      for (const block of pool.splice(0)) {
        if (block.before ?? block.after) pool.push(block);
        else this.#freeBytes += block.bytes;
      }
    }
  }
}

/** Whether the traced steps, and a few more like the last, would run with a batch `scale` times as large. */
export function replayFits(
  { changes, lastStepFrom }: TracedSteps,
  scale: number,
  roomBytes: number,
): boolean {
  const allocator = new CachingAllocator(roomBytes);
  const live = new Map<number, Block>();
  /** By their traced size: the blocks that the last round left to the next. */
  const carried = new Map<number, Block[]>();
  const tracedBytes = (index: number) => changes[index]?.[0] ?? 0;
  for (let round = 0; round <= REPEATS; round++) {
    for (let index = round === 0 ? 0 : lastStepFrom; index < changes.length; index++) {
      const [amount = 0, batchShare] = changes[index] ?? [];
      if (batchShare === undefined) {
        const isCarried = round > 0 && amount < lastStepFrom;
        const block = isCarried ? carried.get(tracedBytes(amount))?.shift() : live.get(amount);
        if (block) allocator.free(block);
        live.delete(amount);
        continue;
      }
      // A block that may be either is taken to be whichever is larger.
      const factor = batchShare === 1 ? scale : batchShare === 0 ? 1 : Math.max(1, scale);
      const block = allocator.allocate(amount * factor);
      if (!block) return false;
      live.set(index, block);
    }
    for (const [index, block] of live) {
      if (index < lastStepFrom) continue;
      const blocks = carried.get(tracedBytes(index)) ?? [];
      carried.set(tracedBytes(index), blocks);
      blocks.push(block);
      live.delete(index);
    }
  }
  return true;
}
