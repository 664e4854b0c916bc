// PyTorch keeps only the latest events. What was live before them follows from what they free, and from the end.
import type { Maybe } from '../../model/metrics.js';
import { type Address, type CardLayout, type LiveBlock, MOST_LIVE_BLOCKS, tooManyBlocks } from './layout.js';
import { PagedList } from './paged-list.js';
import { NOTHING, type PickleValues } from './pickle-values.js';
import { tooLarge } from './refusals.js';
import { NO_STACK, type Stacks } from './stacks.js';

/** An event gives the size that was asked for, which the allocator rounds up to a multiple of this. */
const GRANULE_BYTES = 512;
/** More than the largest file that is read has room for, unless it repeats its entries. */
const MOST_EVENTS = 64_000_000;

const RESERVED_SIGNS = new Map([
  ['segment_alloc', 1],
  ['segment_map', 1],
  ['segment_free', -1],
  ['segment_unmap', -1],
]);

/** A request that the allocator could not meet. */
export interface Failure {
  /** The moment, as `Trace` numbers them. */
  moment: number;
  requestedBytes: Maybe;
  /** What the driver said was free on the card. */
  freeBytes: Maybe;
}

/** Live bytes and blocks, by stack. */
export class Holdings {
  bytes = 0;
  count = 0;
  readonly byStack = new Map<number, { bytes: number; count: number }>();

  /** Negative bytes take a block away. */
  add({ bytes, stack }: LiveBlock): void {
    const held = this.byStack.get(stack) ?? { bytes: 0, count: 0 };
    for (const total of [this, held]) {
      total.bytes += bytes;
      total.count += Math.sign(bytes);
    }
    this.byStack.set(stack, held);
  }

  copy(): Holdings {
    const copy = Object.assign(new Holdings(), { bytes: this.bytes, count: this.count });
    for (const [stack, held] of this.byStack) if (held.count > 0) copy.byStack.set(stack, { ...held });
    return copy;
  }
}

/** One card's events, in columns. Moment 0 is before the first, and moment n is after the nth. */
export class Trace {
  readonly liveChanges = new PagedList(Float64Array);
  readonly reservedChanges = new PagedList(Float64Array);
  readonly stacks = new PagedList(Uint32Array);
  readonly atStart = new Holdings();
  readonly atEnd = new Holdings();
  reservedAtStartBytes: number;
  /** The latest, and how many there were. */
  failure: Failure | undefined;
  failures = 0;
  /** Whether there are events, and each has its time, as since PyTorch 2.2. */
  hasClock: boolean;
  /** Whether the events lead to the blocks that the snapshot shows. */
  agreesWithEnd = true;
  readonly #timesMs = new PagedList(Float64Array);
  /** The event that allocated each block that is live. */
  readonly #eventByAddress = new Map<Address, number>();

  constructor(values: PickleValues, card: CardLayout, stacks: Stacks) {
    this.reservedAtStartBytes = card.reservedBytes;
    this.hasClock = true;
    this.#readEvents(values, card, stacks);
    this.hasClock &&= this.length > 0;
    this.#joinToEnd(card);
    this.agreesWithEnd &&= this.#fitsInPool();
  }

  get length(): number {
    return this.liveChanges.length;
  }

  timeMsAt(moment: number): number {
    return this.#timesMs.get(Math.max(0, moment - 1));
  }

  #readEvents(values: PickleValues, { trace = NOTHING }: CardLayout, stacks: Stacks): void {
    const pick = values.picker('action', 'addr', 'size', 'time_us', 'frames', 'device_free');
    // A free is requested and then completed, but a trace may have been told to skip either.
    let frees = ['free_completed', 'free'];
    values.forEach(trace, (dict) => {
      if (frees.length > 1 && values.text(pick(dict).action) === 'free_requested') frees = ['free_requested'];
    });
    let timeMs = 0;
    values.forEach(trace, (dict) => {
      const entry = pick(dict);
      const action = values.text(entry.action) ?? '';
      const [address, bytes] = [values.unsigned(entry.addr), values.count(entry.size)];
      const sign = RESERVED_SIGNS.get(action);
      const isBlock = action === 'alloc' || frees.includes(action);
      if (!isBlock && !sign && action !== 'oom') return;
      const timeUs = values.count(entry.time_us);
      this.hasClock &&= timeUs !== undefined;
      timeMs = Math.max(timeMs, (timeUs ?? 0) / 1000);
      if (action === 'oom') {
        this.#add(timeMs, 0, 0, NO_STACK);
        this.failures++;
        const freeBytes = values.count(entry.device_free) ?? null;
        this.failure = { moment: this.length, requestedBytes: bytes ?? null, freeBytes };
      } else if (address === undefined || bytes === undefined) this.agreesWithEnd = false;
      else if (sign) this.#add(timeMs, 0, sign * bytes, NO_STACK);
      else {
        const blockBytes = Math.ceil(bytes / GRANULE_BYTES) * GRANULE_BYTES;
        if (action === 'alloc') this.#allocate(timeMs, address, blockBytes, stacks.numberOf(entry.frames));
        else this.#free(timeMs, address, blockBytes);
      }
    });
  }

  #allocate(timeMs: number, address: Address, bytes: number, stack: number): void {
    // Its address is in use again, so its free went unrecorded.
    if (this.#eventByAddress.has(address)) this.#free(timeMs, address, bytes);
    if (this.#eventByAddress.size >= MOST_LIVE_BLOCKS) throw tooManyBlocks();
    this.#eventByAddress.set(address, this.length);
    this.#add(timeMs, bytes, 0, stack);
  }

  #free(timeMs: number, address: Address, bytes: number): void {
    const event = this.#eventByAddress.get(address);
    this.#eventByAddress.delete(address);
    // The frames of a free say where it was freed, so a block from before the trace has no stack.
    const block = event === undefined ? { bytes, stack: NO_STACK } : this.blockOf(event);
    if (event === undefined) this.atStart.add(block);
    this.#add(timeMs, -block.bytes, 0, block.stack);
  }

  /** The block that an event adds, or with negative bytes takes away. */
  blockOf(event: number): LiveBlock {
    return { bytes: this.liveChanges.get(event), stack: this.stacks.get(event) };
  }

  #add(timeMs: number, liveBytes: number, reservedBytes: number, stack: number): void {
    if (this.length >= MOST_EVENTS) throw tooLarge(`${MOST_EVENTS.toLocaleString('en')} events on a card`);
    this.#timesMs.push(timeMs);
    this.liveChanges.push(liveBytes);
    this.reservedChanges.push(reservedBytes);
    this.stacks.push(stack);
    this.reservedAtStartBytes -= reservedBytes;
  }

  #fitsInPool(): boolean {
    let cachedBytes = this.reservedAtStartBytes - this.atStart.bytes;
    for (let event = 0; event < this.length && cachedBytes >= 0; event++) {
      cachedBytes += this.reservedChanges.get(event) - this.liveChanges.get(event);
    }
    return cachedBytes >= 0;
  }

  #joinToEnd({ blocks }: CardLayout): void {
    for (const [address, block] of blocks) {
      const event = this.#eventByAddress.get(address);
      this.#eventByAddress.delete(address);
      if (event === undefined) this.atStart.add(block);
      else {
        this.liveChanges.set(event, block.bytes);
        this.stacks.set(event, (block.stack ||= this.stacks.get(event)));
      }
      this.atEnd.add(block);
    }
    this.agreesWithEnd &&= this.#eventByAddress.size === 0;
    this.#eventByAddress.clear();
  }
}
