// TensorFlow and JAX share an allocator, and so most of their messages.
import type { Maybe } from '../../../../model/metrics.js';
import * as remarks from '../../../../wording/out-of-memory-remarks.js';
import { DIGIT_BREAK } from '../log-lines.js';
import {
  figure,
  lastFigure,
  matches,
  type MessagePattern,
  nearest,
  says,
  type Statement,
  type Surroundings,
  toNumber,
} from './pattern.js';

const OWNERS = [
  ['jaxlib|jax[/\\\\._]|jaxruntimeerror|xlaruntimeerror|external/(?:xla|tsl|org_tensorflow)|pjrt', 'jax'],
  [
    '(?<!org_|org_tensorflow/)tensorflow[/\\\\.]|keras|resourceexhaustederror|local_(?:tsl|xla)|tf_status',
    'tensorflow',
  ],
] as const;

const HOST_ALLOCATOR = 'allocator \\(?(?:mkl)?cpu|_host_bfc';

const NAMED_TYPE_BYTES = new Map(
  Object.entries({ half: 2, float: 4, double: 8, bool: 1, int: 4, long: 8, char: 1, short: 2 }),
);

function elementBytes(text: string): Maybe {
  const [, bits, name] =
    matches(
      text,
      '\\] and type (?:dt_)?(?:(?:b?float|q?u?int|complex)(8|16|32|64|128)|(half|float|double|bool|int|long|char|short))',
    )[0] ?? [];
  return bits ? Number(bits) / 8 : (NAMED_TYPE_BYTES.get(name ?? '') ?? null);
}

function tensorBytes(text: string): Maybe {
  const [, shape] = matches(text, `^.{0,50}shape\\[([\\d,${DIGIT_BREAK}]{0,200})\\]`)[0] ?? [];
  const bytes = elementBytes(text);
  if (shape === undefined || bytes === null) return null;
  const total = shape.split(',').reduce((product, side) => product * (toNumber(side) ?? 1), bytes);
  return Number.isFinite(total) ? total : null;
}

/** The framework, and the allocator's statistics, which it prints after its warning and before the error. */
function allocator(around: Surroundings, fallback: string, statistics: 'precede' | 'follow'): Statement {
  const [read, text] = statistics === 'precede' ? [lastFigure, around.before] : [figure, around.message];
  const limitBytes = read(text, 'limit: <count>.{0,120}?inuse:');
  const framework = nearest(around, OWNERS, 3000) ?? fallback;
  return {
    framework,
    // The asynchronous allocator prints 0 for "no limit".
    limitBytes: limitBytes === 0 ? null : limitBytes,
    allocatedBytes: read(text, 'limit: \\d{1,20}.{0,120}?inuse: <count>'),
  };
}

function gpuNamed(text: string): Maybe {
  return figure(text, 'device:(?:gpu|dml):<gpu>', 'gpu_<gpu>_bfc', 'gpu_async_<gpu>', 'device ordinal <gpu>');
}

export const TENSORFLOW_PATTERNS: MessagePattern[] = [
  {
    key: 'oom when allocating (?:a|temporary)? tensor',
    read: (around) => {
      const text = around.message.slice(0, 300);
      if (says(text, `device:cpu:|${HOST_ALLOCATOR}`)) return null;
      return {
        ...allocator(around, 'tensorflow', 'precede'),
        framework: 'tensorflow',
        gpu: gpuNamed(text),
        requestedBytes: tensorBytes(text),
      };
    },
  },
  {
    // Before version 1.2, the allocator did not give its name.
    key: '(?:allocator \\(gpu_\\d{1,3}_bfc\\)|bfc_allocator\\.cc:\\d{1,4}\\]) ran out of memory',
    read: (around) => {
      const text = around.message.slice(0, 250);
      return {
        ...allocator(around, 'tensorflow', 'follow'),
        gpu: gpuNamed(text),
        requestedBytes: figure(text, 'rounded to <count>', 'trying to allocate <size>'),
        warningOnly: says(text, 'not a failure|freed_by_count'),
      };
    },
  },
  {
    key: 'out of memory while trying to allocate <size>',
    read: (around) => ({
      ...allocator(around, 'jax', 'precede'),
      gpu: gpuNamed(around.message.slice(0, 150)) ?? lastFigure(around.before, 'gpu_<gpu>_bfc\\) ran out'),
      requestedBytes: figure(around.message, 'allocate <size>'),
    }),
  },
  {
    key: 'failed to allocate request for <size>',
    read: (around) => ({
      ...allocator(around, 'jax', 'precede'),
      gpu: gpuNamed(around.message.slice(0, 120)),
      requestedBytes: figure(around.message.slice(0, 120), '\\(<size>\\)', 'for <size>'),
    }),
  },
  {
    key: 'failed to allocate <size> \\(<size>\\) from device',
    read: (around) => ({
      ...allocator(around, 'tensorflow', 'precede'),
      requestedBytes: figure(around.message, '\\(<size>\\)'),
      warningOnly: true,
    }),
  },
  {
    key: 'cumemallocasync failed to allocate <size>',
    read: (around) => ({
      ...allocator(around, 'tensorflow', 'follow'),
      gpu: lastFigure(around.before.slice(-40), 'gpu_async_<gpu>'),
      requestedBytes: figure(around.message, 'allocate <size>'),
      freeBytes: figure(around.message, 'total memory: <count>/'),
      capacityBytes: figure(around.message, 'total memory: \\d{1,20}/<count>'),
    }),
  },
  {
    key: 'dst tensor is not initialized',
    read: (around) => ({
      ...allocator(around, 'tensorflow', 'precede'),
      gpu: lastFigure(around.before.slice(-150), 'device:gpu:<gpu>'),
      remark: remarks.DATA_SET_COPIED,
    }),
  },
  {
    key: 'resourceexhaustederror.{0,300}?failed to allocate memory',
    read: (around) =>
      says(around.message.slice(0, 400), 'device:cpu:')
        ? null
        : { ...allocator(around, 'tensorflow', 'precede'), gpu: gpuNamed(around.message.slice(0, 400)) },
  },
  {
    key: 'cudasetdevice\\(\\) on gpu:<gpu> failed\\. status: out of memory|implicit initialization on gpu:<gpu> failed\\. status: out of memory',
    read: (around) => ({
      framework: 'tensorflow',
      gpu: figure(around.message, 'gpu:<gpu>'),
      stage: 'loading',
      outsideAllocator: true,
    }),
  },
  {
    // The dump that the allocator prints when it fails, pasted without the error.
    key: 'sum total of in-use chunks: <size>|(?<!_)limit: <count> inuse: <count>',
    read: (around) => {
      if (says(around.before + around.message, HOST_ALLOCATOR)) return null;
      const statistics = allocator(around, 'tensorflow', 'follow');
      return {
        ...statistics,
        gpu: gpuNamed(around.before + around.message),
        allocatedBytes: statistics.allocatedBytes ?? figure(around.message, 'chunks: <size>'),
        limitBytes: statistics.limitBytes ?? figure(around.message, 'memory_limit_: <count>'),
        isFragment: true,
      };
    },
  },
];
