/** Small float32 values with no pattern that a runtime could fold away, and the same at every call. */
export function weights(shape: number[]): Buffer {
  const count = shape.reduce((product, length) => product * length, 1);
  return Buffer.from(Float32Array.from({ length: count }, (_, index) => Math.sin(index * index) / 32).buffer);
}
