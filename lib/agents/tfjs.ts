// TensorFlow.js. Every copy of it in a thread shares one engine, through which each tensor is made and disposed of.
import type { Maybe } from '../model/metrics.js';
import type { Allocator } from './allocator.js';
import type { Adapter, Framework } from './framework.js';
import { hiddenField } from './hidden-field.js';
import { captureStack } from './stacks.js';

interface Tensor {
  /** Shared by all views of one buffer. The CPU back end frees the buffer when this is collected. */
  dataId: object;
  size: number;
  dtype: string;
}

interface Engine {
  state: {
    numBytes: number;
    numTensors: number;
    gradientDepth: number;
    scopeStack: unknown[];
    tensorInfo: WeakMap<object, unknown>;
  };
  backendInstance?: { isUsingGpuDevice?: boolean } | null;
  registryFactory: object;
  trackTensor: (this: Engine, tensor: Tensor, backend: unknown) => void;
  disposeTensor: (this: Engine, tensor: Tensor) => void;
  startScope: (this: Engine, name: unknown) => void;
  reset: (this: Engine) => void;
  startTape: (this: Engine) => void;
}

interface Module {
  engine(): Engine;
  version_core?: string;
}

/** Strings stay on the host, and their size is not known when they are made. */
const ELEMENT_BYTES: Partial<Record<string, number>> = { bool: 1, complex64: 8, string: 0 };
/** Inside one long `tidy` there is no better moment, so the clock is looked at after this many tensors. */
const POLL_EVERY_TENSORS = 64;
const LARGE_TENSOR_BYTES = 2 ** 20;

function bytesOf({ size, dtype }: Tensor): number {
  return size * (dtype === 'float32' ? 4 : (ELEMENT_BYTES[dtype] ?? 4));
}

/** Undefined until the back end is chosen, which asking for it would force. tfjs-node-gpu uses CUDA's first card. */
function cudaIndexOf({ backendInstance, registryFactory }: Engine): Maybe | undefined {
  if (backendInstance) return backendInstance.isUsingGpuDevice === true ? 0 : null;
  return 'tensorflow' in registryFactory ? undefined : null;
}

/** Counts an engine's buffers. */
class Buffers {
  readonly #engine: Engine;
  readonly #framework: Framework;
  #allocator: Allocator | undefined;
  /** Tensors from before the hooks cannot be listed, so they count as `tf.memory()` counts them, less their later views. */
  readonly #earlier: { bytes: number; count: number; laterViews: WeakMap<object, number> };
  readonly #hasEarlier: boolean;
  #sincePoll = 0;

  constructor(engine: Engine, framework: Framework) {
    this.#engine = engine;
    this.#framework = framework;
    const { numBytes, numTensors } = engine.state;
    this.#earlier = { bytes: numBytes, count: numTensors, laterViews: new WeakMap() };
    this.#hasEarlier = numTensors > 0;
  }

  get allocator(): Allocator | undefined {
    // Until its first tensor, the job may still choose another back end.
    if (this.#allocator && (this.#allocator.allocations > 0 || this.#hasEarlier)) return this.#allocator;
    const cudaIndex = cudaIndexOf(this.#engine);
    if (cudaIndex === undefined) return undefined;
    this.#allocator = this.#framework.allocator(cudaIndex);
    this.#allocator.change(this.#earlier.bytes, this.#earlier.count);
    return this.#allocator;
  }

  add(tensor: Tensor, hook: Engine['trackTensor']): void {
    const { dataId } = tensor;
    const shared = this.#framework.allocations.get(dataId);
    if (shared && shared.views > 0) {
      shared.views++;
      return;
    }
    const { count, laterViews } = this.#earlier;
    if (count > 0 && !shared && this.#engine.state.tensorInfo.has(dataId))
      return void laterViews.set(dataId, (laterViews.get(dataId) ?? 0) + 1);
    const { allocator } = this;
    if (!allocator) return;
    const bytes = bytesOf(tensor);
    const isOverdue = ++this.#sincePoll >= POLL_EVERY_TENSORS || bytes >= LARGE_TENSOR_BYTES;
    if (isOverdue || this.#engine.state.scopeStack.length === 0) this.poll();
    const weight = allocator.stackWeight(bytes);
    this.#framework.allocations.set(
      dataId,
      allocator.add(bytes, weight, weight > 0 ? captureStack(hook) : undefined),
    );
  }

  remove(tensor: Tensor): void {
    const { dataId } = tensor;
    const allocation = this.#framework.allocations.get(dataId);
    if (allocation) {
      if (allocation.views > 0 && --allocation.views === 0) this.#allocator?.remove(allocation);
      return;
    }
    const earlier = this.#earlier;
    const laterViews = earlier.laterViews.get(dataId) ?? 0;
    if (laterViews > 0) return void earlier.laterViews.set(dataId, laterViews - 1);
    if (earlier.count === 0 || !this.#engine.state.tensorInfo.has(dataId)) return;
    const bytes = --earlier.count === 0 ? earlier.bytes : Math.min(bytesOf(tensor), earlier.bytes);
    earlier.bytes -= bytes;
    this.#allocator?.change(-bytes, -1);
  }

  poll(): void {
    this.#sincePoll = 0;
    this.#framework.host.poll();
  }
}

// No hook stays on the stack while the job's own code runs, so its errors read as they would have.
function hookEngine(engine: Engine, framework: Framework): void {
  if (framework.isHooked(engine)) return;
  let buffers = new Buffers(engine, framework);
  framework.refresh = () => buffers.allocator;
  framework.hook(engine, 'trackTensor', (original) => {
    return function trackTensor(tensor, backend) {
      try {
        if (framework.active) buffers.add(tensor, trackTensor);
      } catch (error) {
        framework.fail(error);
      }
      original.call(this, tensor, backend);
    };
  });
  framework.hook(engine, 'disposeTensor', (original) => {
    return function (tensor) {
      try {
        if (framework.active) buffers.remove(tensor);
      } catch (error) {
        framework.fail(error);
      }
      original.call(this, tensor);
    };
  });
  // It frees every tensor, and disposes of none.
  framework.hook(engine, 'reset', (original) => {
    return function () {
      original.call(this);
      framework.allocators.clear();
      framework.allocations = hiddenField();
      buffers = new Buffers(engine, framework);
    };
  });
  // Between two outermost operations, no temporaries are live.
  framework.hook(engine, 'startScope', (original) => {
    return function (name) {
      if (this.state.scopeStack.length === 0) buffers.poll();
      original.call(this, name);
    };
  });
  framework.hook(engine, 'startTape', (original) => {
    return function () {
      if (this.state.gradientDepth === 0) buffers.allocator?.step();
      original.call(this);
    };
  });
}

function isEngine(handle: object): handle is Engine {
  const { state } = handle as { state?: Partial<Engine['state']> };
  return 'trackTensor' in handle && Array.isArray(state?.scopeStack);
}

export const tfjs: Adapter = {
  name: 'tfjs',
  allocatesRarely: false,
  recognises: (handle) => isEngine(handle) || ('engine' in handle && 'tidy' in handle),
  attach(handle, framework) {
    const module = 'engine' in handle ? (handle as Module) : undefined;
    const engine = module?.engine() ?? handle;
    if (!isEngine(engine)) throw new Error('its engine is of a kind that gpuscope does not know');
    framework.version ??= module?.version_core ?? null;
    hookEngine(engine, framework);
  },
};

/** Where tfjs publishes its engine, so that its copies find it. */
export const ENGINE_GLOBAL = '_tfengine';
