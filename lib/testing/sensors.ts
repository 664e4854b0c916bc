import type { Driver } from './driver.js';
import type { Architecture, Scenario, SensorTiming } from './scenario.js';

/** NVML's number for it, and the timing of its power sensor. */
type Generation = readonly [
  code: number,
  refreshMs: number,
  averageWindowMs: number,
  instantWindowMs: number,
];

// From Yang, Adamek and Armour (arXiv 2312.02741). They measured no instant window for Ada and nothing of
// Blackwell, which take after their forerunners here. Ampere is as every model but the A100.
export const ARCHITECTURES: Record<Architecture, Generation> = {
  pascal: [4, 20, 10, 10],
  volta: [5, 20, 10, 10],
  turing: [6, 100, 100, 100],
  ampere: [7, 100, 1000, 100],
  ada: [8, 100, 1000, 100],
  hopper: [9, 100, 1000, 25],
  blackwell: [10, 100, 1000, 25],
};

export function sensorTimingOf(
  architecture: Architecture,
  driver: Driver,
  choice: Scenario['sensors'] = 'real',
): Required<SensorTiming> {
  const [, refreshMs, usualWindowMs, instantWindowMs] = ARCHITECTURES[architecture];
  const averageWindowMs = driver.averagesPowerBriefly ? Math.min(usualWindowMs, 100) : usualWindowMs;
  const chosen = (name: keyof SensorTiming, realMs: number): number => {
    if (typeof choice === 'object') return choice[name] ?? realMs;
    return choice === 'real' ? realMs : 0;
  };
  return {
    utilizationMs: chosen('utilizationMs', 1000 / 6),
    powerRefreshMs: chosen('powerRefreshMs', refreshMs),
    averagePowerWindowMs: chosen('averagePowerWindowMs', averageWindowMs),
    instantPowerWindowMs: chosen('instantPowerWindowMs', instantWindowMs),
    energyRefreshMs: chosen('energyRefreshMs', 100),
    statusRefreshMs: chosen('statusRefreshMs', 100),
  };
}

/** How far into the past any of the sensors can see: a refresh period, and then a window. */
export function lookBackMsOf(timing: Required<SensorTiming>): number {
  return 2 * Math.max(...Object.values(timing));
}
