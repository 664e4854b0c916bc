// What `run` preloads into a job. It waits for the job to load a framework, and until then costs nothing.
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename } from 'node:path';
import { Agent } from './agent.js';
import type { Adapter } from './framework.js';
import { llama, LLAMA_ADDON, type LoadingLlama } from './llama.js';
import { ONNX_ADDON, onnxruntime } from './onnxruntime.js';
import { tagRoutes } from './routes.js';
import { captureStack } from './stacks.js';
import { ENGINE_GLOBAL, tfjs } from './tfjs.js';

let tagsRoutes = false;

function follow(adapter: Adapter, handle: object): void {
  const agent = Agent.shared;
  agent.track(adapter, handle, false);
  if (!tagsRoutes) tagRoutes(agent.tags);
  tagsRoutes = true;
}

function awaitEngine(): void {
  const loaded = Reflect.get(globalThis, ENGINE_GLOBAL) as object | undefined;
  if (loaded) {
    follow(tfjs, loaded);
    return;
  }
  Object.defineProperty(globalThis, ENGINE_GLOBAL, {
    configurable: true,
    get: () => undefined,
    set(this: object, value: unknown) {
      Object.defineProperty(this, ENGINE_GLOBAL, {
        value,
        configurable: true,
        enumerable: true,
        writable: true,
      });
      if (typeof value === 'object' && value) follow(tfjs, value);
    },
  });
}

// ES modules and CommonJS both load addons through this, and no other file passes it.
function awaitAddons(): void {
  // eslint-disable-next-line @typescript-eslint/no-deprecated -- Its successor needs Node 22.15.
  const { extensions } = createRequire(process.execPath);
  const original = extensions['.node'];
  extensions['.node'] = function loadAddon(module, path) {
    const result: unknown = original.call(this, module, path);
    const name = basename(path);
    if (name === ONNX_ADDON) follow(onnxruntime, {});
    if (name === LLAMA_ADDON) follow(llama, { loadedFrom: captureStack(loadAddon) } satisfies LoadingLlama);
    return result;
  };
}

if (existsSync(process.env.GPUSCOPE_AGENT_EVENTS ?? '')) {
  awaitEngine();
  awaitAddons();
}
