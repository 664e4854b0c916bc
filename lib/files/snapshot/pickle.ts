// Reads the opcodes of Python's pickle protocols 2 to 5 that build plain data, and refuses the rest.
import { GpuscopeError } from '../../model/errors.js';
import { KIB, MIB } from '../../model/units.js';
import { PagedList } from './paged-list.js';
import { type ContainerKind, NOTHING, PickleValues, type Value } from './pickle-values.js';
import { damaged, notASnapshot } from './refusals.js';

/** The opcodes that import, call or construct something, by their names in Python's pickletools. */
const CALLING_OPCODES = new Map([
  [0x50, 'PERSID'],
  [0x51, 'BINPERSID'],
  [0x52, 'REDUCE'],
  [0x62, 'BUILD'],
  [0x63, 'GLOBAL'],
  [0x69, 'INST'],
  [0x6f, 'OBJ'],
  [0x81, 'NEWOBJ'],
  [0x82, 'EXT1'],
  [0x83, 'EXT2'],
  [0x84, 'EXT4'],
  [0x92, 'NEWOBJ_EX'],
  [0x93, 'STACK_GLOBAL'],
]);

const NEWEST_PROTOCOL = 5;

/** The rest of a longer text is skipped. Only the names of C++ templates are longer. */
const MOST_TEXT_BYTES = KIB;
/** An unsigned 64-bit integer takes nine bytes. */
const MOST_INTEGER_BYTES = 9;
/** No opcode needs more than this at once. */
const LOOKAHEAD_BYTES = 9 + MOST_TEXT_BYTES;

/** Real snapshots take one to two times their size. */
const HELD_PER_BYTE = 4;
const HELD_SLACK_BYTES = 16 * MIB;

/** Takes a pickle in pieces, cut anywhere. */
export class PickleReader {
  readonly values = new PickleValues();
  /** Whether anything follows the pickle's end. */
  hasMore = false;
  readonly #stack = new PagedList(Uint32Array);
  /** The stack's height at each open MARK. */
  readonly #marks = new PagedList(Uint32Array);
  readonly #memo = new PagedList(Uint32Array);
  #root: Value | undefined;
  #rest: Buffer = Buffer.alloc(0);
  /** Where in the pickle the next opcode is, and where `#rest` starts, which is earlier while a long text is skipped. */
  #position = 0;
  #restPosition = 0;

