import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { CardAccount } from '../../lib/profiler/reserve/card-account.js';
import { GiB, monitored } from './machines.js';

/** A promise, with whether it has been met. */
function watched<Value>(promise: Promise<Value>) {
  const state = { promise, granted: false };
  promise.then(
    () => (state.granted = true),
    () => undefined,
  );
  return state;
}

/** Resolves once the queue has looked at the cards again, since a request that can never be met is refused then. */
const looked = (monitor) =>
  expect(monitor.reserve({ bytes: 2 ** 50 })).rejects.toMatchObject({ code: 'BAD_OPTION' });

describe('reserve', () => {
  test('spreads requests over the cards, across monitors, and reads no process list', async () => {
    const { machine, monitor } = await monitored({ cards: 2 });
    const other = await machine.open();
    machine.resetActivity();
    const requests = [monitor, other, monitor, other].map((each) =>
      watched(each.reserve({ bytes: 14 * GiB })),
    );
    const [first, second] = await Promise.all(requests.slice(0, 2).map(({ promise }) => promise));
    expect([first.devices, second.devices]).toEqual([[0], [1]]);
    await looked(monitor);
    expect(requests.map(({ granted }) => granted)).toEqual([true, true, false, false]);
    second.release();
    second.release();
    expect((await requests[2].promise).uuids).toEqual(second.uuids);
    await looked(monitor);
    expect(requests[3].granted).toBe(false);
    first[Symbol.dispose]();
    await requests[3].promise;
    expect(machine.callCount({ calls: 'processes' })).toBe(0);
  });

  test('counts a lease once when its memory shows', async () => {
    const { monitor, card } = await monitored();
    await monitor.reserve({ bytes: 10 * GiB });
    card.startProcess({ memoryBytes: 10 * GiB });
    await monitor.reserve({ bytes: 12 * GiB });
    const third = watched(monitor.reserve({ bytes: 4 * GiB }));
    await looked(monitor);
    expect(third.granted).toBe(false);
  });

  test('lets no small request pass a large one, until that gives up', async () => {
    const { monitor } = await monitored();
    await monitor.reserve({ bytes: 10 * GiB });
    const giveUp = new AbortController();
    const large = monitor.reserve({ bytes: 20 * GiB, signal: giveUp.signal });
    const small = watched(monitor.reserve({ bytes: GiB }));
    await looked(monitor);
    expect(small.granted).toBe(false);
    giveUp.abort(new Error('too slow'));
    await expect(large).rejects.toThrow('too slow');
    await small.promise;
  });

  test('gives several cards at once or none, and rejects what waits when the monitor closes', async () => {
    const { monitor } = await monitored({ cards: [{ processes: [{ memoryBytes: 20 * GiB }] }, {}, {}] });
    expect((await monitor.reserve({ bytes: 14 * GiB, count: 2 })).devices).toEqual([1, 2]);
    await expect(monitor.reserve({ bytes: 1, count: 4 })).rejects.toMatchObject({ code: 'BAD_OPTION' });
    const waiting = expect(monitor.reserve({ bytes: 14 * GiB })).rejects.toMatchObject({ code: 'CLOSED' });
    await monitor.close();
    await waiting;
  });
});

describe("a card's account", () => {
  test('never promises more than there is, in whatever order leases take, free and release', () => {
    const move = fc.record({
      kind: fc.constantFrom('ask', 'toggle', 'release'),
      pick: fc.nat(),
      gib: fc.integer({ min: 1, max: 12 }),
    });
    const property = fc.property(fc.array(move, { maxLength: 60, size: 'max' }), (moves) => {
      const account = new CardAccount(24 * GiB);
      const leases = [];
      const sum = (bytesOf) => leases.reduce((total, lease) => total + bytesOf(lease), 0);
      const read = () => account.read(24 * GiB - sum(({ claim, holds }) => (holds ? claim.bytes : 0)));
      for (const { kind, pick, gib } of moves) {
        const lease = leases[pick % leases.length];
        if (kind === 'ask' && account.roomBytes >= gib * GiB)
          leases.push({ claim: account.claim(gib * GiB) });
        if (kind !== 'ask' && lease) lease.holds = kind === 'toggle' && !lease.holds;
        read();
        if (kind === 'release' && lease) account.release(leases.splice(leases.indexOf(lease), 1)[0].claim);
        expect(account.roomBytes).toBeLessThanOrEqual(24 * GiB - sum(({ claim }) => claim.bytes));
      }
      for (const { claim } of leases) account.release(claim);
      account.read(24 * GiB);
      expect(account.roomBytes).toBe(24 * GiB);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test('still owes an older lease its memory when a later one is released and keeps its own', () => {
    const account = new CardAccount(24 * GiB);
    const [, later] = [account.claim(10 * GiB), account.claim(10 * GiB)];
    account.read(14 * GiB);
    account.release(later);
    expect(account.roomBytes).toBe(4 * GiB);
    account.read(4 * GiB);
    expect(account.roomBytes).toBe(4 * GiB);
  });

  test("does not take a large stranger's coming or going for a lease's", () => {
    const account = new CardAccount(24 * GiB);
    account.claim(4 * GiB);
    account.read(14 * GiB);
    expect(account.roomBytes).toBe(10 * GiB);
    account.read(10 * GiB);
    account.read(20 * GiB);
    expect(account.roomBytes).toBe(20 * GiB);
  });

  test('does not take a rise for the leases when they are owed less than that', () => {
    const account = new CardAccount(24 * GiB);
    account.claim(10 * GiB);
    account.read(14 * GiB);
    account.claim(4 * GiB);
    account.read(6 * GiB);
    expect(account.roomBytes).toBe(2 * GiB);
  });
});

test('a second reader of a stream is refused, and the first goes on', async () => {
  const { monitor } = await monitored();
  for (const stream of [monitor.findings(), monitor.batches()]) {
    const reader = stream[Symbol.asyncIterator]();
    const second = async () => {
      for await (const item of stream) return item;
    };
    await expect(second()).rejects.toThrow('already has a reader');
    expect(reader[Symbol.asyncIterator]()).toBe(reader);
  }
  const snapshots = monitor.snapshots({ intervalMs: 1 });
  let count = 0;
  for await (const snapshot of snapshots) {
    expect(() => snapshots[Symbol.asyncIterator]()).toThrow('already has a reader');
    if (snapshot && ++count === 2) break;
  }
  expect(count).toBe(2);
});
