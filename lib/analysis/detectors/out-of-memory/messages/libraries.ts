import * as remarks from '../../../../wording/out-of-memory-remarks.js';
import { figure, lastFigure, type MessagePattern, says } from './pattern.js';

/** TensorRT's builder skips a tactic that does not fit, and fails only when it has skipped them all. */
const NO_TACTIC_LEFT = 'could not find any implementation';

export const LIBRARY_PATTERNS: MessagePattern[] = [
  {
    key: 'failed to allocate memory for requested buffer of size',
    read: ({ message }) => ({
      framework: 'onnxruntime',
      requestedBytes: figure(message, 'of size <count>'),
      remark: remarks.HOST_ARENA,
    }),
  },
  {
    // What is "available" here is the rest of the arena's limit, not the card's free memory.
    key: 'available memory of .{1,24}? is smaller than requested bytes of',
    read: ({ message }) => ({
      framework: 'onnxruntime',
      requestedBytes: figure(message, 'bytes of <count>'),
      remark: remarks.ARENA_LIMIT,
    }),
  },
  {
    key: '(?:cuda|hip) failure 2: out of memory',
    read: ({ message }) =>
      says(message.slice(0, 500), 'expr=cuda(?:mallochost|hostalloc)')
        ? null
        : { framework: 'onnxruntime', gpu: figure(message.slice(0, 100), 'gpu=<gpu>') },
  },
  {
    key: 'out of memory (?:allocating <size> \\(allocated so far|to allocate <size> \\(total)',
    read: ({ message }) => ({
      framework: 'cupy',
      requestedBytes: figure(message, 'allocat(?:e|ing) <size>'),
      allocatedBytes: figure(message.slice(0, 200), 'so far: <size>'),
      limitBytes: figure(message.slice(0, 200), 'limit set to: <size>'),
      allocatedIsLoose: true,
    }),
  },
  {
    key: 'out of memory error on gpu <gpu>',
    read: ({ message }) => ({
      framework: 'paddle',
      gpu: figure(message, 'on gpu <gpu>'),
      requestedBytes: figure(message, 'cannot allocate <size>'),
      allocatedBytes: figure(message, '<size> memory has been allocated', 'state: allocated=<size>'),
      reservedBytes: figure(message, ', reserved=<size>'),
      freeBytes: figure(message, 'available memory is (?:only)? <size>', 'state: available=<size>'),
      capacityBytes: figure(message, ', total=<size>'),
      // The older message counts the whole card as allocated.
      allocatedIsLoose: !says(message, 'state: allocated='),
    }),
  },
  {
    key: 'enforce allocating <= available failed, <count> >',
    read: ({ message }) => ({
      framework: 'paddle',
      requestedBytes: figure(message, 'failed, <count>'),
      freeBytes: figure(message, '\\d > <count>'),
    }),
  },
  {
    key: 'tactic device request: <size>',
    read: ({ message }) => ({
      framework: 'tensorrt',
      requestedBytes: figure(message, 'request: <size>'),
      warningOnly: !says(message, NO_TACTIC_LEFT),
    }),
  },
  {
    key: 'user allocator error allocating <count>-byte',
    read: ({ before, message }) => ({
      framework: 'tensorrt',
      requestedBytes: figure(message, 'allocating <count>'),
      warningOnly: says(before.slice(-200), 'skipping tactic') && !says(message, NO_TACTIC_LEFT),
    }),
  },
  {
    key: 'requested amount of (?:gpu)? memory \\(<size>\\)',
    read: ({ message }) => ({
      framework: 'tensorrt',
      requestedBytes: figure(message, '\\(<size>\\)'),
      stage: says(message.slice(0, 500), 'deserializ') ? 'loading' : null,
      warningOnly: says(message.slice(0, 500), 'skipping tactic') && !says(message, NO_TACTIC_LEFT),
    }),
  },
  {
    key: 'out_of_memory: cuda error (?:\\(failed to allocate <size>\\))? at',
    read: ({ message }) => ({
      framework: 'rmm',
      requestedBytes: figure(message.slice(0, 80), 'allocate <size>'),
    }),
  },
  {
    key: 'rmm failure at.{0,300}?maximum pool size exceeded',
    read: ({ message }) => ({
      framework: 'rmm',
      requestedBytes: figure(message.slice(0, 420), 'failed to allocate <size>'),
      remark: remarks.RMM_POOL,
    }),
  },
  {
    key: 'failed to cuda calloc (?:async)? <size>',
    read: ({ before, message }) =>
      says(before.slice(-1000) + message.slice(0, 500), 'out of memory')
        ? {
            framework: says(before, 'torch') ? 'pytorch' : null,
            gpu: lastFigure(before.slice(-80), ':\\d{1,10}\\[<gpu>\\]'),
            requestedBytes: figure(message, '<size>'),
            remark: remarks.NCCL_ROOM,
          }
        : null,
  },
];
