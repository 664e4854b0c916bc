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

const GGML_LIMITS = [
  ['requested buffer size exceeds device', 'buffer'],
  ['cumemaddressreserve', 'address-space'],
] as const;

const GGML_DEVICE = '(?:cuda|rocm|vulkan|sycl)';

export function llamaCpp({ before, message }: Surroundings): Statement {
  return {
    framework: 'llama.cpp',
    stage: nearest({ before: before.slice(-40), message }, GGML_STAGES, 400),
    limit: nearest({ before: before.slice(-160), message }, GGML_LIMITS, 400),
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
    read: (around) =>
      says(around.before.slice(-250), 'on device <gpu>: (?:cuda|hip)malloc failed')
        ? null
        : readGgmlBuffer(around),
  },
  { key: 'device memory allocation of size <count>', read: readGgmlBuffer },
  {
    key: 'context size of \\d.{0,40}?too large for the available vram|available vram is too small to fit the context|not enough vram to fit the model',
    read: ({ message }) => ({
      framework: 'node-llama-cpp',
      stage: message.startsWith('not') ? 'loading' : 'reserving',
      remark: says(message.slice(0, 200), 'vram.{0,20}? cap') ? remarks.VRAM_CAP : null,
    }),
  },
  {
    key: 'memory layout cannot be allocated',
    read: ({ message }) => ({
      framework: 'llama.cpp',
      wrapper: 'ollama',
      stage: 'loading',
      remark: says(message, '^.{29}with num_gpu') ? remarks.LOWER_NUM_GPU : remarks.OLLAMA_LAYOUT,
    }),
  },
  {
    key: 'insufficient vram (?:in split)? for model and cache|insufficient space in device allocation',
    read: () => ({ framework: 'exllama', stage: 'loading' }),
  },
  {
    key: 'not enough memory to handle \\d.{0,40}?(?:prefill|total) tokens',
    read: () => ({ framework: 'tgi', serverStage: 'warm-up' }),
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
  { key: 'out of memory occurred when warming up', read: () => ({ ...vllm, serverStage: 'warm-up' }) },
  {
    key: 'not enough memory\\. please try to increase --mem-fraction-static|loaded weights leave no gpu memory for the kv cache',
    read: () => ({
      framework: 'sglang',
      stage: 'reserving',
      remark: remarks.RAISE_SGLANG_SHARE,
    }),
  },
  {
    key: '(?:prefill|decode) out of memory\\. try to lower your batch size',
    read: ({ message }) => ({
      framework: 'sglang',
      serverStage: message.startsWith('prefill') ? 'prefill' : 'decode',
      overBudget: remarks.KV_CACHE_FULL,
      remark: remarks.SGLANG_POOL,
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
