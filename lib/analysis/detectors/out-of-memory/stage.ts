import type { OomServerStage, OomStage } from '../../../model/oom.js';
import { matches, nearest, says, type Surroundings } from './messages/pattern.js';

// "line 12, in f" from Python, "a.py:12 in f" from Rich, and "a.py:12, in Class.f(" or "a.py in f(" from IPython.
const FRAME = '(?:line \\d{1,6},|\\.py(?::\\d{1,6},?)?) in (?:\\w{1,60}\\.)?';

const PYTHON_CLUES = [
  [
    `${FRAME}_?(?:from_pretrained|load_(?:state_dict|model|weights|checkpoint|pretrained)|cuda_deserialize|legacy_load|add_weight|lazy_init)`,
    'loading',
  ],
  [
    'module\\.py.{0,20}? in (?:module\\.)?(?:_apply|convert|cuda|to)|\\._apply\\((?:fn|convert|lambda)|torch\\.load\\(|(?:model|net)\\w{0,20}(?:\\([^()]{0,80}\\))?\\.(?:cuda\\(|to\\()',
    'loading',
  ],
  [`${FRAME}_?(?:initialize_kv_cache|allocate_kv_cache|init_cache_engine|capture_model)`, 'reserving'],
  [`${FRAME}(?:forward|_call_impl|generate|predict|train_step|training_step|compute_loss)`, 'forward'],
  [`${FRAME}backward|run_backward|\\.backward\\(`, 'backward'],
  [
    `${FRAME}_(?:init_group|(?:multi|single)_tensor_)|optim[/\\\\]{1,2}(?:adam|sgd|rmsprop)|exp_avg`,
    'optimizer',
  ],
] as const;

// A JavaScript stack follows its message, as does the graph node that TensorFlow names.
const LATER_CLUES = [
  [
    'at (?:async)? [\\w.]{0,60}(?:load(?:layers|graph|saved)?model|loadweights|from_pretrained|inferencesession\\.create|createinferencesession)',
    'loading',
  ],
  ['node [\\w/]{0,120}/initializer/|exception during initialization', 'loading'],
  [
    'at (?:async)? [\\w.]{0,60}\\.(?:predict|fit|trainonbatch|execute|generate)|while running \\w{1,40} node',
    'forward',
  ],
  ['node (?:gradient_tape|gradients)/|at [\\w.]{0,60}backpropagategradients', 'backward'],
] as const;

// The first that matches wins, since a server warms up and captures graphs by running its prefill and decode.
const SERVER_CLUES = [
  [
    `${FRAME}_?(?:capture|cuda_graph_warmup)|cuda[/\\\\]{1,2}graphs\\.py|capture cuda graph failed|cuda graph warmup failed`,
    'graph-capture',
  ],
  [
    `${FRAME}_?(?:warm_?up|profile_run|dummy_(?:sampler_)?run|determine_(?:num_)?available|compile_or_warm_up)|method warmup`,
    'warm-up',
  ],
  [`${FRAME}_?(?:forward_extend|prefill)|method prefill`, 'prefill'],
  [`${FRAME}_?(?:forward_decode|decode)|method decode`, 'decode'],
] as const;

/** How far its innermost frame may stand from the message that a traceback belongs to. */
const FRAME_REACH = 1200;

function tracebackOf(before: string): string {
  const start = matches(before, 'traceback \\(most recent call last').at(-1)?.index ?? before.length - 4000;
  const traceback = before.slice(Math.max(0, start));
  // A fragment of a traceback may keep only the source line before the message.
  if (!says(traceback.slice(-FRAME_REACH), FRAME)) return traceback.slice(-120);
  // Another error line in between means that the frames belong to that one.
  const lastFrame = matches(traceback, FRAME).at(-1)?.index ?? 0;
  return says(traceback.slice(lastFrame, -60), '(?:value|key|type|import|os|index)error:') ? '' : traceback;
}

/** What the program was doing when it failed, from the innermost frame that tells. */
export function stageOf({ before, message }: Surroundings): OomStage | null {
  const traceback = tracebackOf(before);
  const later = message.slice(0, 1500);
  return (
    nearest({ before: traceback, message: '' }, PYTHON_CLUES, traceback.length) ??
    nearest({ before: before.slice(-400), message: later }, LATER_CLUES, later.length + 400) ??
    // With no pass under way, a constructor that allocates on the card is building the model.
    (says(traceback, `${FRAME}__init__`) ? 'loading' : null)
  );
}

/** What an inference server was doing when it failed. */
export function serverStageOf({ before, message }: Surroundings): OomServerStage | null {
  const traceback = tracebackOf(before);
  const stage = SERVER_CLUES.find(([clue]) => says(traceback + before.slice(-200), clue))?.[1];
  if (stage || says(traceback, FRAME)) return stage ?? null;
  // With no traceback, go by the lines beside the error. Some consoles list the newest first.
  const beside = before.slice(-FRAME_REACH) + message.slice(0, FRAME_REACH);
  const isCapturing =
    says(beside, 'capturing (?:the model for)? cuda graph') && !says(beside, 'capturing finished');
  return isCapturing ? 'graph-capture' : null;
}
