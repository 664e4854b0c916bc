import type { Attributes } from '@opentelemetry/api';
import type { Status } from '../../model/device.js';
import type { Maybe, Metric } from '../../model/metrics.js';
import type { CardMetrics } from '../metrics/card-metrics.js';
import type { MetricsStore } from '../metrics/store.js';

export type Observation = [attributes: Attributes, value: Maybe];

export interface Instrument {
  name: string;
  kind: 'Gauge' | 'Counter' | 'UpDownCounter';
  unit: string;
  description: string;
  read(store: MetricsStore): Observation[];
  /** A series that ends is observed once more, at zero, since a cumulative reader repeats the last value. */
  endsAtZero?: true;
}

const HW_STATES: Record<Status, string | null> = {
  ok: 'ok',
  stalled: 'degraded',
  lost: 'failed',
  error: 'failed',
  forbidden: null,
};

function cardAttributes(card: CardMetrics | undefined): Attributes {
  if (!card) return {};
  const { index, uuid, name, driverVersion } = card.info;
  return {
    'hw.id': uuid ?? `gpu${index}`,
    'hw.type': 'gpu',
    'hw.name': `gpu${index}`,
    'hw.vendor': 'NVIDIA',
    ...(name === null ? {} : { 'hw.model': name }),
    ...(driverVersion === null ? {} : { 'hw.driver_version': driverVersion }),
  };
}

function eachCard(read: (card: CardMetrics) => Observation[]): Instrument['read'] {
  return ({ cards }) =>
    cards.flatMap((card) =>
      read(card).map(([attributes, value]): Observation => [
        { ...cardAttributes(card), ...attributes },
        value,
      ]),
    );
}

function latest(metric: Metric): Instrument['read'] {
  return eachCard((card) => [[{}, card.latest(metric)]]);
}

function share(part: Maybe, whole: Maybe): Maybe {
  return part === null || whole === null ? null : part / whole;
}

function states({ status }: CardMetrics): Observation[] {
  const current = HW_STATES[status];
  if (current === null) return [];
  return ['ok', 'degraded', 'failed'].map((state) => [{ 'hw.state': state }, Number(state === current)]);
}

/** One observation for each card, since a PID in the attributes would stay in the SDK for ever. */
function leaksOf(
  { cards, leaks }: MetricsStore,
  combine: (ofCard: MetricsStore['leaks']) => Maybe,
): Observation[] {
  return cards.flatMap((card): Observation[] => {
    const ofCard = leaks.filter((leak) => leak.card === card);
    return ofCard.length > 0 ? [[cardAttributes(card), combine(ofCard)]] : [];
  });
}

