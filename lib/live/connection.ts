import { basename, resolve } from 'node:path';
import { GpuscopeError } from '../model/errors.js';
import type { Note } from '../model/note.js';
import { loadAddon } from './addon.js';
import type { NativeConnection, RawDelivery, RawOpening, RawState, UnstampedMark } from './addon-types.js';
import { type CardListing, identitiesOf } from './card-listing.js';
import { CardOpener } from './card-opener.js';
import { type CardView, cardViews } from './card-view.js';
import { CardlessSampler } from './cardless-sampler.js';
import { type CudaEnvironment, cudaOrder } from './cuda-order.js';
import { type DecodedList, ListDecoder, type ProcessObserver } from './list-decoder.js';
import { PidSpace } from './pid-space.js';
import type { DeviceSelection } from './select-cards.js';
import { Wakeups } from './wakeups.js';

/** What a worker thread needs to join a sampler. */
export interface SamplerHandle {
  /** A number is the addon's. */
  samplerId: number | string;
  selected: number[];
  listing: CardListing;
  cudaEnvironment: CudaEnvironment;
  /** Why a sampler with no cards stands in for the driver. */
  noDriver?: Note;
}

const LONGEST_CLOSE_MS = 500;

// A bare name is left to the system's search path, so that it never means a file in the working directory.
function libraryPath(library: string): string {
  const bare = basename(library) === library;
  return bare ? library : resolve(library);
}

/** Waits briefly for the threads to end, the last of which shuts NVML down, but never for one that is stuck in the driver. */
async function threadsEnded(native: NativeConnection): Promise<void> {
  if (native.responsiveThreads() === 0) return;
  const nowMs = () => loadAddon().Connection.nowMs();
  const deadlineMs = nowMs() + LONGEST_CLOSE_MS;
  // Node's own timer, which a test's fake timers do not replace.
  const { setTimeout: sleep } = process.getBuiltinModule('node:timers/promises');
  while (native.responsiveThreads() > 0 && nowMs() < deadlineMs) await sleep(1);
}

/** One JavaScript thread's connection to a sampler, with what it has learnt of the cards. */
export class Connection {
  readonly wakeups: Wakeups;
  readonly native: NativeConnection;
  readonly opening: RawOpening;
  readonly pidSpace: PidSpace;
  readonly handle: SamplerHandle;
  /** The selected cards, as of the delivery that was last applied. A new array means that something changed. */
  cards: CardView[] = [];
  readEveryMs: number[] = [];
  readonly #lists: ListDecoder;
  readonly #endOnClose = new Set<() => void>();
  /** In the order of their tickets. */
  readonly #awaited: { ticket: number; resolve: () => void }[] = [];
  #closing: Promise<void> | undefined;

  private constructor(wakeups: Wakeups, opening: RawOpening, handle: SamplerHandle) {
    this.wakeups = wakeups;
    this.native = wakeups.native;
    this.opening = opening;
    this.handle = handle;
    this.pidSpace = new PidSpace(opening);
    this.#lists = new ListDecoder(this.pidSpace);
    this.#applyState(opening.state);
  }

  /** Loads `library`, or the system's NVML when that is empty. The environment is the job's. */
  static async open(
    library: string,
    devices: DeviceSelection | undefined,
    timeoutMs: number,
    { CUDA_VISIBLE_DEVICES, CUDA_DEVICE_ORDER }: CudaEnvironment,
  ): Promise<Connection> {
    const cudaEnvironment = { CUDA_VISIBLE_DEVICES, CUDA_DEVICE_ORDER };
    const attempt = async (selection?: DeviceSelection, known?: CardListing): Promise<Connection> => {
      const wakeups = new Wakeups((onWake) => new (loadAddon().Connection)(libraryPath(library), onWake));
      const { native } = wakeups;
      const { opening, selected, listing, openedOthers } = await new CardOpener(
        wakeups,
        timeoutMs,
        cudaEnvironment,
      )
        .open(library !== '', selection, known)
        .catch((error: unknown) => {
          native.close();
          throw error;
        });
      if (known || !openedOthers) {
        return new Connection(wakeups, opening, {
          samplerId: native.samplerId(),
          selected,
          listing,
          cudaEnvironment,
        });
      }
      native.close();
      await threadsEnded(native);
      return attempt(selected, listing);
    };
    return attempt(devices);
  }

  /** A connection with no cards, which needs neither a driver nor the addon. Its batches carry the warning. */
  static withoutDriver(noDriver: Note): Promise<Connection> {
    const samplerId = `gpuscope-${crypto.randomUUID()}`;
    return Connection.join({ samplerId, selected: [], listing: [], cudaEnvironment: {}, noDriver });
  }

  static async join(handle: SamplerHandle): Promise<Connection> {
    const { samplerId } = handle;
    const wakeups = new Wakeups((onWake) =>
      typeof samplerId === 'string'
        ? new CardlessSampler(samplerId, onWake)
        : new (loadAddon().Connection)(samplerId, onWake),
    );
    return new Connection(wakeups, await wakeups.until(() => wakeups.native.opening()), handle);
  }

  get closed(): boolean {
    return this.#closing !== undefined;
  }

  /** The sampler's clock. */
  nowMs(): number {
    return (this.handle.noDriver ? CardlessSampler : loadAddon().Connection).nowMs();
  }

  /** Every delivery must pass through here at once, even an unwanted one: later ones build on it. */
  applyDelivery(delivery: RawDelivery, observe?: ProcessObserver): DecodedList[] {
    if (delivery.state) this.#applyState(delivery.state);
    return this.#lists.decode(delivery, observe);
  }

  assertOpen(): void {
    if (this.closed)
      throw new GpuscopeError('CLOSED', 'This monitor has been closed. Call open() for a new one.');
  }

  /** Takes a fresh reading, and stamps the marks with its time. Channels are as in `Sampler::AddMark`. */
  markEdge(channel: number, marks: UnstampedMark[]): Promise<void> {
    return this.finished(this.native.markEdge(channel, marks));
  }

  /** Resolves once the reading with this ticket has been taken, or the monitor has closed. */
  finished(ticket: number): Promise<void> {
    return new Promise((resolve) => {
      if (this.#awaited.push({ ticket, resolve }) === 1) void this.wakeups.until(this.#resolveFinished);
    });
  }

  // One listener serves every ticket, or a thousand of them would each ask the addon at each wake-up.
  readonly #resolveFinished = (): true | undefined => {
    const finishedTicket = this.closed ? Infinity : this.native.finishedTicket();
    const unfinished = this.#awaited.findIndex(({ ticket }) => ticket > finishedTicket);
    for (const { resolve } of this.#awaited.splice(0, unfinished < 0 ? Infinity : unfinished)) resolve();
    return this.#awaited.length === 0 || undefined;
  };

  /** Has `end` called just before the sampler stops. Returns the function that cancels that. */
  onClose(end: () => void): () => void {
    this.#endOnClose.add(end);
    return () => this.#endOnClose.delete(end);
  }

  close(): Promise<void> {
    if (this.#closing) return this.#closing;
    for (const end of [...this.#endOnClose]) end();
    this.native.close();
    this.#closing = threadsEnded(this.native);
    this.wakeups.wake();
    return this.#closing;
  }

  #applyState(state: RawState): void {
    const { selected, listing, cudaEnvironment } = this.handle;
    const order = cudaOrder(identitiesOf(state.cards, listing), cudaEnvironment);
    this.cards = cardViews(state, selected, this.opening.driverVersion, order);
    this.readEveryMs = state.readEveryMs;
  }
}
