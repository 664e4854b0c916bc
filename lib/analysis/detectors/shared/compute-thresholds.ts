import { numberBetween, type Rules } from '../../../model/options.js';

/** The limits that the detectors of work, power and health judge by. */
export interface ComputeThresholds {
  /** A card is under load from this utilisation. Default 30: a desktop stays below it, and clocks boost above it. */
  loadedPercent: number;
  /** Clocks, power and skew are judged in windows this long. Default 5,000: ten refreshes of the slowest sensor. */
  loadWindowMs: number;
  /** How long a trouble must be gone before its finding closes. Default 30,000: longer than a pause between epochs. */
  recoveryMs: number;
  /** The share of time in stalls that counts as starved. Default 10: checkpoints and logging cost less. */
  starvedIdlePercent: number;
  /** The utilisation that counts as a burst of work. Default 10: an idle desktop flickers below it. */
  burstPercent: number;
  /** A card that waits longer than this is idle, not stalled. Default 120,000: few steps wait so long for data. */
  longestStallMs: number;
  /** Mean utilisation below which a busy CPU marks the job as host-bound. Default 25: the card mostly waits. */
  hostBoundPercent: number;
  /** A process's CPU from which it is the bottleneck; 100 is one core. Default 80: it allows for brief waits. */
  busyCpuPercent: number;
  /** How long a job must be host-bound. Default 20,000: it outlasts the set-up between two stages. */
  hostBoundMs: number;
  /** How far a card's utilisation, power or clock must lie from its peers'. Default 25: healthy ranks differ by under 10. */
  stragglerGapPercent: number;
  /** How long the same card must stand out. Default 25,000: a slow batch or a short checkpoint passes sooner. */
  stragglerMs: number;
  /** The share of its power limit from which a card is at the cap. Default 95: the sensor is good to about 5%. */
  atPowerLimitPercent: number;
  /** The loss of clock that is more than boost wandering. Default 15: boost steps with temperature by less. */
  clockLossPercent: number;
  /** The loss of clock that is critical. Default 50: a hardware slowdown at least halves the clock. */
  severeClockLossPercent: number;
  /** Without the driver's reasons, a slow card this hot is taken to overheat. Default 83: the usual target. */
  hotCelsius: number;
  /** How long a link must be narrow under load. Default 10,000: an idle link widens again within moments. */
  narrowLinkMs: number;
}

export const COMPUTE_THRESHOLDS: Readonly<ComputeThresholds> = {
  loadedPercent: 30,
  loadWindowMs: 5000,
  recoveryMs: 30_000,
  starvedIdlePercent: 10,
  burstPercent: 10,
  longestStallMs: 120_000,
  hostBoundPercent: 25,
  busyCpuPercent: 80,
  hostBoundMs: 20_000,
  stragglerGapPercent: 25,
  stragglerMs: 25_000,
  atPowerLimitPercent: 95,
  clockLossPercent: 15,
  severeClockLossPercent: 50,
  hotCelsius: 83,
  narrowLinkMs: 10_000,
};

const percent = numberBetween(1, 100);
const duration = numberBetween(1);

export const COMPUTE_THRESHOLD_RULES: Rules<ComputeThresholds> = {
  loadedPercent: percent,
  loadWindowMs: duration,
  recoveryMs: duration,
  starvedIdlePercent: percent,
  burstPercent: numberBetween(5, 100),
  longestStallMs: duration,
  hostBoundPercent: percent,
  busyCpuPercent: numberBetween(1),
  hostBoundMs: duration,
  stragglerGapPercent: percent,
  stragglerMs: duration,
  atPowerLimitPercent: percent,
  clockLossPercent: percent,
  severeClockLossPercent: percent,
  hotCelsius: numberBetween(0, 150),
  narrowLinkMs: duration,
};
