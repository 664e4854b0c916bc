// How the places that allocate are named, wherever they show, and what to do about one that leaks.
import type { GrowingSite, Site, StackFrame } from '../model/allocations.js';
import { printable } from '../model/printable.js';
import { formatBytes } from '../model/units.js';
import { formatByteRate, sentences } from './phrasing.js';

/** A label and its text, such as `held by` and `meter.outputs, a list of 212 tensors`. */
export interface SiteFact {
  label: string;
  value: string;
}

const ALLOCATOR_TITLES = new Map([
  ['pytorch', 'PyTorch'],
  ['tensorflow', 'TensorFlow'],
  ['tfjs', 'TensorFlow.js'],
  ['jax', 'JAX'],
  ['cupy', 'CuPy'],
  ['onnxruntime', 'ONNX Runtime'],
]);

/** `tfjs` for `tfjs#2`. */
export function allocatorKind(allocator: string): string {
  return allocator.replace(/#\d+$/, '');
}

/** `PyTorch` for `pytorch`. */
export function nameAllocator(allocator: string): string {
  const kind = allocatorKind(allocator);
  return ALLOCATOR_TITLES.get(kind) ?? printable(kind);
}

/** A package's file from the package's name on, one under `folder` from there, and any other in full. With no folder, the name alone. */
function shortPath(file: string, folder: string | undefined): string {
  const path = file.replace(/^file:\/\//, '');
  const inPackage = path.replace(/^.*[\\/](site-packages|dist-packages|node_modules)[\\/]/, '');
  if (inPackage !== path) return inPackage;
  if (folder === undefined) return path.replace(/^.*[\\/]/, '');
  const isInFolder = path.startsWith(folder) && /[\\/]/.test(path.charAt(folder.length));
  return isInFolder ? path.slice(folder.length + 1) : path;
}

function isNamed(name: string | null): name is string {
  return name !== null && !/^$|<(module|anonymous)>$/.test(name);
}

/** A frame's function, or its file where that has no name. */
export function nameFunction({ file, name }: StackFrame): string {
  return printable(isNamed(name) ? name : shortPath(file, undefined));
}

/** `train.py:41, in evaluate`. Given the reader's working `folder`, the path is one that opens from there. */
export function nameFrame({ file, line, name }: StackFrame, folder?: string): string {
  const place = `${shortPath(file, folder)}${line > 0 ? `:${line}` : ''}`;
  return printable(`${place}${isNamed(name) ? `, in ${name}` : ''}`);
}

/** `54 MiB a step`, or where nothing was counted `3 MiB/s`. `unit` defaults to a call of its tag, or a step. */
export function siteRate(site: GrowingSite, unit = site.tag === null ? 'a step' : 'a call'): string {
  if (site.bytesPerStep) return `${formatBytes(site.bytesPerStep)} ${unit}`;
  if (site.bytesPerSecond) return formatByteRate(site.bytesPerSecond);
  return site.grownBytes > 0 ? `${formatBytes(site.grownBytes)} more` : `${site.count} live`;
}

/** Where a site allocates, under which tag, and what holds its memory. */
export function siteFacts({ frame, tag, heldBy }: Site, folder?: string): SiteFact[] {
  return [
    { label: 'allocated at', value: frame ? nameFrame(frame, folder) : 'no known line' },
    ...(tag === null ? [] : [{ label: 'under the tag', value: printable(tag) }]),
    ...(heldBy === null ? [] : [{ label: 'held by', value: printable(heldBy) }]),
  ];
}

/** The same within a sentence: `allocated at train.py:41, in evaluate; held by kept, a list of 9 tensors`. */
export function describeSite(site: Site): string {
  return siteFacts(site)
    .map(({ label, value }) => `${label} ${value}`)
    .join('; ');
}

/** For the frameworks whose objects must be freed by a call, which dropping them does not replace. */
const FREEING_CALLS = new Map([
  ['tfjs', 'dispose()'],
  ['onnxruntime', 'release()'],
  ['transformers.js', 'dispose()'],
  ['node-llama-cpp', 'dispose()'],
]);

const UNHELD_ADVICE = new Map([
  ['tfjs', 'Make that tensor inside tf.tidy(), or call dispose() on it when it is done with.'],
  ['onnxruntime', 'Create one session and reuse it, or call release() on each when it is done with.'],
  ['transformers.js', 'Create one pipeline and reuse it, or call dispose() on each when it is done with.'],
  ['node-llama-cpp', 'Create one context and reuse it, or call dispose() on each when it is done with.'],
]);

/** Its line does dispose of the last one, so the usual advice would change nothing. */
const GROWING_TENSOR_ADVICE =
  'That line keeps making one tensor larger. Gather the pieces in an array, with dataSync(), or keep only the latest rows.';

/** The next steps for a site that leaks, by what holds its memory and by its framework. */
export function adviseSite({ allocator, heldBy, stack, count }: Site): string[] {
  // Its pipelines keep their ONNX sessions to themselves.
  const isPipeline = stack.some(({ file }) => /@(huggingface|xenova)[\\/]transformers[\\/]/.test(file));
  const kind = isPipeline ? 'transformers.js' : allocatorKind(allocator);
  const freeingCall = FREEING_CALLS.get(kind);
  if (heldBy === null) {
    if (kind === 'tfjs' && count === 1) return [GROWING_TENSOR_ADVICE];
    return [
      UNHELD_ADVICE.get(kind) ?? 'Find what keeps the result of that line, and let go of it after each step.',
    ];
  }
  const [, path = heldBy, shape = ''] = /^(.*), (an? .*)$/.exec(heldBy) ?? [];
  const holder = printable(path);
  if (freeingCall !== undefined) {
    return sentences(
      `Limit what ${holder} keeps, and call ${freeingCall} on each entry that you take out of it.`,
      UNHELD_ADVICE.get(kind),
    );
  }
  if (/\bgraphs?\b/.test(shape)) {
    return [
      `Keep no graph in ${holder}: take .item() or .detach() of what goes into it, or compute that under torch.no_grad().`,
    ];
  }
  const onCpu = `a number or a copy on the CPU${kind === 'pytorch' ? ' (.item(), .detach().cpu())' : ''}`;
  return [
    /^an? \w*(dict|cache|map)/i.test(shape)
      ? `Take entries out of ${holder} once they are done with, or limit its size; or keep ${onCpu} there.`
      : `Keep ${onCpu} in ${holder}, or clear it.`,
  ];
}