  write(piece: Buffer): void {
    const bytes = Buffer.concat([this.#rest, piece]);
    this.#read(bytes, bytes.length - LOOKAHEAD_BYTES);
    const parts = [this.values, this.#stack, this.#marks, this.#memo];
    const heldBytes = parts.reduce((sum, part) => sum + part.heldBytes, 0);
    if (heldBytes > HELD_PER_BYTE * this.#restPosition + HELD_SLACK_BYTES) {
      throw notASnapshot('it has far more parts for its size than a snapshot has');
    }
  }

  /** Gives the value that was pickled. */
  end(): Value {
    const length = this.#restPosition + this.#rest.length;
    // Padded, so that an opcode that was cut can be read like any other.
    const padded = Buffer.concat([this.#rest], this.#rest.length + LOOKAHEAD_BYTES);
    this.#read(padded, this.#rest.length);
    if (this.#root === undefined) throw damaged(`it is cut short, after ${length} bytes`);
    this.hasMore = this.#position < length;
    return this.#root;
  }

  /** Runs the opcodes that start before `end`. */
  #read(bytes: Buffer, end: number): void {
    const start = this.#restPosition;
    while (this.#position - start < end && this.#root === undefined) {
      this.#position += this.#run(bytes, this.#position - start);
    }
    const used = this.#root === undefined ? Math.min(this.#position - start, bytes.length) : bytes.length;
    this.#rest = bytes.subarray(used);
    this.#restPosition += used;
  }

  /** Runs one opcode, and gives its length with its argument. */
  #run(bytes: Buffer, at: number): number {
    const stack = this.#stack;
    const opcode = bytes[at] ?? 0;
    switch (opcode) {
      case 0x68: // BINGET
        return this.#push(this.#recall(bytes.readUInt8(at + 1)), 2);
      case 0x6a: // LONG_BINGET
        return this.#push(this.#recall(bytes.readUInt32LE(at + 1)), 5);
      case 0x94: // MEMOIZE
        return this.#remember(this.#memo.length, 1);
      case 0x71: // BINPUT
        return this.#remember(bytes.readUInt8(at + 1), 2);
      case 0x72: // LONG_BINPUT
        return this.#remember(bytes.readUInt32LE(at + 1), 5);

      case 0x4b: // BININT1
        return this.#push(this.values.addNumber(bytes.readUInt8(at + 1)), 2);
      case 0x4d: // BININT2
        return this.#push(this.values.addNumber(bytes.readUInt16LE(at + 1)), 3);
      case 0x4a: // BININT
        return this.#push(this.values.addNumber(bytes.readInt32LE(at + 1)), 5);
      case 0x47: // BINFLOAT
        return this.#push(this.values.addNumber(bytes.readDoubleBE(at + 1)), 9);
      case 0x8a: // LONG1
        return this.#pushInteger(bytes, at + 2, bytes.readUInt8(at + 1));

      case 0x8c: // SHORT_BINUNICODE
      case 0x55: // SHORT_BINSTRING
        return 2 + this.#pushText(bytes, at + 2, bytes.readUInt8(at + 1));
      case 0x58: // BINUNICODE
      case 0x54: // BINSTRING
        return 5 + this.#pushText(bytes, at + 5, bytes.readUInt32LE(at + 1));
      case 0x8d: // BINUNICODE8
        return 9 + this.#pushText(bytes, at + 9, Number(bytes.readBigUInt64LE(at + 1)));

      case 0x4e: // NONE
      case 0x88: // NEWTRUE
      case 0x89: // NEWFALSE
      case 0x8f: // EMPTY_SET
        return this.#push(NOTHING, 1);
      case 0x43: // SHORT_BINBYTES
        return this.#push(NOTHING, 2 + bytes.readUInt8(at + 1));
      case 0x42: // BINBYTES
      case 0x8b: // LONG4
        return this.#push(NOTHING, 5 + bytes.readUInt32LE(at + 1));
      case 0x8e: // BINBYTES8
      case 0x96: // BYTEARRAY8
        return this.#push(NOTHING, 9 + Number(bytes.readBigUInt64LE(at + 1)));
      case 0x91: // FROZENSET
        stack.length = this.#popMark();
        return this.#push(NOTHING, 1);

      case 0x28: // MARK
        this.#marks.push(stack.length);
        return 1;
      case 0x7d: // EMPTY_DICT
        return this.#push(this.values.addContainer('dict'), 1);
      case 0x5d: // EMPTY_LIST
      case 0x29: // EMPTY_TUPLE
        return this.#push(this.values.addContainer('list'), 1);
      case 0x85: // TUPLE1
      case 0x86: // TUPLE2
      case 0x87: // TUPLE3
        return this.#collect('list', this.#below(opcode - 0x84));
      case 0x74: // TUPLE
      case 0x6c: // LIST
        return this.#collect('list', this.#popMark());
      case 0x64: // DICT
        return this.#collect('dict', this.#popMark());
      case 0x61: // APPEND
        return this.#extend('list', this.#below(1));
      case 0x65: // APPENDS
        return this.#extend('list', this.#popMark());
      case 0x73: // SETITEM
        return this.#extend('dict', this.#below(2));
      case 0x75: // SETITEMS
        return this.#extend('dict', this.#popMark());

      case 0x32: // DUP
        return this.#push(stack.get(this.#below(1)), 1);
      case 0x30: // POP
        stack.length = this.#below(1);
        return 1;
      case 0x31: // POP_MARK
      case 0x90: // ADDITEMS
        stack.length = this.#popMark();
        return 1;
      case 0x95: // FRAME
        return 9;
      case 0x80: // PROTO
        if (bytes.readUInt8(at + 1) <= NEWEST_PROTOCOL) return 2;
        throw notASnapshot(`its protocol is newer than ${NEWEST_PROTOCOL}`);
      case 0x2e: // STOP
        this.#root = stack.get(this.#below(1));
        return 1;
      default:
        throw this.#refuse(opcode);
    }
  }

  #refuse(opcode: number): GpuscopeError {
    const name = CALLING_OPCODES.get(opcode);
    if (!name) return this.#damaged(`0x${opcode.toString(16).padStart(2, '0')} is no opcode for data`);
    return new GpuscopeError(
      'BAD_INPUT',
      `This pickle would run code when loaded (opcode ${name} at byte ${this.#position}), so it is refused, and nothing in it was run. ` +
        'A memory snapshot holds only data: write one with torch.cuda.memory._dump_snapshot().',
    );
  }

  #damaged(reason: string): GpuscopeError {
    return damaged(`at byte ${this.#position}, ${reason}`);
  }

  #push(value: Value, opcodeBytes: number): number {
    this.#stack.push(value);
    return opcodeBytes;
  }

  #pushText(bytes: Buffer, at: number, length: number): number {
    const text = bytes.toString('utf8', at, at + Math.min(length, MOST_TEXT_BYTES));
    return this.#push(this.values.addText(text), length);
  }

