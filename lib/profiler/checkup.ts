import { setTimeout as sleep } from 'node:timers/promises';
import { QUERIES } from '../live/addon-types.js';
import { slowCardNote } from '../live/batch-decoder.js';
import { BatchFeed } from '../live/batch-feed.js';
import { cardNotes } from '../live/card-notes.js';
import type { Connection } from '../live/connection.js';
import { readableText } from '../live/readable-text.js';
import { NOT_READ, reasonFor, SUCCESS } from '../live/reasons.js';
import { freshSnapshot } from '../live/snapshot-feed.js';
import type { CallCheck, Checkup } from '../model/checkup.js';
import type { DeviceSnapshot } from '../model/device.js';
import { type Note, note } from '../model/note.js';
import * as words from '../wording/conditions.js';
import { conditionsOf, isSuspect, watchSensors } from './conditions.js';
import { connect } from './connect.js';
import type { OpenOptions } from './open.js';

const ROUNDS = 5;
/** A whole number of the energy counter's refreshes, and enough of them to compare it with the power. */
const FIRST_LOOK_MS = 500;
/** About a hundred times what a healthy card's memory call takes. */
const SLOW_MEMORY_CALL_MS = 1;

/** Each device's latest call of each kind, by its index. */
type Round = Map<number, ReturnType<Connection['native']['records']>[number] | undefined>;

async function timeEveryCall(connection: Connection, look: () => Promise<unknown>): Promise<Round> {
  // A feed's first row asks about faults, which a snapshot leaves out; a snapshot reads every list.
  const feed = new BatchFeed(
    connection,
    { intervalMs: 60_000, metrics: ['memoryUsedBytes'] },
    { faults: true },
  );
  await look();
  feed.end();
  const records = connection.native.records();
  return new Map(connection.opening.state.cards.map(({ index }, position) => [index, records[position]]));
}

function callChecks(rounds: Round[], { index, status, unavailable }: DeviceSnapshot): CallCheck[] {
  return QUERIES.map((call, position) => {
    const made = rounds
      .flatMap((round) => round.get(index)?.[position] ?? [])
      .filter(({ code }) => code !== NOT_READ);
    const code = made.at(-1)?.code ?? NOT_READ;
    const costsMs = made.map(({ costMs }) => costMs).sort((a, b) => a - b);
    const problem =
      status === 'ok' ? (code === SUCCESS ? null : reasonFor(code)) : (unavailable.memoryUsedBytes ?? status);
    return { call, problem, costMs: costsMs[costsMs.length >> 1] ?? null };
  });
}

function fallbackNotes({ opening, cards }: Connection): Note[] {
  const devices = cards.filter((card) => card.listsFromV3).map(({ info }) => info.index);
  const { skippedPaths, path } = opening;
  return [
    ...(skippedPaths.length > 0 ? [note('library-skipped', words.librarySkipped(skippedPaths, path))] : []),
    ...(devices.length > 0 ? [note('lists-from-v3', words.olderListsRefused(devices), devices)] : []),
  ];
}

function slowCardNotes(rounds: Round[], devices: DeviceSnapshot[]): Note[] {
  return devices.flatMap(({ index }) => {
    const callMs = Math.min(
      ...rounds.map((round) => round.get(index)?.[QUERIES.indexOf('memory')]?.costMs ?? 0),
    );
    return callMs > SLOW_MEMORY_CALL_MS ? slowCardNote(index, callMs) : [];
  });
}

/** Tries every call on every card. */
export async function checkUp(options: OpenOptions): Promise<Checkup> {
  const beforeMs = performance.now();
  const connection = await connect(options);
  try {
    const startUpMs = performance.now() - beforeMs;
    const stalled = new Set(
      connection.cards.flatMap(({ status, info }) => (status === 'stalled' ? info.index : [])),
    );
    const look = async () => {
      const snapshot = await freshSnapshot(connection);
      for (const { index, status } of snapshot.devices) if (status === 'stalled') stalled.add(index);
      return snapshot;
    };
    const first = await look();
    const rounds: Round[] = [];
    while (rounds.length < ROUNDS) rounds.push(await timeEveryCall(connection, look));
    await sleep(Math.max(0, first.timeMs + FIRST_LOOK_MS - connection.nowMs()));
    const { devices, simulated, timeMs } = await look();
    const anySuspect = devices.some((device, place) =>
      isSuspect(first.devices[place], device, timeMs - first.timeMs),
    );
    const sensorNotes = anySuspect ? await watchSensors(connection) : [];
    const { path, driverVersion, inContainer } = connection.opening;
    const notes = [
      connection.pidSpace.limitation,
      ...conditionsOf(devices),
      stalled.size > 0 ? note('card-stalled', words.stalled([...stalled]), [...stalled]) : null,
      ...fallbackNotes(connection),
      ...sensorNotes,
      ...cardNotes(connection.cards),
      ...slowCardNotes(rounds, devices),
    ];
    return {
      simulated,
      library: path,
      driverVersion: readableText(driverVersion),
      startUpMs,
      inContainer,
      devices: devices.map((device) => ({ ...device, calls: callChecks(rounds, device) })),
      notes: notes.filter((found) => found !== null),
    };
  } finally {
    await connection.close();
  }
}
