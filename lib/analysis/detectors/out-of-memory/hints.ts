// Errors that are often for want of GPU memory, but have other causes too, and so get no explanation.
import * as remarks from '../../../wording/out-of-memory-remarks.js';
import { says } from './messages/pattern.js';

const HINTS = [
  [
    'create cu(?:dnn|blas)\\w{0,2} handle|cu(?:dnn|blas)_status_(?:not_initialized|internal_error)|blas \\w{1,12} launch failed',
    remarks.LIBRARY_HINT,
  ],
  [
    'failed to get convolution algorithm|unable to find (?:a valid cudnn algorithm|an engine to execute)',
    remarks.LIBRARY_HINT,
  ],
  ['model requires more system memory', remarks.OLLAMA_HOST_HINT],
  ['this may be due to resource limitations|llama runner process has terminated', remarks.OLLAMA_RUNNER_HINT],
  ['failed to allocate (?:buffer for kv cache|compute \\w{0,2} buffers)', remarks.GGML_BUFFER_HINT],
  ['887a000[56]|dxgi_error_device_(?:removed|hung)|error_?device_?lost', remarks.DEVICE_LOST_HINT],
] as const;

export function hintIn(squashed: string): string | null {
  return HINTS.find(([clue]) => says(squashed, clue))?.[1] ?? null;
}
