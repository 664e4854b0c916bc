import type { DeviceSnapshot, Snapshot } from '../model/device.js';
import { type Maybe, METRICS } from '../model/metrics.js';
import type { StreamOptions } from '../model/sampling.js';
import type { CardView } from './card-view.js';
import type { Connection } from './connection.js';
import type { DecodedList } from './list-decoder.js';
import { NOT_READ, reasonFor } from './reasons.js';
import { planStream, type StreamPlan } from './stream-plan.js';

const NOT_ASKED_FOR = 'it was not asked for in metrics';
const WHOLE = planStream({}, 0);

/** A native stream that holds only its latest row, with the peaks of those that it replaced. */
export class SnapshotFeed {
  readonly #connection: Connection;
  readonly #plan: StreamPlan;
  readonly #streamId: number;
  readonly #lists = new Map<number, DecodedList>();

  /** Without options, it gives one snapshot with every field read afresh. */
  constructor(connection: Connection, options?: StreamOptions) {
    connection.assertOpen();
    this.#connection = connection;
    this.#plan = options ? planStream(options, connection.cards.length) : WHOLE;
    this.#streamId = connection.native.subscribe(
      options && { ...this.#plan.config, faults: false, latestOnly: true, bufferTicks: 1 },
    );
    if (options?.pids) connection.native.setJobPids(this.#streamId, [...options.pids]);
  }

  take(): Snapshot | undefined {
    const connection = this.#connection;
    const delivery = connection.native.take(this.#streamId, false);
    if (!delivery) return undefined;
    for (const list of connection.applyDelivery(delivery)) this.#lists.set(list.device, list);
    const row = delivery.columns;
    return {
      timeMs: row[0] ?? NaN,
      simulated: connection.opening.simulated,
      devices: connection.cards.map((card, position) =>
        this.#device(card, row, 1 + position * this.#plan.metrics.length),
      ),
    };
  }

  end(): undefined {
    const rest = this.#connection.native.unsubscribe(this.#streamId);
    if (rest) this.#connection.applyDelivery(rest);
  }

  #device(card: CardView, row: Float64Array, firstCell: number): DeviceSnapshot {
    const { info, failure } = card;
    const { metrics, config } = this.#plan;
    const unavailable = { ...card.unavailable };
    let column = 0;
    const read = (position: number): Maybe => {
      const metric = METRICS[position] ?? 'memoryUsedBytes';
      const asked = metrics[column] === metric;
      const value = asked ? (row[firstCell + column++] ?? NaN) : NaN;
      if (!Number.isNaN(value) && failure === null) return value;
      unavailable[metric] = asked ? card.reasons[metric] : NOT_ASKED_FOR;
      return null;
    };

    const held = failure === null ? this.#lists.get(info.index) : undefined;
    // A stream carries its lists into later snapshots, so each gets a copy.
    const processes =
      (this.#plan === WHOLE ? held?.list : held?.list?.map((process) => ({ ...process }))) ?? null;
    if (!processes) {
      unavailable.processes = config.processes
        ? (failure ?? reasonFor(held?.code ?? NOT_READ))
        : NOT_ASKED_FOR;
      unavailable.processesTimeMs = unavailable.processes;
    }
    // Spelt out in the order of METRICS: V8 builds a literal many times faster than it adds keys.
    const device: DeviceSnapshot = {
      index: info.index,
      uuid: info.uuid,
      name: info.name,
      pciBusId: info.pciBusId,
      driverVersion: info.driverVersion,
      cudaIndex: info.cudaIndex,
      memoryTotalBytes: info.memoryTotalBytes,
      maxSmClockMhz: info.maxSmClockMhz,
      maxLinkWidth: info.maxLinkWidth,
      powerSource: info.powerSource,
      status: card.status,
      memoryUsedBytes: read(0),
      peakMemoryBytes: read(1),
      memoryFreeBytes: read(2),
      utilizationPercent: read(3),
      memoryBusyPercent: read(4),
      powerWatts: read(5),
      powerLimitWatts: read(6),
      energyJoules: read(7),
      temperatureCelsius: read(8),
      smClockMhz: read(9),
      memoryClockMhz: read(10),
      clockReasons: read(11),
      linkWidth: read(12),
      processes,
      processesTimeMs: processes && held ? held.readMs : null,
      unavailable,
    };
    return card.rareFields ? Object.assign(device, card.rareFields) : device;
  }
}

/** Every field of every card, read now. */
export async function freshSnapshot(connection: Connection): Promise<Snapshot> {
  const feed = new SnapshotFeed(connection);
  try {
    // Skips the first poll: no reading exists yet, and taking the lock would delay the sampler.
    let woken = false;
    return await connection.wakeups.until(() => {
      connection.assertOpen();
      if (woken) return feed.take();
      woken = true;
      return undefined;
    });
  } finally {
    feed.end();
  }
}