/** The hardware conventions' instruments, then gpuscope's own for what those lack. */
export const INSTRUMENTS: readonly Instrument[] = [
  {
    name: 'hw.gpu.utilization',
    kind: 'Gauge',
    unit: '1',
    description: 'The share of time in which a kernel ran.',
    read: eachCard((card) => [[{ 'hw.gpu.task': 'general' }, share(card.latest('utilizationPercent'), 100)]]),
  },
  {
    name: 'hw.gpu.memory.usage',
    kind: 'UpDownCounter',
    unit: 'By',
    description: 'Memory in use, as nvidia-smi shows it.',
    read: latest('memoryUsedBytes'),
  },
  {
    name: 'hw.gpu.memory.limit',
    kind: 'UpDownCounter',
    unit: 'By',
    description: "The size of the card's memory.",
    read: eachCard(({ info }) => [[{}, info.memoryTotalBytes]]),
  },
  {
    name: 'hw.gpu.memory.utilization',
    kind: 'Gauge',
    unit: '1',
    description: 'The share of memory that is occupied.',
    read: eachCard((card) => [[{}, share(card.latest('memoryUsedBytes'), card.info.memoryTotalBytes)]]),
  },
  { name: 'hw.power', kind: 'Gauge', unit: 'W', description: 'Power draw.', read: latest('powerWatts') },
  {
    name: 'hw.energy',
    kind: 'Counter',
    unit: 'J',
    description: 'Energy used since the driver loaded.',
    read: latest('energyJoules'),
  },
  {
    name: 'hw.temperature',
    kind: 'Gauge',
    unit: 'Cel',
    description: "The die's temperature.",
    read: latest('temperatureCelsius'),
  },
  {
    name: 'hw.errors',
    kind: 'Counter',
    unit: '{error}',
    description: 'Xid and uncorrected ECC errors since sampling began.',
    read: eachCard(({ errorCounts }) => [
      [{ 'error.type': 'xid' }, errorCounts.xid],
      [{ 'error.type': 'uncorrected' }, errorCounts.ecc],
    ]),
  },
  {
    name: 'hw.status',
    kind: 'UpDownCounter',
    unit: '1',
    description: "1 for the card's state, 0 for the others.",
    read: eachCard(states),
    endsAtZero: true,
  },
  {
    name: 'gpuscope.memory.peak',
    kind: 'Gauge',
    unit: 'By',
    description: 'The highest memory use sampled in the peak window.',
    read: eachCard((card) => [[{}, card.recentPeakBytes]]),
  },
  {
    name: 'gpuscope.process.memory.usage',
    kind: 'Gauge',
    unit: 'By',
    description: 'Memory that a process holds on a card.',
    read: ({ processes }) =>
      processes.map(({ card, pid, name, memoryBytes }) => [
        {
          ...cardAttributes(card),
          'process.pid': pid,
          ...(name === null ? {} : { 'process.executable.name': name }),
        },
        memoryBytes,
      ]),
    endsAtZero: true,
  },
  {
    name: 'gpuscope.job.value',
    kind: 'Gauge',
    unit: '1',
    description: "The latest value of one of the job's own counters.",
    read: ({ counters }) =>
      counters.map(({ card, name, allocator, last }) => [
        {
          ...cardAttributes(card),
          'gpuscope.counter.name': name,
          ...(allocator === null ? {} : { 'gpuscope.allocator': allocator }),
        },
        last,
      ]),
  },
  {
    name: 'gpuscope.findings.open',
    kind: 'Gauge',
    unit: '{finding}',
    description: 'Open findings.',
    read: ({ findingCounts }) =>
      findingCounts.map(({ card, code, severity, confidence, count }) => [
        {
          ...cardAttributes(card),
          'gpuscope.finding.code': code,
          'gpuscope.finding.severity': severity,
          'gpuscope.finding.confidence': confidence,
        },
        count,
      ]),
    endsAtZero: true,
  },
  {
    name: 'gpuscope.leak.rate',
    kind: 'Gauge',
    unit: 'By/s',
    description: "How fast the card's open leaks grow.",
    read: (store) => leaksOf(store, (leaks) => leaks.reduce((sum, leak) => sum + leak.bytesPerSecond, 0)),
    endsAtZero: true,
  },
  {
    name: 'gpuscope.leak.time_to_oom',
    kind: 'Gauge',
    unit: 's',
    description: 'Time until a leak fills the card. It holds only while gpuscope.leak.rate is above zero.',
    read: (store) =>
      leaksOf(store, (leaks) => Math.min(...leaks.map((leak) => leak.secondsToOom ?? Infinity))),
  },
  {
    name: 'gpuscope.sample.age',
    kind: 'Gauge',
    unit: 's',
    description: 'Time since the latest reading arrived.',
    read: (store) => [[{}, store.sampleAgeSeconds]],
  },
  {
    name: 'gpuscope.samples.dropped',
    kind: 'Counter',
    unit: '{sample}',
    description: 'Ticks taken, then lost to a full buffer.',
    read: (store) => (store.ticks > 0 ? [[{}, store.droppedTicks]] : []),
  },
];
