// For frameworks whose memory belongs to a few large objects, such as sessions and contexts.
import type { Maybe } from '../model/metrics.js';
import type { Allocator } from './allocator.js';
import type { Framework } from './framework.js';
import type { Allocation } from './sites.js';
import { type CapturedStack, captureStack } from './stacks.js';

const OUT_OF_MEMORY = /out of memory|failed to allocate|vram|failed to create context/i;

export type Factory<Owner, Made> = (this: Owner, ...args: never[]) => Promise<Made>;

/** Such an object is freed when it is collected, whether or not it was disposed of. */
const collected = new FinalizationRegistry<() => void>((free) => free());

/** Apart from `countMade`, whose closures would keep the object alive. */
function freeing(framework: Framework, allocator: Allocator, allocation: Allocation): () => void {
  return () => {
    if (allocation.views > 0) framework.guard(() => allocator.remove(allocation));
    allocation.views = 0;
  };
}

/** Counts an object as live. Returns the function to call when it is disposed of, which does not refer to it. */
export function countMade(
  framework: Framework,
  made: object,
  { cudaIndex, bytes }: { cudaIndex: Maybe; bytes: number },
  captured: CapturedStack,
): () => void {
  const isFirst = !framework.allocators.has(cudaIndex);
  const allocator = framework.allocator(cudaIndex);
  // What a profile retains is counted from its first reading.
  if (isFirst) framework.host.send(framework, cudaIndex, allocator.atEdge('sample'));
  const allocation = allocator.add(bytes, 1, captured);
  allocator.sites.readStacks();
  framework.allocations.set(made, allocation);
  const free = freeing(framework, allocator, allocation);
  collected.register(made, free);
  return free;
}

function reportFailure(framework: Framework, error: unknown): void {
  if (!(error instanceof Error) || !OUT_OF_MEMORY.test(error.message)) return;
  for (const allocator of framework.allocators.values())
    framework.host.send(framework, allocator.cudaIndex, allocator.atEdge('failure'));
}

/** Has `onMade` called with whatever an asynchronous method makes, and the stack of the call that asked for it. */
export function hookFactory<Key extends string, Owner extends Record<Key, Factory<Owner, Made>>, Made>(
  framework: Framework,
  owner: Owner,
  key: Key,
  onMade: (made: Made, captured: CapturedStack, args: unknown[]) => void,
): void {
  framework.hook(owner, key, (original) => {
    return function factory(this: Owner, ...args: never[]) {
      const captured = framework.guard(() => captureStack(factory));
      const making = original.apply(this, args);
      if (!captured) return making;
      return making.then(
        (made) => {
          framework.guard(() => onMade(made, captured, args));
          framework.host.poll();
          return made;
        },
        (error: unknown) => {
          framework.guard(() => reportFailure(framework, error));
          throw error;
        },
      );
    } as Owner[Key];
  });
}
