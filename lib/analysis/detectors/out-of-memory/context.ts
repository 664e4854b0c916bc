// What the text around a message adds to it: who ran the framework, on what, and what it had logged.
import type { Maybe } from '../../../model/metrics.js';
import type { OomExplanation } from '../../../model/oom.js';
import { matches, nearest, says, type Statement, type Surroundings, toNumber } from './messages/pattern.js';
import { serverStageOf } from './stage.js';

const SLASH = '[/\\\\]';

// The first that matches wins, since TGI and SGLang borrow kernels from the later ones.
const WRAPPERS: readonly (readonly [clue: string, over: string, wrapper: OomExplanation['wrapper']])[] = [
  [`comfyui|${SLASH}comfy${SLASH}|this error means you ran out|got an oom, unloading`, 'pytorch', 'comfyui'],
  ['text_generation_(?:server|launcher|router)|--max-batch-prefill-tokens', 'pytorch', 'tgi'],
  [`${SLASH}sglang${SLASH}|--mem-fraction-static`, 'pytorch', 'sglang'],
  [`${SLASH}vllm${SLASH}|vllm engine|gpu_memory_utilization|occurred when warming up`, 'pytorch', 'vllm'],
  [`${SLASH}exllama(?:v\\d)?${SLASH}`, 'pytorch', 'exllama'],
  ['node-llama-cpp', 'llama.cpp', 'node-llama-cpp'],
  [
    'ollama|llama runner|source=\\w{1,20}\\.go:|error was encountered while running the model|responseerror',
    'llama.cpp',
    'ollama',
  ],
  ['tf_status|tfjs', 'tensorflow', 'tfjs'],
];
/** A traceback through a server is about this long. */
const WRAPPER_REACH = 6000;
const SERVERS: readonly unknown[] = ['vllm', 'sglang', 'tgi'];

const BACKENDS = [
  ['cuda (?:out of|error|malloc|failure)|allocate cuda\\d', 'cuda'],
  ['hip (?:out of|error|malloc|failure)|rocm(?: error|\\d)', 'rocm'],
  ['xpu out of|sycl\\d', 'xpu'],
  ['mps backend|kiogpucommand', 'metal'],
  ['ggml_vulkan|vulkan\\d|vk::|(?<!failed with)vk_error|erroroutofdevicememory', 'vulkan'],
  ['device:dml:', 'directml'],
  // Dawn, the WebGPU of Node and Chrome, words the errors of the interface beneath it like this.
  ['(?:vk|d3d12).{1,60}?failed with|webgpu|wgpu|gpuoutofmemoryerror', 'webgpu'],
] as const;
const BACKEND_REACH = 200;
/** These number a machine's adapters in their own way, integrated ones included. */
const WITHOUT_ORDINAL: readonly unknown[] = ['vulkan', 'directml', 'webgpu'];

// What servers log about a card before they load a model. `card` is its ordinal or UUID, where there may be several.
const SIZE = '(?<amount>\\d[\\d.]{0,12}[kmgt]i?b)';
const LOGGED = {
  capacityBytes: [
    `msg="inference compute" id=(?<card>[\\w-]{1,48}?) (?:filter_id|library)=(?!cpu).{0,300}?total="${SIZE}`,
    `device (?<card>\\d{1,2}): .{0,120}?, vram: ${SIZE}`,
  ],
  freeBeforeBytes: [
    `using device \\w{1,8}?(?<card>\\d{1,2}) \\(.{1,120}?- ${SIZE} free`,
    `msg="gpu memory" id=(?<card>[\\w-]{1,48}?) library=.{0,60}?free="${SIZE}`,
    `device memory vs\\. ${SIZE} of free`,
    `memory\\.available="\\[?${SIZE}\\]?"`,
    `load weight begin\\. avail mem=${SIZE}`,
  ],
  neededBytes: [`projected to use ${SIZE} of device`, `memory\\.required\\.allocations="\\[${SIZE}\\]`],
};

/** The last figure for the card that failed, from the first wording that gives one. */
function logged(before: string, sources: readonly string[], gpu: Maybe): Maybe {
  for (const source of sources) {
    const lines = matches(before, source).map(({ groups }) => groups ?? {});
    const cards = new Set(lines.map(({ card }) => card));
    const line = lines.findLast(({ card }) => cards.size === 1 || card === String(gpu));
    if (line) return toNumber(line.amount);
    // A figure for several cards together says nothing of the one that failed.
    if (cards.size > 1) return null;
  }
  return null;
}

function wrapperOf({ framework }: Statement, { before, message }: Surroundings): OomExplanation['wrapper'] {
  const text = before.slice(-WRAPPER_REACH) + message;
  return WRAPPERS.find(([clue, over]) => over === framework && says(text, clue))?.[2] ?? null;
}

/** Adds what the text around a message says. The message's own words come first. */
export function inContext(statement: Statement, around: Surroundings): Statement {
  const wrapper = statement.wrapper ?? wrapperOf(statement, around);
  const backend = statement.backend ?? nearest(around, BACKENDS, BACKEND_REACH);
  const isServer = SERVERS.includes(wrapper ?? statement.framework);
  const serverStage = statement.serverStage ?? (isServer ? serverStageOf(around) : null);
  const gpu = statement.gpu ?? null;
  const log = isServer || statement.framework === 'llama.cpp' ? around.before : '';
  return {
    ...statement,
    wrapper,
    ...(backend && { backend }),
    gpu: WITHOUT_ORDINAL.includes(backend) ? null : gpu,
    serverStage,
    ...((serverStage === 'warm-up' || serverStage === 'graph-capture') && { stage: 'reserving' }),
    capacityBytes: statement.capacityBytes ?? logged(log, LOGGED.capacityBytes, gpu),
    freeBeforeBytes: logged(log, LOGGED.freeBeforeBytes, gpu),
    neededBytes: logged(log, LOGGED.neededBytes, gpu),
  };
}
