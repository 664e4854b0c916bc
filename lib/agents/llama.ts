// node-llama-cpp. Its models and contexts know their size, and every other kind of context is made through `createContext`.
import { pathToFileURL } from 'node:url';
import type { Maybe } from '../model/metrics.js';
import { countMade, type Factory, hookFactory } from './factories.js';
import type { Adapter, Framework } from './framework.js';
import { type CapturedStack, captureStack, framesOf } from './stacks.js';

interface Resource {
  memoryUsage: { ram: number; vram: number };
  onDispose: { createListener(listener: () => void): unknown };
}

interface Llama {
  gpu: string | false;
  loadModel: Factory<Llama, Model>;
  _bindings?: { getGpuDeviceInfo?(): { deviceNames: string[] } };
  _vramOrchestrator?: { markedMemory?: number };
  _ramOrchestrator?: { markedMemory?: number };
}

interface Model extends Resource {
  llama: Llama;
  createContext: Factory<Model, Context>;
}

interface Context extends Resource {
  model: Model;
}

interface Module {
  Llama: { prototype: Llama };
  LlamaModel: { prototype: Model };
}

export const LLAMA_ADDON = 'llama-addon.node';

const PACKAGE_FOLDER = /^(.*[\\/]node-llama-cpp[\\/]dist[\\/])/;

const cudaIndices = new WeakMap<Llama, Maybe>();

/** With several cards it splits a model among them, and does not say how. */
function cudaIndexOf(llama: Llama): Maybe {
  if (!cudaIndices.has(llama)) {
    const isOnOneCard =
      llama.gpu === 'cuda' && llama._bindings?.getGpuDeviceInfo?.().deviceNames.length === 1;
    cudaIndices.set(llama, isOnOneCard ? 0 : null);
  }
  return cudaIndices.get(llama) ?? null;
}

function count(framework: Framework, llama: Llama, made: Resource, captured: CapturedStack): void {
  const bytes = llama.gpu ? made.memoryUsage.vram : made.memoryUsage.ram;
  made.onDispose.createListener(
    countMade(framework, made, { cudaIndex: cudaIndexOf(llama), bytes }, captured),
  );
}

function hookModels(prototype: Model, framework: Framework): void {
  hookFactory(framework, prototype, 'createContext', (context: Context, captured) =>
    count(framework, context.model.llama, context, captured),
  );
}

function hookLlamas(prototype: Llama, framework: Framework): void {
  hookFactory(framework, prototype, 'loadModel', (model: Model, captured) => {
    hookModels(Object.getPrototypeOf(model) as Model, framework);
    count(framework, model.llama, model, captured);
  });
}

/**
 * Hooks the copy that a stack passes through. Its classes are reached only as an ES module, and `import` gives the
 * one that the program has already run.
 */
function hookCopyOn(captured: CapturedStack, framework: Framework): Promise<void> {
  const [folder] = framesOf(captured).flatMap(({ file }) => PACKAGE_FOLDER.exec(file)?.[1] ?? []);
  if (folder === undefined)
    return Promise.reject(new Error('it is part of a bundle. Hand its module to monitor.track'));
  const url = folder.startsWith('file:') ? `${folder}index.js` : pathToFileURL(`${folder}index.js`).href;
  return import(url).then((module: Module) => hookModule(module, framework));
}

function hookModule({ Llama, LlamaModel }: Module, framework: Framework): void {
  hookLlamas(Llama.prototype, framework);
  hookModels(LlamaModel.prototype, framework);
}

/** What was made before the hooks shows only in the total that a `Llama` keeps. */
function countEarlier(llama: Llama, framework: Framework): void {
  const allocator = framework.allocator(cudaIndexOf(llama));
  const total = llama.gpu ? llama._vramOrchestrator : llama._ramOrchestrator;
  let earlierBytes = 0;
  const { refresh } = framework;
  let mostBytes = Infinity;
  framework.refresh = () => {
    refresh();
    const unseenBytes = (total?.markedMemory ?? 0) - (allocator.liveBytes - earlierBytes);
    // The total lags behind a disposal, so that only a fall is believed.
    const bytes = (mostBytes = Math.min(Math.max(0, unseenBytes), mostBytes));
    allocator.change(bytes - earlierBytes, 0);
    earlierBytes = bytes;
  };
  framework.refresh();
}

function hookInstance(llama: Llama, framework: Framework): void {
  const prototype = Object.getPrototypeOf(llama) as Llama;
  if (framework.isHooked(prototype)) return;
  hookLlamas(prototype, framework);
  countEarlier(llama, framework);
  // A model that is already loaded cannot be reached from here, but a getter's stack says where its class is.
  let captured: CapturedStack = {};
  const get = () => void (captured = captureStack(get));
  Reflect.get(prototype, 'gpu', new Proxy({}, { get }));
  // In a bundle, the contexts of the models that are loaded from now on are still seen.
  hookCopyOn(captured, framework).catch(() => undefined);
}

/** What `attach` takes while the addon is being loaded, when there is only a stack to go by. */
export interface LoadingLlama {
  loadedFrom: CapturedStack;
}

export const llama: Adapter = {
  name: 'node-llama-cpp',
  allocatesRarely: true,
  recognises: (handle) => 'LlamaModel' in handle || ('loadModel' in handle && 'getVramState' in handle),
  attach(handle, framework) {
    if ('LlamaModel' in handle) hookModule(handle as Module, framework);
    else if ('loadModel' in handle) hookInstance(handle as Llama, framework);
    else
      hookCopyOn((handle as LoadingLlama).loadedFrom, framework).catch((error: unknown) =>
        framework.fail(error),
      );
  },
};
