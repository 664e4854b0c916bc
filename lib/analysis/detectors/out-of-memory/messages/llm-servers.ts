import * as remarks from '../../../../wording/out-of-memory-remarks.js';
import {
  figure,
  matches,
  type MessagePattern,
  nearest,
  says,
  type Statement,
  type Surroundings,
} from './pattern.js';

const GGML_STAGES = [
  ['error loading model|unable to allocate \\w{1,12} buffer', 'loading'],
  [
    'buffer for kv cache|kv_cache_init\\(\\) failed|allocate compute \\w{0,2} buffers|ggml_gallocr_reserve',
    'reserving',
  ],
] as const;

const GGML_DEVICE = '(?:cuda|rocm|vulkan|sycl)';

export function llamaCpp({ before, message }: Surroundings): Statement {
  const inNode = says(before.slice(-1000) + message, 'node-llama-cpp');
  return {
    framework: 'llama.cpp',
    wrapper: inNode ? 'node-llama-cpp' : null,
    stage: nearest({ before: before.slice(-40), message }, GGML_STAGES, 400),
  };
}

function readGgmlBuffer(around: Surroundings): Statement {
  const text = around.message.slice(0, 400);
  const rounded = figure(text, '^allocating <size>');
  const exact = figure(
    text,
    'buffer of size <count>',
    'allocation of size <size>',
    'allocation of size <count>',
  );
  // The exact size is on the next line, if that line is about the same buffer.
  const agree = exact !== null && (rounded === null || Math.abs(exact - rounded) < 2 ** 14);
  return {
    ...llamaCpp(around),
    gpu: figure(text, 'on device <gpu>', `allocate ${GGML_DEVICE}<gpu>`),
    requestedBytes: agree ? exact : rounded,
    warningOnly: says(text, 'retrying without pipeline parallelism'),
  };
}

const vllm: Statement = { framework: 'vllm', stage: 'reserving' };

export const LLM_SERVER_PATTERNS: MessagePattern[] = [
  { key: 'allocating <size> on device <gpu>: (?:cuda|hip)malloc failed', read: readGgmlBuffer },
  {
    key: `(?:failed|unable) to allocate ${GGML_DEVICE}\\d{1,3} buffer`,
    // After the line above, this one only repeats it.
    read: (around) => (says(around.before.slice(-250), 'malloc failed') ? null : readGgmlBuffer(around)),
  },
  { key: 'device memory allocation of size <count>', read: readGgmlBuffer },
  {
    key: 'context size of \\d.{0,40}?too large for the available vram|available vram is too small to fit the context|not enough vram to fit the model',
    read: ({ message }) => ({
      framework: 'node-llama-cpp',
      stage: message.startsWith('not') ? 'loading' : 'reserving',
    }),
  },
  {
    // Every healthy start logs the same words, but for the last four.
    key: 'free memory on device (?:\\w{1,8}:\\d{1,3})? \\([\\d.]{1,12}/.{1,20}?\\) on startup is less than',
    read: readRefusalToStart,
  },
  {
    key: 'max seq len \\(<count>\\) is larger than the maximum number of tokens',
    read: ({ message }) => {
      const room = figure(message, 'kv cache \\(<count>\\)');
      return {
        ...vllm,
        overBudget: remarks.sequenceTooLong(figure(message, '\\(<count>\\)')),
        remark: remarks.lowerModelLength(room),
      };
    },
  },
  {
    key: 'kv cache is needed, which',
    read: ({ before, message }) => ({
      ...vllm,
      requestedBytes: figure(before.slice(-40), '<size>$'),
      limitBytes: figure(message, 'cache memory \\(<size>'),
      overBudget: remarks.REQUEST_OVER_BUDGET,
      remark: remarks.lowerModelLength(figure(message, 'maximum model length is <count>')),
    }),
  },
  {
    key: 'no available memory for the cache blocks',
    read: () => ({
      ...vllm,
      overBudget: remarks.NO_BUDGET_LEFT,
      remark: remarks.RAISE_VLLM_SHARE,
    }),
  },
  { key: 'out of memory occurred when warming up', read: () => vllm },
  {
    key: 'not enough memory\\. please try to increase --mem-fraction-static',
    read: () => ({
      framework: 'sglang',
      stage: 'reserving',
      remark: remarks.RAISE_SGLANG_SHARE,
    }),
  },
];

function readRefusalToStart({ message }: Surroundings): Statement {
  const freeBytes = freeAtStartUp(message);
  const capacityBytes = figure(message, '/<size>\\)');
  const freeShare = Math.floor((100 * (freeBytes ?? 0)) / (capacityBytes ?? Infinity)) / 100;
  return {
    ...vllm,
    gpu: figure(message, '^.{0,26}:<gpu>\\('),
    freeBytes,
    capacityBytes,
    requestedBytes: figure(message, 'utilization \\([\\d.]{1,20}, <size>\\)'),
    refusedAtStart: true,
    // With less than half of the card, the neighbour is the thing to change.
    ...(freeShare >= 0.5 && { remark: remarks.lowerVllmShare(freeShare) }),
  };
}

/** "(7.5/80 GiB)" has one unit for both numbers. */
function freeAtStartUp(message: string): number | null {
  const [, amount = '', unit = ''] = matches(message, '\\(([\\d.]{1,12})/.{1,14}?([kmgt]i?b)\\)')[0] ?? [];
  return figure(amount + unit, '<size>');
}
