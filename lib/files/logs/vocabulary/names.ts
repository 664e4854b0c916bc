// The names and words that every format is read by. Units are in units.ts.
import { CLOCK_REASONS } from '../../../model/metrics.js';
import type { Label, Quantity } from '../samples/row.js';

/** `gpu` is a column of just that name, which may hold an index, a model or utilisation. */
export type Role = Quantity | Label | 'time' | 'index' | 'gpu' | 'reasonFlag' | 'simulated';

/** The names that NVIDIA's tools print, the best first, after the unit that they are in. */
export const TOOL_NAMES: Partial<Record<Role, [string, string]>> = {
  index: ['', 'index entity'],
  memoryUsedBytes: ['mib', 'memory.used fb fbusd dcgm_fi_dev_fb_used'],
  memoryFreeBytes: ['mib', 'memory.free fbfre dcgm_fi_dev_fb_free'],
  memoryTotalBytes: ['mib', 'memory.total fbttl dcgm_fi_dev_fb_total'],
  memoryReservedBytes: ['mib', 'memory.reserved fbrsv dcgm_fi_dev_fb_reserved'],
  processMemoryBytes: ['mib', 'used_gpu_memory used_memory'],
  utilizationPercent: ['%', 'utilization.gpu sm gputl dcgm_fi_dev_gpu_util'],
  memoryBusyPercent: ['%', 'utilization.memory mcutl dcgm_fi_dev_mem_copy_util'],
  powerWatts: ['w', 'power.draw.instant powinst power.draw power.draw.average dcgm_fi_dev_power_usage'],
  powerLimitWatts: ['w', 'enforced.power.limit eplmt power.limit pmlmt power.default_limit power.max_limit'],
  energyJoules: ['mj', 'totec dcgm_fi_dev_total_energy_consumption'],
  temperatureCelsius: ['c', 'temperature.gpu gtemp tmptr dcgm_fi_dev_gpu_temp'],
  smClockMhz: ['mhz', 'clocks.current.sm clocks.sm smclk pclk clocks.current.graphics clocks.gr'],
  memoryClockMhz: ['mhz', 'clocks.current.memory clocks.mem mclk mmclk'],
  maxSmClockMhz: ['mhz', 'clocks.max.sm clocks.max.graphics clocks.max.gr'],
  linkWidth: ['', 'pcie.link.width.current pcilw'],
  maxLinkWidth: ['', 'pcie.link.width.max'],
  clockReasons: ['', 'clocks_event_reasons.active clocks_throttle_reasons.active dvcctr'],
  pciBusId: ['', 'pci.bus_id gpu_bus_id'],
};

/**
 * People's own names, the best first. Words match in any order, after `SYNONYMS`, and without units, "gpu" and
 * `FILLERS`. A question mark says that the name could mean something else.
 */
export const OWN_NAMES: Partial<Record<Role, string>> = {
  time: `timestamp, datetime, date time, time stamp, time, date, ts, unix time, unix ts, epoch time, wall time,
    t wall, unix, elapsed, elapsed time, relative time, rel time, t, runtime, time since start, since start, monotonic,
    epoch?`,
  index: `index, id, idx, device, device id, device index, device idx, card, card id, number, num, no, minor,
    minor number, rank`,
  uuid: 'uuid',
  pciBusId: 'bus id, pci bus id',
  serial: 'serial',
  name: 'name, device name, product name, model, model name',
  driverVersion: 'driver version, driver',
  host: 'host, hostname, host name, node, node name, node id, machine, server, instance, pod',
  pid: 'pid, process id',
  processName: 'process name, command, process, cmd',
  phase: 'phase, stage',
  simulated: 'simulated',
  memoryUsedBytes: `memory used, memory usage, memory in use, memory use, memory used dedicated,
    memory usage dedicated, memory dedicated, memory?, used?`,
  memoryFreeBytes: 'memory free, memory available, memory avail, free?',
  memoryTotalBytes: 'memory total, memory capacity, total?',
  peakMemoryBytes: 'peak memory',
  processMemoryBytes: 'process memory, process memory used, process memory usage',
  utilizationPercent: `util, sm util, compute util, core util, core load, util rate, avg util, usage?, load?, busy?, gract?,
    sm active?, smact?`,
  memoryBusyPercent: 'memory util, memory busy, memory copy util, memory io, memory controller load',
  powerWatts: `instant power, power draw instant, power draw, power, power usage, power consumption, power used,
    power draw average, avg power, board power, board power draw`,
  powerLimitWatts: 'enforced power limit, power limit, power cap, max power, max power limit',
  energyJoules: 'total energy, total energy consumption, energy',
  temperatureCelsius: 'temp, core temp',
  smClockMhz: 'sm clock, graphics clock, core clock, gr clock, clock?',
  memoryClockMhz: 'memory clock',
  maxSmClockMhz: 'max sm clock',
  clockReasons: `throttle reasons, clock reasons, clock throttle reasons, clock event reasons, throttle mask,
    clock throttle reasons active, clock event reasons active`,
  linkWidth: 'link width, pcie width, pcie link width',
  maxLinkWidth: 'pcie link width max',
};

