import type { Maybe } from '../../../../model/metrics.js';
import {
  figure,
  matches,
  type MessagePattern,
  says,
  type Statement,
  type Surroundings,
  toNumber,
} from './pattern.js';

// PyTorch prints 2^64 bytes for a figure that it could not read, and for "no limit".
const NO_VALUE_BYTES = 2 ** 60;
const MESSAGE_CHARACTERS = 3000;

function real(bytes: Maybe): Maybe {
  return bytes !== null && bytes < NO_VALUE_BYTES ? bytes : null;
}

export function pytorch({ before }: Surroundings): Statement {
  return says(before.slice(-600), 'failed to load model - not enough gpu memory')
    ? { framework: 'pytorch', wrapper: 'vllm', stage: 'loading' }
    : { framework: 'pytorch' };
}

function readCachingAllocator(around: Surroundings): Statement {
  const text = around.message.slice(0, MESSAGE_CHARACTERS);
  const allocatedBytes = figure(
    text,
    '<size> already allocated',
    '<size> is allocated',
    'mps allocated: <size>',
  );
  // Up to version 1.3, "cached" was only the idle part of the pool.
  const idleBytes = figure(text, '<size> is reserved by pytorch but', 'free; <size> cached');
  const poolBytes = allocatedBytes === null || idleBytes === null ? null : allocatedBytes + idleBytes;
  return {
    ...pytorch(around),
    gpu: figure(text, 'gpu <gpu>;', 'gpu <gpu> has a', '^.{0,80}b\\. gpu <gpu>'),
    requestedBytes: figure(text, 'tried to allocate (?:more than)? <size>'),
    capacityBytes: figure(text, '<size> total capacity', 'total capaci?ty of <size>'),
    freeBytes: figure(text, '<size> free[;)]', '<size> is free'),
    allocatedBytes,
    reservedBytes: figure(text, '<size> reserved in total', '; <size> reserved') ?? poolBytes,
    limitBytes: real(figure(text, '<size> allowed;', 'max allowed: <size>')),
    processBytes: real(figure(text, 'this process has <size>')),
    listed: matches(text, 'process <count> has <size> memory').flatMap(([, pid, size]) => {
      const bytes = real(toNumber(size));
      return bytes === null ? [] : [{ pid: Number(pid), bytes }];
    }),
  };
}

export const PYTORCH_PATTERNS: MessagePattern[] = [
  {
    key: '(?:(?:cuda|hip|xpu) out of memory.{0,120}?)? tried to allocate (?:more than)? <size>',
    read: (around) => {
      // The host's allocator has the same phrase, and a pasted message often lacks its first sentence.
      const onCard = '^(?:cuda|hip|xpu)|^.{0,60}(?:\\(gpu\\d|gpu\\d{1,3}has a total)';
      const onHost = '^.{0,120}you tried to allocate';
      const named = says(around.before.slice(-40), 'torch\\.(?:cuda\\.)?outofmemoryerror:$');
      return (named || says(around.message, onCard)) && !says(around.message, onHost)
        ? readCachingAllocator(around)
        : null;
    },
  },
  {
    // The same, pasted without the sentence that gives the request.
    key: 'gpu <gpu> has a total capaci?ty of <size>|gpu <gpu>; <size> total capacity',
    read: (around) => ({ ...readCachingAllocator(around), isFragment: true }),
  },
  { key: 'mps backend out of memory', read: readCachingAllocator },
  {
    // The cudaMallocAsync backend.
    key: 'allocation on device <gpu> would exceed allowed memory',
    read: (around) => ({
      ...pytorch(around),
      gpu: figure(around.message, 'on device <gpu>'),
      allocatedBytes: figure(around.message, 'currently allocated: <size>'),
      requestedBytes: figure(around.message, 'requested: <size>'),
      capacityBytes: figure(around.message, 'device limit: <size>'),
      freeBytes: figure(around.message, 'to cuda\\): <size>'),
      limitBytes: real(figure(around.message, 'memory fraction\\): <size>')),
    }),
  },
  { key: 'outofmemoryerror\\W{1,3}allocation on device', read: pytorch },
  {
    // ComfyUI shows that error without its class, and adds a line of its own.
    key: 'allocation on device|this error means you ran out of memory on your gpu|got an oom, unloading all loaded models',
    read: ({ before, message }) =>
      says(message, '^(?!allocation)|^.{18,21}$') ||
      says(before.slice(-20), '(?:!!!|error:|message\\W{1,4})$')
        ? { framework: 'pytorch', isFragment: true }
        : null,
  },
  {
    // The allocator then empties its cache and tries again.
    key: 'memory allocation failed with oom on device <gpu>',
    read: (around) => {
      const text = around.message.slice(0, 160);
      return {
        ...pytorch(around),
        gpu: figure(text, 'on device <gpu>'),
        requestedBytes: figure(text, 'to allocate <size>'),
        freeBytes: figure(text, 'free: <count>'),
        capacityBytes: figure(text, 'total: <count>'),
        warningOnly: true,
      };
    },
  },
  {
    key: 'could not allocate tensor with <size>\\. there is not enough gpu',
    read: (around) => ({
      ...pytorch(around),
      backend: 'directml',
      requestedBytes: figure(around.message, 'with <size>'),
    }),
  },
];
