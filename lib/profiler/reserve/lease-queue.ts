import type { Connection } from '../../live/connection.js';
import { SnapshotFeed } from '../../live/snapshot-feed.js';
import type { DeviceSnapshot } from '../../model/device.js';
import { GpuscopeError } from '../../model/errors.js';
import { CardAccount, type Claim } from './card-account.js';
import { assertPossible, grantableIn, mostFreeBytes, ROOM_METRICS } from './room.js';

// Node's own timers, which a test's fake timers do not replace.
const { clearTimeout, setTimeout } = process.getBuiltinModule('node:timers');

/** Often enough to tell one lease's rise from another's fall. */
const LOOK_EVERY_MS = 20;
/** A lone lease has only strangers to be told from. */
const ALONE_LOOK_EVERY_MS = 250;

/** Room on some cards, which is kept from other leases until it is released. */
export interface Lease extends Disposable {
  /** For `CUDA_VISIBLE_DEVICES`, the roomiest first. Empty with no driver, where every request is granted at once. */
  readonly uuids: string[];
  /** NVML's indices of the same cards. */
  readonly devices: number[];
  /** Call it once the work has freed its memory. It may be called again. */
  release(): void;
}

interface Request {
  connection: Connection;
  bytes: number;
  count: number;
  signal: AbortSignal | undefined;
}

interface Waiter extends Request {
  grant(lease: Lease): void;
  refuse(error: unknown): void;
}

interface Grant {
  connection: Connection;
  claims: Map<CardAccount, Claim>;
  released: boolean;
}

/** The cards' memory, read afresh; undefined if the monitor closes first. */
async function readCards(connection: Connection): Promise<DeviceSnapshot[] | undefined> {
  if (connection.closed) return undefined;
  const feed = new SnapshotFeed(connection, { metrics: ROOM_METRICS });
  try {
    const snapshot = await connection.wakeups.until(() => (connection.closed ? null : feed.take()));
    return snapshot ? grantableIn(snapshot) : undefined;
  } finally {
    feed.end();
  }
}

/** Grants leases in the order in which they were asked for. A request holds up later ones only on cards that it could use. */
export class LeaseQueue {
  readonly #waiters = new Set<Waiter>();
  readonly #grants = new Set<Grant>();
  readonly #accounts = new Map<string, CardAccount>();
  #timer: NodeJS.Timeout | undefined;
  #looking = false;
  #changed = false;

  join(request: Request): Promise<Lease> {
    const { connection, signal } = request;
    return new Promise((resolve, reject) => {
      const leaving =
        <Value>(settle: (value: Value) => void) =>
        (value: Value) => {
          this.#waiters.delete(waiter);
          signal?.removeEventListener('abort', onAbort);
          forgetClose();
          settle(value);
        };
      const waiter: Waiter = { ...request, grant: leaving(resolve), refuse: leaving(reject) };
      const onAbort = () => waiter.refuse(signal?.reason);
      const forgetClose = connection.onClose(() =>
        waiter.refuse(
          new GpuscopeError(
            'CLOSED',
            'The monitor was closed before any card had room. Close it after the wait.',
          ),
        ),
      );
      signal?.addEventListener('abort', onAbort);
      this.#waiters.add(waiter);
      this.#lookSoon();
    });
  }

  readonly #lookSoon = (): void => {
    this.#changed = true;
    if (!this.#looking) void this.#lookUntilUnchanged();
  };

  async #lookUntilUnchanged(): Promise<void> {
    this.#looking = true;
    clearTimeout(this.#timer);
    while (this.#changed) {
      this.#changed = false;
      await this.#look();
    }
    this.#looking = false;
    if (this.#connections().length === 0) return;
    const isAlone = this.#waiters.size === 0 && this.#grants.size === 1;
    this.#timer = setTimeout(this.#lookSoon, isAlone ? ALONE_LOOK_EVERY_MS : LOOK_EVERY_MS);
    if (this.#waiters.size === 0) this.#timer.unref();
  }

  #connections(): Connection[] {
    const users = [...this.#waiters, ...this.#grants];
    return [...new Set(users.map(({ connection }) => connection))].filter(({ closed }) => !closed);
  }

  /** Acts only on the requests and releases that came before its readings. */
  async #look(): Promise<void> {
    const waiters = [...this.#waiters];
    const released = [...this.#grants].filter((grant) => grant.released);
    const cardsOf = new Map<Connection, DeviceSnapshot[]>();
    for (const connection of this.#connections()) {
      const cards = await readCards(connection);
      if (!cards) continue;
      cardsOf.set(connection, cards);
      for (const card of cards) this.#account(card);
    }
    for (const grant of released) {
      this.#grants.delete(grant);
      for (const [account, claim] of grant.claims) account.release(claim);
    }
    const awaited = new Set<string>();
    for (const waiter of waiters) {
      const cards = cardsOf.get(waiter.connection);
      if (cards && this.#waiters.has(waiter)) this.#serve(waiter, cards, awaited);
    }
  }

  #account({ uuid, memoryFreeBytes }: DeviceSnapshot): void {
    if (uuid === null || memoryFreeBytes === null) return;
    const account = this.#accounts.get(uuid) ?? new CardAccount(memoryFreeBytes);
    this.#accounts.set(uuid, account);
    account.read(memoryFreeBytes);
  }

  /** `awaited` holds the cards that earlier requests are waiting for. */
  #serve(waiter: Waiter, cards: DeviceSnapshot[], awaited: Set<string>): void {
    const { connection, bytes, count } = waiter;
    const offers = cards
      .flatMap(({ index, uuid, memoryFreeBytes }) => {
        const account = uuid === null || memoryFreeBytes === null ? undefined : this.#accounts.get(uuid);
        return uuid && account && account.roomBytes >= bytes && !awaited.has(uuid)
          ? { index, uuid, account }
          : [];
      })
      .sort((a, b) => b.account.roomBytes - a.account.roomBytes)
      .slice(0, count);
    if (offers.length < count && !connection.handle.noDriver) {
      try {
        assertPossible(cards, bytes, count);
        for (const card of cards) if (card.uuid && mostFreeBytes(card) >= bytes) awaited.add(card.uuid);
      } catch (error) {
        waiter.refuse(error);
      }
      return;
    }
    const claims = new Map(offers.map(({ account }) => [account, account.claim(bytes)]));
    const grant: Grant = { connection, claims, released: false };
    this.#grants.add(grant);
    const release = () => {
      if (grant.released) return;
      grant.released = true;
      this.#lookSoon();
    };
    const [uuids, devices] = [offers.map(({ uuid }) => uuid), offers.map(({ index }) => index)];
    waiter.grant({ uuids, devices, release, [Symbol.dispose]: release });
  }
}
