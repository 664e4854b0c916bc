// Writes ONNX models. The field numbers are those of onnx.proto.
import { weights } from './weights.js';

const IR_VERSION = 8;
const OPSET_VERSION = 13;
const ELEMENT_TYPES = { float32: 1, int64: 7 };
const WIRE_TYPES = { varint: 0, lengthDelimited: 2 };

interface Value {
  name: string;
  type: keyof typeof ELEMENT_TYPES;
  /** A name stands for a length that each call chooses. */
  shape: (number | string)[];
}

export interface Graph {
  inputs: Value[];
  output: Value;
  /** The shape of each weight, by name. */
  weights: Record<string, number[]>;
  nodes: { operator: string; inputs: string[]; output: string }[];
}

function varint(value: number): Buffer {
  const bytes = [];
  for (; value >= 128; value = Math.floor(value / 128)) bytes.push(128 + (value % 128));
  return Buffer.from([...bytes, value]);
}

/** A protobuf field. An array is a nested message, given as its fields. */
function field(number: number, value: number | string | Buffer | Buffer[]): Buffer {
  if (typeof value === 'number')
    return Buffer.concat([varint(8 * number + WIRE_TYPES.varint), varint(value)]);
  const body = Array.isArray(value) ? Buffer.concat(value) : Buffer.from(value);
  return Buffer.concat([varint(8 * number + WIRE_TYPES.lengthDelimited), varint(body.length), body]);
}

function valueInfoProto({ name, type, shape }: Value): Buffer[] {
  const dimensions = shape.map((length) => field(1, [field(typeof length === 'number' ? 1 : 2, length)]));
  const tensorType = [field(1, ELEMENT_TYPES[type]), field(2, dimensions)];
  return [field(1, name), field(2, [field(1, tensorType)])];
}

function tensorProto(name: string, shape: number[]): Buffer[] {
  const dimensions = shape.map((length) => field(1, length));
  return [...dimensions, field(2, ELEMENT_TYPES.float32), field(8, name), field(9, weights(shape))];
}

function nodeProto({ operator, inputs, output }: Graph['nodes'][number]): Buffer[] {
  return [...inputs.map((name) => field(1, name)), field(2, output), field(4, operator)];
}

export function onnxModel(graph: Graph): Buffer {
  const graphProto = [
    ...graph.nodes.map((node) => field(1, nodeProto(node))),
    field(2, 'tiny'),
    ...Object.entries(graph.weights).map(([name, shape]) => field(5, tensorProto(name, shape))),
    ...graph.inputs.map((input) => field(11, valueInfoProto(input))),
    field(12, valueInfoProto(graph.output)),
  ];
  return Buffer.concat([field(1, IR_VERSION), field(7, graphProto), field(8, [field(2, OPSET_VERSION)])]);
}
