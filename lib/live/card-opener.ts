import { GpuscopeError } from '../model/errors.js';
import type { Maybe } from '../model/metrics.js';
import { boardIndex } from '../model/mig.js';
import { formatDuration } from '../model/units.js';
import type { RawOpening } from './addon-types.js';
import { type CardListing, identitiesOf, isWindowsDriver, readListing } from './card-listing.js';
import { type CudaEnvironment, cudaOrder, findByUuid } from './cuda-order.js';
import { openingError } from './opening-error.js';
import { SUCCESS } from './reasons.js';
import { type DeviceSelection, selectCards } from './select-cards.js';
import type { Wakeups } from './wakeups.js';

export interface OpenedCards {
  opening: RawOpening;
  selected: number[];
  listing: CardListing;
  /** Finding them took opening others, which only a shutdown closes. */
  openedOthers: boolean;
}

const WHOLE_UUID = /^(GPU|MIG)-[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** Starts NVML and opens as few cards as will find the selection, because an open card cannot be reset. */
export class CardOpener {
  readonly #wakeups: Wakeups;
  readonly #timeoutMs: number;
  readonly #environment: CudaEnvironment;
  #late = false;
  #searched = false;

  constructor(wakeups: Wakeups, timeoutMs: number, environment: CudaEnvironment) {
    this.#wakeups = wakeups;
    this.#timeoutMs = timeoutMs;
    this.#environment = environment;
  }

  /** `named` says that the user chose the library, and `known` is what an earlier opening found. */
  async open(
    named: boolean,
    selection: DeviceSelection | undefined,
    known?: CardListing,
  ): Promise<OpenedCards> {
    const timer = setTimeout(() => {
      this.#late = true;
      this.#wakeups.wake();
    }, this.#timeoutMs);
    try {
      const started = await this.#opening();
      if (started.code !== SUCCESS) throw openingError(started, named);
      return await this.#choose(started, selection, known ?? (selection ? readListing(started) : []));
    } finally {
      clearTimeout(timer);
    }
  }

  async #choose(
    started: RawOpening,
    selection: DeviceSelection | undefined,
    listed: CardListing,
  ): Promise<OpenedCards> {
    const all = [...started.state.cards.keys()];
    let boards = (selection && (await this.#boardsOf(started, selection, listed))) ?? all;
    let opening = await this.#openWithInstances(boards);
    const isMislisted = opening.state.cards.some(
      ({ index, uuid }) => uuid && (listed[index]?.uuid || uuid) !== uuid,
    );
    if (isMislisted) opening = await this.#openWithInstances((boards = all));
    const { cards } = opening.state;
    const listing =
      boards.length === all.length
        ? cards.slice(0, all.length).map(({ name, uuid }) => ({ name, uuid }))
        : listed;
    const selected = selectCards(identitiesOf(cards, listing), selection, this.#environment);
    const opened = [...boards, ...cards.slice(all.length).map(({ index }) => index)];
    if (selected.length < opened.length) opening = await this.#select(selected);
    const openedOthers = new Set(selected.map(boardIndex)).size < (this.#searched ? all : boards).length;
    return { opening, selected, listing, openedOthers };
  }

  /** The cards that hold the selection; undefined if it takes opening them all to tell. */
  async #boardsOf(
    { state }: RawOpening,
    selection: DeviceSelection,
    listing: CardListing,
  ): Promise<number[] | undefined> {
    // Nothing else gives the other cards' models there, on which CUDA's order depends.
    if (state.cards.length === 1 || (listing.length === 0 && isWindowsDriver())) return undefined;
    const cards = identitiesOf(state.cards, listing);
    const { CUDA_VISIBLE_DEVICES: visible, CUDA_DEVICE_ORDER: order } = this.#environment;
    let wanted: readonly (Maybe | string)[];
    if (selection !== 'visible') wanted = selection;
    else if (visible === undefined) return undefined;
    else if (/^\s*(GPU|MIG)-/.test(visible)) wanted = visible.split(',').map((entry) => entry.trim());
    else if (listing.length > 0 || order === 'PCI_BUS_ID') wanted = cudaOrder(cards, this.#environment);
    else return undefined;

    const found = wanted.map((entry) =>
      typeof entry === 'string' ? (findByUuid(cards, entry) ?? entry) : entry,
    );
    const uuids = found.filter((entry) => typeof entry === 'string');
    if (!uuids.every((uuid) => WHOLE_UUID.test(uuid))) return undefined;
    const indices = [...found.filter((entry) => typeof entry !== 'string'), ...(await this.#locate(uuids))];
    const boards = indices.map((index) => boardIndex(index ?? NaN));
    return boards.every((index) => index < cards.length)
      ? [...new Set(boards)].sort((a, b) => a - b)
      : undefined;
  }

  async #locate(uuids: string[]): Promise<Maybe[]> {
    if (uuids.length === 0) return [];
    this.#searched = true;
    this.#wakeups.native.locate(uuids);
    return (await this.#opening(({ located }) => located.length > 0)).located;
  }

  async #openWithInstances(boards: number[]): Promise<RawOpening> {
    const opening = await this.#select(boards);
    const instances = opening.state.cards.flatMap((card) => card.instances);
    return instances.length > 0 ? this.#select([...boards, ...instances]) : opening;
  }

  #select(indices: number[]): Promise<RawOpening> {
    const { native } = this.#wakeups;
    const ticket = native.select(indices);
    return this.#until(() => (native.finishedTicket() >= ticket ? native.opening() : undefined));
  }

  #opening(isReady: (opening: RawOpening) => boolean = () => true): Promise<RawOpening> {
    return this.#until(() => {
      const opening = this.#wakeups.native.opening();
      return opening && isReady(opening) ? opening : undefined;
    });
  }

  #until(poll: () => RawOpening | undefined): Promise<RawOpening> {
    return this.#wakeups.until(() => {
      const opening = poll();
      if (opening || !this.#late) return opening;
      throw new GpuscopeError(
        'TIMEOUT',
        `The NVIDIA driver did not start within ${formatDuration(this.#timeoutMs)}. If nvidia-smi is slow too, turn on persistence mode (nvidia-persistenced) or raise timeoutMs; if it hangs, look for Xid errors in the kernel log.`,
      );
    });
  }
}
