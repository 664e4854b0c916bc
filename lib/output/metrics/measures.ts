import { STATUSES } from '../../model/device.js';
import { CLOCK_REASONS, clockReasonNames, type Maybe } from '../../model/metrics.js';
import type { CardMetrics } from './card-metrics.js';
import { type Measure, perCard, perCardBy, single } from './measure.js';
import type { ProcessOnCard } from './store.js';

const toRatio = (percent: number) => percent / 100;
const toHertz = (megahertz: number) => megahertz * 1e6;

function perProcess(help: string, read: (process: ProcessOnCard) => Maybe): Measure {
  return {
    help,
    labelNames: ['pid', 'process'],
    read: ({ processes }) =>
      processes.map((each) => ({
        card: each.card,
        labels: { pid: each.pid, process: each.name },
        value: read(each),
      })),
  };
}

function perAllocator(help: string, field: 'liveBytes' | 'reservedBytes'): Measure {
  return {
    help,
    labelNames: ['pid', 'allocator'],
    read: ({ allocators }) =>
      allocators.map(({ card, pid, allocator, [field]: value }) => ({
        card,
        labels: { pid, allocator },
        value,
      })),
  };
}

function perLeak(help: string, field: 'bytesPerSecond' | 'secondsToOom'): Measure {
  return {
    help,
    labelNames: ['pid'],
    read: ({ leaks }) =>
      leaks.map((leak) => ({ card: leak.card, labels: { pid: leak.pid }, value: leak[field] })),
  };
}

function clockReasons(card: CardMetrics): [string, Maybe][] {
  const mask = card.latest('clockReasons');
  const active = clockReasonNames(mask);
  return Object.keys(CLOCK_REASONS).map((reason) => [reason, mask && Number(active.includes(reason))]);
}

/** gpuscope's own metrics, in base units, under their Prometheus names. OpenTelemetry renames some of them. */
export const MEASURES = {
  device_info: {
    help: 'Always 1; the labels describe the card.',
    labelNames: ['model', 'pci_bus_id', 'driver_version'],
    read: ({ cards }) =>
      cards.map((card) => {
        const { name, pciBusId, driverVersion } = card.info;
        return {
          card,
          labels: { model: name, pci_bus_id: pciBusId, driver_version: driverVersion },
          value: 1,
        };
      }),
  },
  device_status: perCardBy("1 for the card's status, 0 for the others.", 'status', ({ info }) =>
    STATUSES.map((status) => [status, Number(info.status === status)]),
  ),
  device_errors_total: perCardBy('Xid and uncorrected ECC errors since sampling began.', 'kind', (card) =>
    Object.entries(card.errorCounts),
  ),
  memory_used_bytes: perCard('Memory in use, as nvidia-smi shows it.', 'memoryUsedBytes'),
  memory_free_bytes: perCard('Memory that can still be allocated.', 'memoryFreeBytes'),
  memory_capacity_bytes: perCard("The size of the card's memory.", ({ info }) => info.memoryTotalBytes),
  memory_peak_bytes: perCard('The highest memory use sampled in the peak window.', ({ peak }) => peak.value),
  utilization_ratio: perCard('The share of time in which a kernel ran.', 'utilizationPercent', toRatio),
  memory_busy_ratio: perCard(
    'The share of time in which memory was read or written.',
    'memoryBusyPercent',
    toRatio,
  ),
  power_watts: perCard('Power draw.', 'powerWatts'),
  power_limit_watts: perCard('The power limit in force.', 'powerLimitWatts'),
  energy_joules_total: perCard('Energy used since the driver loaded.', 'energyJoules'),
  temperature_celsius: perCard("The die's temperature.", 'temperatureCelsius'),
  sm_clock_hertz: perCard('The SM clock.', 'smClockMhz', toHertz),
  memory_clock_hertz: perCard('The memory clock.', 'memoryClockMhz', toHertz),
  clock_reason: perCardBy('1 while this holds the clocks down, else 0.', 'reason', clockReasons),
  pcie_link_lanes: perCard("The PCIe link's width.", 'linkWidth'),
  processes: perCard(
    'Processes that the driver lists on the card.',
    (card) => card.processes?.length ?? null,
  ),
  process_memory_bytes: perProcess('Memory that a process holds on a card.', (each) => each.memoryBytes),
  process_utilization_ratio: perProcess(
    "The share of time in which a process's kernels ran.",
    ({ utilizationPercent }) => utilizationPercent && toRatio(utilizationPercent),
  ),
  processes_omitted: single('Processes without series, because of the cap.', (all) => all.omittedProcesses),
  allocator_live_bytes: perAllocator("Memory that a framework's live tensors take.", 'liveBytes'),
  allocator_reserved_bytes: perAllocator("A framework's whole pool, live and cached.", 'reservedBytes'),
  findings_open: {
    help: 'Open findings.',
    labelNames: ['code', 'severity', 'confidence'],
    read: ({ findingCounts }) =>
      findingCounts.map(({ card, count, ...labels }) => ({ card, labels, value: count })),
  },
  job_value: {
    help: "The latest value of one of the job's own counters.",
    labelNames: ['name', 'allocator'],
    read: ({ counters }) =>
      counters.map(({ card, name, allocator, last }) => ({ card, labels: { name, allocator }, value: last })),
  },
  leak_bytes_per_second: perLeak('How fast an open leak grows.', 'bytesPerSecond'),
  leak_time_to_oom_seconds: perLeak('Time until an open leak fills the card.', 'secondsToOom'),
  sampler_up: single('1 while readings are being taken.', (all) => Number(all.sampling)),
  sample_age_seconds: single('Time since the latest reading arrived.', (all) => all.sampleAgeSeconds),
  samples_total: single('Ticks delivered.', (all) => all.ticks),
  samples_dropped_total: single('Ticks taken, then lost to a full buffer.', (all) => all.droppedTicks),
} satisfies Record<string, Measure>;