  /** Little-endian, in two's complement. */
  #pushInteger(bytes: Buffer, at: number, length: number): number {
    if (length > MOST_INTEGER_BYTES) return this.#push(NOTHING, 2 + length);
    let number = length > 0 ? bytes.readInt8(at + length - 1) : 0;
    for (let index = length - 2; index >= 0; index--) number = number * 256 + bytes.readUInt8(at + index);
    if (Number.isSafeInteger(number)) return this.#push(this.values.addNumber(number), 2 + length);
    const top = BigInt(length > 8 ? bytes.readInt8(at + 8) : 0) << 64n;
    const low = BigInt.asUintN(8 * Math.min(length, 8), bytes.readBigUInt64LE(at));
    return this.#push(this.values.addText(BigInt.asIntN(8 * length, top + low)), 2 + length);
  }

  #remember(index: number, opcodeBytes: number): number {
    // Each entry takes a byte or more, so a larger index can only be meant to exhaust memory.
    if (index > this.#position + 0xff) throw this.#damaged(`memo entry ${index} is out of range`);
    this.#memo.set(index, this.#stack.get(this.#below(1)));
    return opcodeBytes;
  }

  #recall(index: number): Value {
    if (index >= this.#memo.length) throw this.#damaged(`memo entry ${index} was never stored`);
    return this.#memo.get(index);
  }

  /** Where the top `count` items of the stack start. */
  #below(count: number): number {
    if (this.#stack.length < count) throw this.#damaged('an opcode has too few values');
    return this.#stack.length - count;
  }

  #popMark(): number {
    const height = this.#marks.length > 0 ? this.#marks.get(--this.#marks.length) : Infinity;
    if (height > this.#stack.length) throw this.#damaged('an opcode has no mark');
    return height;
  }

  /** Replaces the stack's items from an index on with a container of them. */
  #collect(kind: ContainerKind, from: number): number {
    const container = this.values.addContainer(kind);
    this.#moveInto(container, kind, from);
    return this.#push(container, 1);
  }

  /** Moves the stack's items from an index on into the container below them. */
  #extend(kind: ContainerKind, from: number): number {
    this.#moveInto(from > 0 ? this.#stack.get(from - 1) : NOTHING, kind, from);
    return 1;
  }

  #moveInto(container: Value, kind: ContainerKind, from: number): void {
    if (this.values.kindOf(container) !== kind) throw this.#damaged(`items are added to what is no ${kind}`);
    if (kind === 'dict' && (this.#stack.length - from) % 2 !== 0) throw this.#damaged('a key has no value');
    this.values.append(container, this.#stack, from);
    this.#stack.length = from;
  }
}
