import type { RecoveryAction, Status } from './device.js';
import type { Maybe } from './metrics.js';

export interface ComputeImbalanceEvidence {
  /** The card that stands out from the job's others. */
  straggler: number;
  /**
   * `overloaded`: it computes while the others wait, idle or spinning. `late`: it is short of work, and the
   * others spin at low power until it catches up. `slowed`: its clock is down. `underused`: it is short of work,
   * and nothing shows that the others wait for it.
   */
  pattern: 'overloaded' | 'late' | 'slowed' | 'underused';
  /** Means over the time for which it has stood out. */
  cards: { index: number; utilizationPercent: number; powerWatts: Maybe; smClockMhz: Maybe }[];
}

/** Shares and means are over the finding's whole span. */
export interface StarvationEvidence {
  /** The card that these figures are from: the worst, when several are starved alike. */
  device: number;
  /**
   * `host-bound`: no single stall shows, but the card does little while its process keeps a core busy.
   * `reloading`: a server loads the same models over and over, and each load counts as a stall.
   * `data-wait`: no single stall shows, but an agent timed the job's waits for its loader.
   */
  pattern: 'periodic' | 'irregular' | 'host-bound' | 'reloading' | 'data-wait';
  /** The typical time from one stall to the next; null unless they are periodic, or loads. */
  periodMs: Maybe;
  /** The share of the time spent in stalls; for the other patterns, 100 less the mean utilisation. */
  idlePercent: number;
  stalls: number;
  meanUtilizationPercent: number;
  /** The process's CPU while the card waited; 100 is one busy core. */
  cpuPercent: Maybe;
  memoryUsedPercent: Maybe;
  /** The share of the time that the job spent waiting for its data loader; null unless an agent timed that. */
  dataWaitPercent: Maybe;
}

/** What `power-limit` and `thermal-limit` share. Shares and means are over the finding's whole span. */
export interface ClockLimitEvidence<Cause extends string> {
  /** The card that these figures are from: the worst, when several are limited alike. */
  device: number;
  cause: Cause;
  /** The driver's reasons; empty when the limit was inferred from other readings. */
  reasons: string[];
  /** The share of that time in which the limit showed. */
  limitedPercent: number;
  /** The clock while it did. */
  smClockMhz: Maybe;
  /** The best clock seen under load with no limit on, else the card's maximum, else the highest seen. */
  referenceClockMhz: Maybe;
  clockLossPercent: Maybe;
  powerWatts: Maybe;
  powerLimitWatts: Maybe;
  temperatureCelsius: Maybe;
  /** Set when the card ran freely with fewer cards loaded: which were loaded with it, and its clock without them. */
  onlyTogether: { devices: number[]; smClockApartMhz: Maybe } | null;
}

/** `cap` is a healthy card at its own limit; `held-down` is slow while well short of that limit. */
export type PowerLimitEvidence = ClockLimitEvidence<'cap' | 'held-down' | 'hardware-slowdown' | 'brake'>;

/** `hot` is inferred from the temperature and the clock, where the driver's reasons were not recorded. */
export type ThermalLimitEvidence = ClockLimitEvidence<'hot' | 'software-thermal' | 'hardware-thermal'>;

export type DeviceFaultEvidence =
  | { fault: Exclude<Status, 'ok' | 'forbidden'>; count: number }
  | { fault: 'xid'; xid: number; count: number }
  | { fault: 'ecc'; count: number }
  | { fault: 'reset-required'; action: RecoveryAction }
  | { fault: 'link'; linkWidth: number; maxLinkWidth: number };

/** The evidence of each finding about work, power and health, by its code. */
export interface ComputeEvidence {
  'compute-imbalance': ComputeImbalanceEvidence;
  starvation: StarvationEvidence;
  'power-limit': PowerLimitEvidence;
  'thermal-limit': ThermalLimitEvidence;
  'device-fault': DeviceFaultEvidence;
}