export const SYNONYMS = {
  memory: 'mem vram hbm fb gmem gpumem gpumemory',
  util: 'utilization utilisation utl gpuutil',
  temp: 'temperature',
  power: 'pwr',
  clock: 'clocks clk freq frequency',
  reasons: 'reason',
};

export const FILLERS = /^(?:gpus?|nvidia|nvml|smi|cuda|dcgm|fi|dev|of|deg|current|utc|iso|local)$/;

/** Words in free text, as `wordsOf` and `SYNONYMS` leave them. */
export const GPU_WORDS = /^(?:gpus?|cuda|vram|gmem|gpumem|gpumemory|gpuutil|nvml)$/;
export const LOAD_WORDS = /^(?:util|load|usage|busy)$/;
/** The first that fits counts. */
export const SIZE_WORDS: [RegExp, Quantity][] = [
  [/^(?:allocated|alloc|allocation)$/, 'liveBytes'],
  [/^(?:reserved|rsvd|resv?|cached)$/, 'reservedBytes'],
  [/^(?:free|available|avail)$/, 'memoryFreeBytes'],
  [/^(?:used|usage|use)$/, 'memoryUsedBytes'],
  [/^(?:total|capacity)$/, 'memoryTotalBytes'],
];
/** What a counter's name may hold besides its size word. PyTorch's own are `allocated_bytes.all.current` and the like. */
export const COUNTER_FILLERS = /^(?:memory|usage|device|py|torch|pytorch|all)$/;
/** These make a value a change, a limit, a plan or a part, and no reading. */
export const NO_READING_WORDS = new Set(
  `delta diff difference change changed increase increased decrease decreased grew growth freed released saved savings
  leaked limit threshold budget target max maximum min minimum avg average mean need needs needed required requires
  requested estimated estimate expected size buffer kv inactive active desired`.split(/\s+/),
);

/** Words that make a size or a load the host's, unless the GPU is named too. */
export const HOST_WORDS =
  /cpu|swap|(?<![a-z])(?:ram|rss|vms|heap|disk|host|sys|system|virtual|physical|page ?file)(?![a-z])/i;

/** Columns that each give one bit of `clockReasons`. dmon's give the share of time, or a yes or no. */
export const REASON_FLAGS: [RegExp, number][] = [
  [/reasons.(?:gpu.)?idle$/, CLOCK_REASONS.idle],
  [/reasons.applications.clocks.setting$/, CLOCK_REASONS['application-clocks']],
  [/reasons.sw.power.cap$|^pviol$/, CLOCK_REASONS['power-cap']],
  [/reasons.hw.slowdown$/, CLOCK_REASONS['hardware-slowdown']],
  [/reasons.sync.boost$/, CLOCK_REASONS['sync-boost']],
  [/reasons.sw.thermal.slowdown$|^tviol$/, CLOCK_REASONS['software-thermal']],
  [/reasons.hw.thermal.slowdown$/, CLOCK_REASONS['hardware-thermal']],
  [/reasons.hw.power.brake.slowdown$/, CLOCK_REASONS['power-brake']],
];
