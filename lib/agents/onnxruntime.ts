// onnxruntime-node, also the copy inside Transformers.js. It counts no bytes, so a session counts as its model's size.
import { statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename } from 'node:path';
import type { Maybe } from '../model/metrics.js';
import type { Allocator } from './allocator.js';
import { countMade, type Factory, hookFactory } from './factories.js';
import type { Adapter, Framework } from './framework.js';

interface Session {
  release: (this: Session) => unknown;
  run: (this: Session, ...args: unknown[]) => unknown;
}

interface SessionClass {
  create: Factory<SessionClass, Session>;
  prototype: Session;
}

interface Module {
  InferenceSession: SessionClass;
  env?: { versions?: { common?: string } };
}

interface SessionOptions {
  executionProviders?: (string | { name: string; deviceId?: number })[];
}

export const ONNX_ADDON = 'onnxruntime_binding.node';

const live = new WeakMap<Session, { allocator: Allocator; free: () => void }>();

function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

/** With its weights, where they are beside it under the names that the exporters give them. */
function fileBytes(path: string): number {
  let bytes = sizeOf(path) + sizeOf(`${path}.data`) + sizeOf(`${path}_data`);
  for (let part = 1, partBytes; (partBytes = sizeOf(`${path}_data_${part}`)) > 0; part++) bytes += partBytes;
  return bytes;
}

/** The arguments of `create` are a path or bytes, an offset and a length in some forms, and options. */
function modelBytes([model, offset, length]: unknown[]): number {
  if (typeof model === 'string') return fileBytes(model);
  if (typeof length === 'number') return length;
  return (model as ArrayBuffer).byteLength - (typeof offset === 'number' ? offset : 0);
}

function cudaIndexOf([, ...rest]: unknown[]): Maybe {
  const options = rest.find((argument) => typeof argument === 'object') as SessionOptions | undefined;
  const [first = 'cpu'] = options?.executionProviders ?? [];
  const { name, deviceId = 0 } = typeof first === 'string' ? { name: first } : first;
  return name === 'cuda' || name === 'tensorrt' ? deviceId : null;
}

function hookModule({ InferenceSession, env }: Module, framework: Framework): void {
  framework.version ??= env?.versions?.common ?? null;
  hookFactory(framework, InferenceSession, 'create', (session: Session, captured, args) => {
    const cudaIndex = cudaIndexOf(args);
    const free = countMade(framework, session, { cudaIndex, bytes: modelBytes(args) }, captured);
    live.set(session, { allocator: framework.allocator(cudaIndex), free });
  });
  framework.hook(InferenceSession.prototype, 'release', (original) => {
    return function () {
      live.get(this)?.free();
      return original.call(this);
    };
  });
  framework.hook(InferenceSession.prototype, 'run', (original) => {
    return function (...args) {
      framework.calls++;
      live.get(this)?.allocator.step();
      framework.host.poll();
      return original.apply(this, args);
    };
  });
}

function isModule(handle: object): handle is Module {
  return typeof (handle as Partial<Module>).InferenceSession?.create === 'function';
}

/** The classes that belong with an addon. They are loaded before it, so this only looks them up. */
function moduleOfAddon(addonPath: string): object | undefined {
  const require = createRequire(addonPath);
  return require.cache[require.resolve('onnxruntime-common')]?.exports as object | undefined;
}

/** Every copy that the program has loaded. */
export function loadedOnnxRuntimes(): object[] {
  const { cache } = createRequire(process.execPath);
  return Object.keys(cache).flatMap((path) => (basename(path) === ONNX_ADDON && moduleOfAddon(path)) || []);
}

export const onnxruntime: Adapter = {
  name: 'onnxruntime',
  allocatesRarely: true,
  recognises: (handle) => isModule(handle) || ('pipeline' in handle && 'AutoModel' in handle),
  attach(handle, framework) {
    const modules = [handle, ...loadedOnnxRuntimes()].filter(isModule);
    if (modules.length === 0) throw new Error('no copy of onnxruntime-node has been loaded');
    for (const module of modules) hookModule(module, framework);
  },
};
