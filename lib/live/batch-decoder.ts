import type { Batch, BatchDevice, DeviceEvent } from '../model/batch.js';
import { STATUSES } from '../model/device.js';
import { METRICS } from '../model/metrics.js';
import { deviceLabel } from '../model/mig.js';
import { BUFFER_FULL, type Note, note } from '../model/note.js';
import { formatDuration } from '../model/units.js';
import { EVENT_KINDS, type RawDelivery } from './addon-types.js';
import { cardNotes } from './card-notes.js';
import type { CardView } from './card-view.js';
import type { Connection } from './connection.js';
import type { Job } from './job.js';
import type { DecodedList } from './list-decoder.js';
import { splitMarks } from './marks.js';
import { reasonFor } from './reasons.js';
import type { StreamPlan } from './stream-plan.js';

function eventsOf({ events = [], losses }: RawDelivery, firstRowMs: number | undefined): DeviceEvent[] {
  const decoded = events.map(({ timeMs, device, kind, value }): DeviceEvent => {
    const name = EVENT_KINDS[kind] ?? 'gap';
    return { timeMs, device, kind: name, value: name === 'status' ? (STATUSES[value] ?? 'error') : value };
  });
  if (!losses?.rows || firstRowMs === undefined) return decoded;
  decoded.push({ timeMs: firstRowMs, device: null, kind: 'gap', value: firstRowMs - losses.firstRowMs });
  return decoded.sort((a, b) => a.timeMs - b.timeMs);
}

function lossWarnings({ losses }: RawDelivery): Note[] {
  if (!losses) return [];
  const lost = { 'process lists': losses.lists, events: losses.events, marks: losses.marks };
  return Object.entries(lost)
    .filter(([, count]) => count > 0)
    .map(([what, count]) =>
      note(BUFFER_FULL, `${count} ${what} were lost to a full buffer. Read the stream more often.`),
    );
}

/** Kept between streams, since a profile of each request makes a stream for each. */
const templatesByMetrics = new Map<number, WeakMap<CardView, BatchDevice>>();

/** Turns one stream's deliveries into batches. */
export class BatchDecoder {
  readonly #connection: Connection;
  readonly #plan: StreamPlan;
  readonly #job: Job;
  readonly #templates: WeakMap<CardView, BatchDevice>;
  readonly #warned = new Set<string>();
  readonly #slowCards = new Set<number>();
  #notedCards: CardView[] | undefined;
  readonly #listReasons = new Map<number, string>();

  constructor(connection: Connection, plan: StreamPlan, job: Job) {
    this.#connection = connection;
    this.#plan = plan;
    this.#job = job;
    this.#templates = templatesByMetrics.get(plan.config.metricMask) ?? new WeakMap();
    templatesByMetrics.set(plan.config.metricMask, this.#templates);
  }

  decode(delivery: RawDelivery): Batch {
    const connection = this.#connection;
    const lists = connection.applyDelivery(delivery, this.#job.isNamed ? this.#job.observe : undefined);
    const { cards } = connection;
    const rows = delivery.columns.length / (1 + cards.length * this.#plan.metrics.length);
    let taken = 0;
    const nextColumn = () => delivery.columns.subarray(taken, (taken += rows));
    const timeMs = nextColumn();
    const anyUnknown = delivery.columns.includes(NaN);
    this.#noteListFailures(lists);
    const batch: Batch = {
      timeMs,
      devices: cards.map((card) => this.#device(card, nextColumn, anyUnknown)),
      processes: lists.map(({ timeMs, device, list, unlistedBytes }) =>
        unlistedBytes >= 0 ? { timeMs, device, list, unlistedBytes } : { timeMs, device, list },
      ),
      events: eventsOf(delivery, timeMs[0]),
      ...splitMarks(delivery.marks),
      subjectPids: connection.pidSpace.foreign ? [] : this.#job.pids,
      dropped: delivery.losses?.rows ?? 0,
      warnings: [...this.#newLimitations(cards), ...lossWarnings(delivery)],
      simulated: connection.opening.simulated,
    };
    if (delivery.skippedLists) batch.skippedLists = delivery.skippedLists;
    return batch;
  }

  /** The fields that all of a card's batches share. Copying an object that has every key is the fastest way. */
  #template(card: CardView): BatchDevice {
    let template = this.#templates.get(card);
    if (template) return template;
    template = {
      ...card.info,
      ...card.rareFields,
      status: card.status,
      unavailable: card.unavailable,
      readEveryMs: {},
    };
    for (const metric of this.#plan.metrics) {
      template[metric] = undefined;
      const periodMs = this.#connection.readEveryMs[METRICS.indexOf(metric)];
      if (periodMs) template.readEveryMs[metric] = periodMs;
    }
    // Adding that many keys one by one leaves V8's slow form of an object; a copy has the fast one.
    this.#templates.set(card, (template = { ...template }));
    return template;
  }

  #device(card: CardView, nextColumn: () => Float64Array, anyUnknown: boolean): BatchDevice {
    const device = { ...this.#template(card) };
    const unavailable = (device.unavailable = { ...device.unavailable });
    device.readEveryMs = { ...device.readEveryMs };
    for (const metric of this.#plan.metrics) {
      const column = (device[metric] = nextColumn());
      if (anyUnknown && column.includes(NaN)) unavailable[metric] = card.reasons[metric];
    }
    const listReason = this.#listReasons.get(card.info.index);
    if (this.#plan.config.processes && (card.failure ?? listReason)) {
      unavailable.processes = card.failure ?? listReason ?? '';
    }
    return device;
  }

  #noteListFailures(lists: DecodedList[]): void {
    for (const { device, list, code } of lists) {
      if (list) this.#listReasons.delete(device);
      else this.#listReasons.set(device, reasonFor(code));
    }
  }

  #cardNotes(cards: CardView[]): Note[] {
    if (cards === this.#notedCards) return [];
    this.#notedCards = cards;
    return cardNotes(cards);
  }

  #newLimitations(cards: CardView[]): Note[] {
    const fresh: Note[] = [];
    const pids = this.#plan.config.processes ? this.#connection.pidSpace.limitation : null;
    for (const limitation of [this.#connection.handle.noDriver, pids, ...this.#cardNotes(cards)]) {
      if (!limitation || this.#warned.has(limitation.code)) continue;
      this.#warned.add(limitation.code);
      fresh.push(limitation);
    }
    for (const { info, slowMemoryMs } of cards) {
      if (slowMemoryMs === null || this.#slowCards.has(info.index)) continue;
      this.#slowCards.add(info.index);
      fresh.push(slowCardNote(info.index, slowMemoryMs));
    }
    return fresh;
  }
}

/** Warns of a card whose memory cannot be read on every tick. */
export function slowCardNote(device: number, callMs: number): Note {
  return note(
    'slow-card',
    `GPU ${deviceLabel(device)} takes ${formatDuration(callMs)} to give its memory, so it is read less often than asked, and a shorter spike on it may be missed. Look for another program that polls the driver, or for Xid errors in the kernel log.`,
    [device],
  );
}
