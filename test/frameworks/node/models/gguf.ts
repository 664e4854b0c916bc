// Writes GGUF files, version 3, with float32 tensors.
import { weights } from './weights.js';

const VERSION = 3;
const ALIGNMENT_BYTES = 32;
const FLOAT32_TENSOR = 0;
const ARRAY = 9;

function number(bytes: number, write: (buffer: Buffer) => void): Buffer {
  const buffer = Buffer.alloc(bytes);
  write(buffer);
  return buffer;
}

const uint32 = (value: number) => number(4, (buffer) => buffer.writeUInt32LE(value));
const int32 = (value: number) => number(4, (buffer) => buffer.writeInt32LE(value));
const float32 = (value: number) => number(4, (buffer) => buffer.writeFloatLE(value));
const uint64 = (value: number) => number(8, (buffer) => buffer.writeBigUInt64LE(BigInt(value)));
const string = (text: string) => Buffer.concat([uint64(Buffer.byteLength(text)), Buffer.from(text)]);
const padded = (bytes: Buffer) =>
  Buffer.concat([bytes], Math.ceil(bytes.length / ALIGNMENT_BYTES) * ALIGNMENT_BYTES);

function typed<Value>(code: number, encode: (value: Value) => Buffer) {
  return (value: Value | Value[]): Buffer =>
    Buffer.concat(
      Array.isArray(value)
        ? [uint32(ARRAY), uint32(code), uint64(value.length), ...value.map(encode)]
        : [uint32(code), encode(value)],
    );
}

/** Each encodes a metadata value, or an array of them, with its type. */
export const as = {
  uint32: typed(4, uint32),
  int32: typed(5, int32),
  float32: typed(6, float32),
  string: typed(8, string),
};

/** Shapes are in GGUF's order, with the innermost length first. */
export function ggufModel(metadata: Record<string, Buffer>, shapes: Record<string, number[]>): Buffer {
  const [entries, tensors] = [Object.entries(metadata), Object.entries(shapes)];
  const header = [Buffer.from('GGUF'), uint32(VERSION), uint64(tensors.length), uint64(entries.length)];
  for (const [key, value] of entries) header.push(string(key), value);
  let offsetBytes = 0;
  const data = tensors.map(([name, shape]) => {
    header.push(string(name), uint32(shape.length), ...shape.map(uint64));
    header.push(uint32(FLOAT32_TENSOR), uint64(offsetBytes));
    const values = padded(weights(shape));
    offsetBytes += values.length;
    return values;
  });
  return Buffer.concat([padded(Buffer.concat(header)), ...data]);
}
