import { onnxModel } from './onnx.js';

/** A perceptron of 4 MiB, from 1,024 features to 10 classes. */
export function classifierModel(): Buffer {
  return onnxModel({
    inputs: [{ name: 'features', type: 'float32', shape: ['batch', 1024] }],
    output: { name: 'logits', type: 'float32', shape: ['batch', 10] },
    weights: { first: [1024, 1024], second: [1024, 10] },
    nodes: [
      { operator: 'MatMul', inputs: ['features', 'first'], output: 'projected' },
      { operator: 'Relu', inputs: ['projected'], output: 'hidden' },
      { operator: 'MatMul', inputs: ['hidden', 'second'], output: 'logits' },
    ],
  });
}
