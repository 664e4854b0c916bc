import type { Status } from '../../model/device.js';
import { CLOCK_REASONS, clockReasonNames, type Maybe, type Metric } from '../../model/metrics.js';
import type { CardMetrics } from '../metrics/card-metrics.js';
import type { CardLeak, ProcessOnCard, MetricsStore } from '../metrics/store.js';
import { CARD_LABELS, cardLabels, type Family, type Labels, times } from './family.js';

const STATUSES: readonly Status[] = ['ok', 'stalled', 'lost', 'forbidden', 'error'];
const HERTZ_PER_MHZ = 1e6;

function family(name: string, help: string, labelNames: string[], read: Family['read']): Family {
  const type = name.endsWith('_total') ? 'counter' : 'gauge';
  return { name: `gpuscope_${name}`, help, type, labelNames, read };
}

function single(name: string, help: string, read: (store: MetricsStore) => Maybe): Family {
  return family(name, help, [], (store) => [[{}, read(store)]]);
}

function perCardBy(
  name: string,
  help: string,
  labelNames: string[],
  read: (card: CardMetrics) => [Labels, Maybe][],
): Family {
  return family(name, help, [...CARD_LABELS, ...labelNames], ({ cards }) =>
    cards.flatMap((card) =>
      read(card).map(([labels, value]): [Labels, Maybe] => [{ ...cardLabels(card), ...labels }, value]),
    ),
  );
}

function perCard(name: string, help: string, read: Metric | ((card: CardMetrics) => Maybe)): Family {
  return perCardBy(name, help, [], (card) => [
    [{}, typeof read === 'string' ? card.latest(read) : read(card)],
  ]);
}

function perProcess(name: string, help: string, read: (process: ProcessOnCard) => Maybe): Family {
  return family(`process_${name}`, help, [...CARD_LABELS, 'pid', 'process'], ({ processes }) =>
    processes.map((each) => [{ ...cardLabels(each.card), pid: each.pid, process: each.name }, read(each)]),
  );
}

function perLeak(name: string, help: string, read: (leak: CardLeak) => Maybe): Family {
  return family(`leak_${name}`, help, [...CARD_LABELS, 'pid'], ({ leaks }) =>
    leaks.map((leak) => [{ ...cardLabels(leak.card), pid: leak.pid }, read(leak)]),
  );
}

function ratio(percent: Maybe): Maybe {
  return percent === null ? null : percent / 100;
}

function clockReasons(card: CardMetrics): [Labels, Maybe][] {
  const mask = card.latest('clockReasons');
  if (mask === null) return [];
  const active = clockReasonNames(mask);
  return Object.keys(CLOCK_REASONS).map((reason) => [{ reason }, Number(active.includes(reason))]);
}

/** gpuscope's own metrics, in base units as Prometheus asks. */
export const OWN_FAMILIES: readonly Family[] = [
  perCardBy(
    'device_info',
    'Always 1; the labels describe the card.',
    ['model', 'pci_bus_id', 'driver_version'],
    ({ info }) => [[{ model: info.name, pci_bus_id: info.pciBusId, driver_version: info.driverVersion }, 1]],
  ),
  perCardBy('device_status', "1 for the card's status, 0 for the others.", ['status'], (card) =>
    STATUSES.map((status) => [{ status }, Number(card.status === status)]),
  ),
  perCardBy('device_errors_total', 'Xid and uncorrected ECC errors since sampling began.', ['kind'], (card) =>
    Object.entries(card.errorCounts).map(([kind, count]) => [{ kind }, count]),
  ),
  perCard('memory_used_bytes', 'Memory in use, as nvidia-smi shows it.', 'memoryUsedBytes'),
  perCard('memory_free_bytes', 'Memory that can still be allocated.', 'memoryFreeBytes'),
  perCard('memory_capacity_bytes', "The size of the card's memory.", (card) => card.info.memoryTotalBytes),
  perCard(
    'memory_peak_bytes',
    'The highest memory use sampled in the peak window.',
    (card) => card.recentPeakBytes,
  ),
  perCard('utilization_ratio', 'The share of time in which a kernel ran.', (card) =>
    ratio(card.latest('utilizationPercent')),
  ),
  perCard('memory_busy_ratio', 'The share of time in which memory was read or written.', (card) =>
    ratio(card.latest('memoryBusyPercent')),
  ),
  perCard('power_watts', 'Power draw.', 'powerWatts'),
  perCard('power_limit_watts', 'The power limit in force.', 'powerLimitWatts'),
  perCard('energy_joules_total', 'Energy used since the driver loaded.', 'energyJoules'),
  perCard('temperature_celsius', "The die's temperature.", 'temperatureCelsius'),
  perCard('sm_clock_hertz', 'The SM clock.', (card) => times(card.latest('smClockMhz'), HERTZ_PER_MHZ)),
  perCard('memory_clock_hertz', 'The memory clock.', (card) =>
    times(card.latest('memoryClockMhz'), HERTZ_PER_MHZ),
  ),
  perCardBy('clock_reason', '1 while this holds the clocks down, else 0.', ['reason'], clockReasons),
  perCard('pcie_link_lanes', "The PCIe link's width.", 'linkWidth'),
  perCard(
    'processes',
    'Processes that the driver lists on the card.',
    (card) => card.processes?.length ?? null,
  ),
  perProcess('memory_bytes', 'Memory that a process holds on a card.', (each) => each.memoryBytes),
  perProcess('utilization_ratio', "The share of time in which a process's kernels ran.", (each) =>
    ratio(each.utilizationPercent),
  ),
  single('processes_omitted', 'Processes without series, because of the cap.', (all) => all.omittedProcesses),
  family(
    'findings_open',
    'Open findings.',
    [...CARD_LABELS, 'code', 'severity', 'confidence'],
    ({ findingCounts }) =>
      findingCounts.map(({ card, count, ...kind }) => [{ ...cardLabels(card), ...kind }, count]),
  ),
  family(
    'job_value',
    "The latest value of one of the job's own counters.",
    [...CARD_LABELS, 'name', 'allocator'],
    ({ counters }) =>
      counters.map(({ card, name, allocator, last }) => [{ ...cardLabels(card), name, allocator }, last]),
  ),
  perLeak('bytes_per_second', 'How fast an open leak grows.', (leak) => leak.bytesPerSecond),
  perLeak('time_to_oom_seconds', 'Time until an open leak fills the card.', (leak) => leak.secondsToOom),
  single('sampler_up', '1 while readings are being taken.', (all) => Number(all.sampling)),
  single('sample_age_seconds', 'Time since the latest reading arrived.', (all) => all.sampleAgeSeconds),
  single('samples_total', 'Ticks delivered.', (all) => all.ticks),
  single('samples_dropped_total', 'Ticks taken, then lost to a full buffer.', (all) => all.droppedTicks),
];
