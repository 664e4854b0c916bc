import type { Status } from '../../model/device.js';
import type { CardMetrics } from '../metrics/card-metrics.js';
import { type Labels, type Measure, perCard, perCardBy, single } from '../metrics/measure.js';
import { MEASURES } from '../metrics/measures.js';
import type { CardLeak } from '../metrics/store.js';

export interface Instrument extends Measure {
  /** Default `Gauge`. */
  kind?: 'Counter' | 'UpDownCounter';
  unit: string;
  /** What all of its series have. */
  attributes?: Labels;
  /** A series that ends is observed once more, at zero, since a cumulative reader repeats the last value. */
  endsAtZero?: true;
}

/** The attribute for each of the measures' labels. */
export const ATTRIBUTE_NAMES: Record<string, string> = {
  pid: 'process.pid',
  process: 'process.executable.name',
  name: 'gpuscope.counter.name',
  allocator: 'gpuscope.allocator',
  code: 'gpuscope.finding.code',
  severity: 'gpuscope.finding.severity',
  confidence: 'gpuscope.finding.confidence',
};

export function cardAttributes({ info }: CardMetrics): Labels {
  return {
    'hw.id': info.uuid ?? `gpu${info.index}`,
    'hw.type': 'gpu',
    'hw.name': `gpu${info.index}`,
    'hw.vendor': 'NVIDIA',
    'hw.model': info.name,
    'hw.driver_version': info.driverVersion,
  };
}

const HW_STATES: Record<Status, string | null> = {
  ok: 'ok',
  stalled: 'degraded',
  lost: 'failed',
  error: 'failed',
  forbidden: null,
};

const states = perCardBy("1 for the card's state, 0 for the others.", 'hw.state', ({ info }) => {
  const current = HW_STATES[info.status];
  return current ? ['ok', 'degraded', 'failed'].map((state) => [state, Number(state === current)]) : [];
});

const errors = perCardBy(MEASURES.device_errors_total.help, 'error.type', ({ errorCounts }) => [
  ['xid', errorCounts.xid],
  ['uncorrected', errorCounts.ecc],
]);

const fullness = perCard(
  'The share of memory that is occupied.',
  (card) => (card.latest('memoryUsedBytes') ?? NaN) / (card.info.memoryTotalBytes ?? NaN),
);

const dropped = single(MEASURES.samples_dropped_total.help, (all) =>
  all.ticks > 0 ? all.droppedTicks : null,
);

/** One series for each card, since a PID in the attributes would stay in the SDK for ever. */
function leaksByCard(help: string, combine: (ofCard: CardLeak[]) => number): Measure {
  return {
    help,
    read: ({ cards, leaks }) =>
      cards.map((card) => {
        const ofCard = leaks.filter((leak) => leak.card === card);
        return { card, value: ofCard.length > 0 ? combine(ofCard) : null };
      }),
  };
}

const leakRate = leaksByCard("How fast the card's open leaks grow.", (leaks) =>
  leaks.reduce((sum, leak) => sum + leak.bytesPerSecond, 0),
);

const timeToOom = leaksByCard(
  'Time until a leak fills the card. It holds only while gpuscope.leak.rate is above zero.',
  (leaks) => Math.min(...leaks.map((leak) => leak.secondsToOom ?? Infinity)),
);

/** The hardware conventions' instruments, then gpuscope's own for what those lack. */
export const INSTRUMENTS: Record<string, Instrument> = {
  'hw.gpu.utilization': {
    ...MEASURES.utilization_ratio,
    unit: '1',
    attributes: { 'hw.gpu.task': 'general' },
  },
  'hw.gpu.memory.usage': { ...MEASURES.memory_used_bytes, unit: 'By', kind: 'UpDownCounter' },
  'hw.gpu.memory.limit': { ...MEASURES.memory_capacity_bytes, unit: 'By', kind: 'UpDownCounter' },
  'hw.gpu.memory.utilization': { ...fullness, unit: '1' },
  'hw.power': { ...MEASURES.power_watts, unit: 'W' },
  'hw.energy': { ...MEASURES.energy_joules_total, unit: 'J', kind: 'Counter' },
  'hw.temperature': { ...MEASURES.temperature_celsius, unit: 'Cel' },
  'hw.errors': { ...errors, unit: '{error}', kind: 'Counter' },
  'hw.status': { ...states, unit: '1', kind: 'UpDownCounter', endsAtZero: true },
  'gpuscope.memory.peak': { ...MEASURES.memory_peak_bytes, unit: 'By' },
  'gpuscope.process.memory.usage': { ...MEASURES.process_memory_bytes, unit: 'By', endsAtZero: true },
  'gpuscope.allocator.memory.live': { ...MEASURES.allocator_live_bytes, unit: 'By', endsAtZero: true },
  'gpuscope.allocator.memory.reserved': {
    ...MEASURES.allocator_reserved_bytes,
    unit: 'By',
    endsAtZero: true,
  },
  'gpuscope.job.value': { ...MEASURES.job_value, unit: '1' },
  'gpuscope.findings.open': { ...MEASURES.findings_open, unit: '{finding}', endsAtZero: true },
  'gpuscope.leak.rate': { ...leakRate, unit: 'By/s', endsAtZero: true },
  'gpuscope.leak.time_to_oom': { ...timeToOom, unit: 's' },
  'gpuscope.sample.age': { ...MEASURES.sample_age_seconds, unit: 's' },
  'gpuscope.samples.dropped': { ...dropped, unit: '{sample}', kind: 'Counter' },
};
