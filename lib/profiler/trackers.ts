import { Agent } from '../agents/agent.js';
import { llama } from '../agents/llama.js';
import type { AgentMessage } from '../agents/message.js';
import { onnxruntime } from '../agents/onnxruntime.js';
import { tfjs } from '../agents/tfjs.js';
import type { Connection } from '../live/connection.js';
import { allocationMark, EVERY_STREAM } from '../live/marks.js';
import { GpuscopeError } from '../model/errors.js';
import type { Maybe } from '../model/metrics.js';
import { aBoolean, checkOptions, isObject, type Rules } from '../model/options.js';

export interface TrackOptions {
  /** Takes every tensor's stack from the start. By default that begins once live memory keeps rising. */
  allocations?: boolean;
}

/** A framework that is being followed, as `track` gives it. */
export interface Tracker extends Disposable {
  /** Takes a last reading, and takes the hooks off. It may be called again. */
  stop(): void;
}

const TRACK_RULES: Rules<TrackOptions> = { allocations: aBoolean };
const ADAPTERS = [tfjs, onnxruntime, llama];

/** NVML's index of the card with this ordinal; null if it is none of the monitor's. */
export function deviceOf({ cards }: Connection, cudaIndex: Maybe): Maybe {
  return cudaIndex === null
    ? null
    : (cards.find(({ info }) => info.cudaIndex === cudaIndex)?.info.index ?? null);
}

/** One monitor's trackers. What they see goes to each of its open streams. */
export class Trackers {
  readonly #connection: Connection;
  /** Each one's framework. */
  readonly #open = new Map<Tracker, string>();
  #stopListening: (() => void) | undefined;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  track(handle: unknown, options: TrackOptions): Tracker {
    checkOptions('track', options, TRACK_RULES);
    this.#connection.assertOpen();
    const adapter = isObject(handle) ? ADAPTERS.find((each) => each.recognises(handle)) : undefined;
    if (!adapter) {
      throw new GpuscopeError(
        'BAD_OPTION',
        "track takes the module of TensorFlow.js, onnxruntime-node or Transformers.js, or node-llama-cpp's Llama. " +
          'Await it if it is a promise. For any other framework, report its live bytes with monitor.counter.',
      );
    }
    const agent = Agent.shared;
    const tracking = agent.track(adapter, handle as object, options.allocations ?? false);
    const { framework } = tracking;
    if (framework.problem !== null) {
      tracking.release();
      throw new GpuscopeError(
        'BAD_INPUT',
        `${framework.problem}. Report its live bytes with monitor.counter.`,
      );
    }
    framework.named = true;
    const stop = () => {
      if (!this.#open.has(tracker)) return;
      agent.readAtEdge('sample');
      this.#open.delete(tracker);
      tracking.release();
      if (this.#open.size > 0) return;
      this.#stopListening?.();
      this.#stopListening = undefined;
    };
    const tracker = { stop, [Symbol.dispose]: stop };
    this.#open.set(tracker, framework.name);
    this.#stopListening ??= agent.listen(this.#mark);
    agent.readAtEdge('sample');
    return tracker;
  }

  stopAll(): void {
    for (const tracker of [...this.#open.keys()]) tracker.stop();
  }

  readonly #mark = ({ framework, allocator, cudaIndex, body }: AgentMessage): void => {
    if (![...this.#open.values()].includes(framework)) return;
    const origin = { pid: process.pid, device: deviceOf(this.#connection, cudaIndex), allocator };
    this.#connection.native.mark(EVERY_STREAM, allocationMark({ ...origin, ...body }));
  };
}
