// Makes pickles and snapshots as Python and PyTorch do, for tests that have neither.
import { analyze, replay } from '../../lib/index.js';
import { MIB } from '../../lib/model/units.js';

export const START_US = Date.UTC(2025, 0, 1) * 1000;

function integer(value: bigint): Buffer {
  if (value >= 0n && value < 256n) return Buffer.from([0x4b, Number(value)]);
  let length = 1;
  while (BigInt.asIntN(8 * length, value) !== value) length++;
  const bytes = Array.from({ length }, (_, at) => Number((value >> BigInt(8 * at)) & 0xffn));
  return Buffer.from([0x8a, length, ...bytes]);
}

function sized(opcode: number, size: number): Buffer {
  const bytes = Buffer.from([opcode, 0, 0, 0, 0]);
  bytes.writeUInt32LE(size, 1);
  return bytes;
}

/** Whatever occurs twice is stored once, so shared parts and cycles come out as they do from Python. */
export function pickle(root: unknown, protocol: 2 | 4 | 5 = 4): Buffer {
  const parts: Buffer[] = [Buffer.from([0x80, protocol])];
  const memo = new Map<unknown, number>();
  const opcodes = (text: string) => parts.push(Buffer.from(text, 'latin1'));
  const remember = (value: unknown) => {
    parts.push(protocol === 2 ? sized(0x72, memo.size) : Buffer.from([0x94]));
    memo.set(value, memo.size);
  };
  const write = (value: unknown): void => {
    const index = memo.get(value);
    if (index !== undefined) parts.push(index < 256 ? Buffer.from([0x68, index]) : sized(0x6a, index));
    else if (typeof value === 'number' || typeof value === 'bigint') parts.push(integer(BigInt(value)));
    else if (typeof value === 'string') {
      const text = Buffer.from(value);
      const isShort = protocol > 2 && text.length < 256;
      parts.push(isShort ? Buffer.from([0x8c, text.length]) : sized(0x58, text.length), text);
      remember(value);
    } else if (typeof value === 'object' && value !== null) {
      const isList = Array.isArray(value);
      opcodes(isList ? ']' : '}');
      remember(value);
      opcodes('(');
      for (const item of isList ? value : Object.entries(value).flat()) write(item);
      opcodes(isList ? 'e' : 'u');
    } else opcodes(value === true ? '\x88' : value === false ? '\x89' : 'N');
  };
  write(root);
  opcodes('.');
  return Buffer.concat(parts);
}

export const frame = (filename: string, line: number, name = 'main') => ({ filename, line, name });

/** An allocator that never reuses an address, and keeps PyTorch's kind of history. */
export class FakeAllocator {
  readonly events: Record<string, unknown>[] = [];
  readonly annotations: Record<string, unknown>[] = [];
  readonly blocks = new Map<bigint, { size: number; frames: unknown[] }>();
  poolBytes = 0;
  timeUs = START_US;
  readonly #base: bigint;
  #next: bigint;

  constructor(base = 0x7f00_0000_0000n) {
    this.#base = this.#next = base;
  }

  event(action: string, fields: Record<string, unknown>): void {
    this.events.push({ action, stream: 0, time_us: (this.timeUs += 1000), ...fields });
  }

  reserve(size: number): this {
    this.poolBytes += size;
    this.event('segment_alloc', { addr: this.#base, size });
    return this;
  }

  alloc(size: number, frames: unknown[]): bigint {
    const addr = this.#next;
    this.#next += BigInt(size);
    this.blocks.set(addr, { size, frames });
    this.event('alloc', { addr, size, frames });
    return addr;
  }

  free(addr: bigint): void {
    const size = this.blocks.get(addr)?.size;
    this.blocks.delete(addr);
    for (const action of ['free_requested', 'free_completed'])
      this.event(action, { addr, size, frames: FREED_AT });
  }

  endStep(): void {
    this.annotations.push({ stage: 'END', name: 'Optimizer.step#SGD.step', time_us: this.timeUs });
  }

  segment(device = 0) {
    const blocks = [...this.blocks].map(([address, block]) => ({
      address,
      state: 'active_allocated',
      ...block,
    }));
    return { device, address: this.#base, total_size: this.poolBytes, blocks };
  }

  snapshot() {
    return {
      segments: [this.segment()],
      device_traces: [this.events],
      external_annotations: this.annotations,
    };
  }
}

const FREED_AT = [frame('/work/train.py', 99)];
const LINEAR = frame('/env/lib/python3.12/site-packages/torch/nn/modules/linear.py', 125, 'forward');
export const WEIGHTS = [frame('/work/train.py', 10)];
export const FORWARD = [LINEAR, frame('/work/model.py', 20, 'forward'), frame('/work/train.py', 30)];
export const KEPT = [frame('/work/train.py', 41, 'evaluate'), frame('/work/train.py', 50)];

/** Holds 100 MiB of weights. Each step takes 40 MiB more for a while, and keeps `keptBytes`. */
export function training(steps: number, keptBytes: number, allocator = new FakeAllocator()): FakeAllocator {
  allocator.reserve(200 * MIB + steps * keptBytes).alloc(100 * MIB, WEIGHTS);
  for (let step = 0; step < steps; step++) {
    const activations = [allocator.alloc(30 * MIB, FORWARD), allocator.alloc(10 * MIB, [])];
    if (keptBytes > 0) allocator.alloc(keptBytes, KEPT);
    for (const address of activations) allocator.free(address);
    allocator.endStep();
  }
  return allocator;
}

export async function* inPieces(bytes: Buffer, pieceBytes = 65_536): AsyncGenerator<Buffer> {
  for (let at = 0; at < bytes.length; at += pieceBytes) yield bytes.subarray(at, at + pieceBytes);
}

/** The report on a snapshot, or on a pickle's bytes. */
export function reportOn(snapshot: unknown, pieceBytes?: number) {
  return analyze(replay(inPieces(Buffer.isBuffer(snapshot) ? snapshot : pickle(snapshot), pieceBytes)));
}

/** Sites as `[line, MiB]`. */
export function linesOf(sites, field = 'liveBytes') {
  return sites.map((site) => [site.frame?.line ?? null, site[field] / MIB]);
}
