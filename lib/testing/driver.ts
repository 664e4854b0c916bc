import { functionsOf, NVML_FUNCTIONS, type NvmlFunction } from './calls.js';
import type { CallCosts, ContainerBehavior, DriverScenario, Scenario } from './scenario.js';

const DEFAULT_VERSION = '580.82.07';

const FIRST_VERSION_WITH: Partial<Record<NvmlFunction, string>> = {
  nvmlDeviceGetComputeRunningProcesses_v2: '450.66',
  nvmlDeviceGetGraphicsRunningProcesses_v2: '450.66',
  nvmlDeviceGetMPSComputeRunningProcesses: '470.42',
  nvmlDeviceGetMPSComputeRunningProcesses_v2: '470.42',
  nvmlDeviceGetMemoryInfo_v2: '510.39',
  nvmlDeviceGetComputeRunningProcesses_v3: '510.39',
  nvmlDeviceGetGraphicsRunningProcesses_v3: '510.39',
  nvmlDeviceGetMPSComputeRunningProcesses_v3: '510.39',
  nvmlDeviceGetCurrentClocksEventReasons: '535.43',
  nvmlDeviceGetNumaNodeId: '550.40',
  nvmlDeviceGetTemperatureV: '565.57',
};

// Single reports, from different cards: MangoHud pull request 2104, and gpustat issue 76 for power.
const PUBLISHED_COSTS_US: CallCosts = {
  utilization: 2.5,
  memory: 11.6,
  power: 360,
  processes: 4500,
};

/** In the order of Container in native/simulator/world.h, after its first, which is none. */
export const CONTAINERS = ['host-pids', 'no-processes', 'no-memory', 'host-utilization', 'own-pids'];

/** What follows from a driver's version. */
export interface Driver {
  version: string;
  wddm: boolean;
  windowsCounters: boolean;
  hasRecoveryField: boolean;
  missing: NvmlFunction[];
  reservesMemory: boolean;
  hasPowerFields: boolean;
  averagesPowerBriefly: boolean;
  wideV3Entries: boolean;
  container: ContainerBehavior | null;
}

function rankOf(version: string): number {
  const [major = 0, minor = 0] = version.split('.').map(Number);
  return major * 1000 + minor;
}

export function driverOf(driver: DriverScenario = {}, container: Scenario['container'] = false): Driver {
  const { version = DEFAULT_VERSION, windowsCounters = false, wddm = windowsCounters, missing = [] } = driver;
  const from = (first: string) => rankOf(version) >= rankOf(first);
  const is530 = from('530') && !from('531');
  const usualContainer = (): ContainerBehavior => {
    if (from('565')) return from('570') ? 'own-pids' : 'host-utilization';
    return from('535.113') ? 'no-memory' : 'host-pids';
  };
  const tooNew = NVML_FUNCTIONS.filter((name) => !from(FIRST_VERSION_WITH[name] ?? '0'));
  return {
    version,
    wddm,
    windowsCounters,
    hasRecoveryField: from('565'),
    missing: functionsOf([...tooNew, ...functionsOf(missing)]),
    reservesMemory: from('510'),
    hasPowerFields: from('525.105') && !is530,
    averagesPowerBriefly: is530,
    wideV3Entries: from('535') && !from('535.98'),
    container: container === true ? usualContainer() : container || null,
  };
}

/** Each function's cost, in the library's order. */
export function costsUsOf(choice: Scenario['callCostsUs'] = {}): number[] {
  const costs = choice === 'published' ? PUBLISHED_COSTS_US : choice;
  const groups = Object.keys(costs) as (keyof CallCosts)[];
  return NVML_FUNCTIONS.map((name) => {
    const group = groups.find((key) => key !== name && functionsOf(key).includes(name));
    return costs[name] ?? (group && costs[group]) ?? 0;
  });
}
