import { integerBetween, numberBetween, type Rule, type Rules } from '../../model/options.js';
import { GIB, MIB } from '../../model/units.js';
import { DEFAULT_FRAME_MS } from '../state/run-state.js';

// A class, so that each limit has its name, its default and its reason in one place.
/** Every limit that the built-in detectors judge by. */
export class Thresholds {
  /** Rows are judged in slots this long. Default 250: about as often as the driver refreshes utilisation. */
  frameMs: number = DEFAULT_FRAME_MS;
  /** The least time between two `updated` events of a finding, unless its level changes. Default 5,000. */
  updateEveryMs = 5000;

  /** How long a floor must rise to be a `suspected` leak. Default 12,000: most start-ups are over sooner. */
  leakSuspectMs = 12_000;
  /** How long it must rise to be `confirmed`. Default 90,000: longer than loading all but the largest models. */
  leakConfirmMs = 90_000;
  /**
   * The least rise of a process's floor. Default 48 MiB: more than two of PyTorch's 20 MiB segments. A whole
   * card needs three times this, since a desktop's memory drifts; the exact `liveBytes` counter a twelfth.
   */
  leakMinBytes = 48 * MIB;
  /** The fewest even steps. Default 5, since a cache often takes three or four. Uneven steps need twice that. */
  leakMinSteps = 5;
  /** A leak is withdrawn once the job has worked on, level, this many times as long as it grew. Default 3. */
  leakWithdrawFactor = 3;
  /** A confirmed leak is `critical` once the card will be full within this. Default 900,000: time to checkpoint. */
  leakCriticalMs = 900_000;
  /** The least rise that is worth explaining as a cache. Default 512 MiB: more than a bare CUDA context. */
  cachedMinBytes = 512 * MIB;
  /** The least time for which it must then stay level. Default 10,000: several steps of most jobs. */
  cachedLevelMs = 10_000;
  /** The least memory that is worth reporting as not released. Default 1 GiB: above the driver's own share. */
  notReleasedMinBytes = GIB;
  /**
   * How long a holder must be idle. Default 60,000: longer than most checkpoints. A process that was seen to
   * lose its parent needs a sixth of this; other orphans and unlisted memory, a third.
   */
  notReleasedIdleMs = 60_000;
  /** How much less the lightest card must hold than the heaviest. Default 20: even ranks differ by up to 10%. */
  imbalancePercent = 20;
  /** The least such difference. Default 512 MiB: less would not fit a larger batch. */
  imbalanceMinBytes = 512 * MIB;
  /** How long it must last. Default 12,000: ranks warm up within seconds of each other. */
  imbalanceMs = 12_000;
  /** The most that a bare CUDA context holds. Default 1.25 GiB: about 1 GB before lazy loading, and less since. */
  contextMaxBytes = 1.25 * GIB;
  /** The share of a card that counts as nearly full. Default 95: pools take 75 to 93% on purpose. */
  pressurePercent = 95;
  /** The least that strangers must hold to be reported. Default 256 MiB: more than a bare display server. */
  otherProcessMinBytes = 256 * MIB;
  /** The share of a card's memory or time that makes strangers a warning. Default 20: more than a desktop's. */
  otherProcessPercent = 20;
  /** How long a memory condition must be gone before its finding closes. Default 15,000: longer than most steps. */
  memoryClearMs = 15_000;

  /** A card is under load from this utilisation. Default 30: a desktop stays below it, and clocks boost above it. */
  loadedPercent = 30;
  /** Clocks, power and skew are judged in windows this long. Default 5,000: ten refreshes of the slowest sensor. */
  loadWindowMs = 5000;
  /** How long a trouble must be gone before its finding closes. Default 30,000: longer than a pause between epochs. */
  recoveryMs = 30_000;
  /** The share of time in stalls that counts as starved. Default 10: checkpoints and logging cost less. */
  starvedIdlePercent = 10;
  /** The utilisation that counts as a burst of work. Default 10: an idle desktop flickers below it. */
  burstPercent = 10;
  /** A card that waits longer than this is idle, not stalled. Default 120,000: few steps wait so long for data. */
  longestStallMs = 120_000;
  /** Mean utilisation below which a busy CPU marks the job as host-bound. Default 25: the card mostly waits. */
  hostBoundPercent = 25;
  /** A process's CPU from which it is the bottleneck; 100 is one core. Default 80: it allows for brief waits. */
  busyCpuPercent = 80;
  /** How long a job must be host-bound. Default 20,000: it outlasts the set-up between two stages. */
  hostBoundMs = 20_000;
  /** How far a card's utilisation, power or clock must lie from its peers'. Default 25: healthy ranks differ by under 10. */
  stragglerGapPercent = 25;
  /** How long the same card must stand out. Default 25,000: a slow batch or a short checkpoint passes sooner. */
  stragglerMs = 25_000;
  /** The share of its power limit from which a card is at the cap. Default 95: the sensor is good to about 5%. */
  atPowerLimitPercent = 95;
  /** The loss of clock that is more than boost wandering. Default 15: boost steps with temperature by less. */
  clockLossPercent = 15;
  /** The loss of clock that is critical. Default 50: a hardware slowdown at least halves the clock. */
  severeClockLossPercent = 50;
  /** Without the driver's reasons, a slow card this hot is taken to overheat. Default 83: the usual target. */
  hotCelsius = 83;
  /** How long a link must be narrow under load. Default 10,000: an idle link widens again within moments. */
  narrowLinkMs = 10_000;
}

export const DEFAULT_THRESHOLDS: Readonly<Thresholds> = Object.assign({}, new Thresholds());

/** A percentage is from 1 to 100 and any other limit at least 1, except for those named. */
export const THRESHOLD_RULES: Record<string, Rule> = {
  ...Object.fromEntries(
    Object.keys(DEFAULT_THRESHOLDS).map((name) => [
      name,
      numberBetween(1, name.endsWith('Percent') ? 100 : Infinity),
    ]),
  ),
  frameMs: numberBetween(1, 60_000),
  updateEveryMs: numberBetween(0),
  leakMinSteps: integerBetween(3, 30),
  leakCriticalMs: numberBetween(0),
  burstPercent: numberBetween(5, 100),
  busyCpuPercent: numberBetween(1),
  hotCelsius: numberBetween(0, 150),
} satisfies Partial<Rules<Thresholds>>;
