import { integerBetween, numberBetween, type Rules } from '../../../model/options.js';
import { GIB, MIB } from '../../../model/units.js';

/** The limits that the memory detectors judge by. */
export interface MemoryThresholds {
  /** How long a floor must rise to be a `suspected` leak. Default 12,000: most start-ups are over sooner. */
  leakSuspectMs: number;
  /** How long it must rise to be `confirmed`. Default 90,000: longer than loading all but the largest models. */
  leakConfirmMs: number;
  /**
   * The least rise of a process's floor. Default 48 MiB: more than two of PyTorch's 20 MiB segments. A whole
   * card needs three times this, since a desktop's memory drifts; the exact `liveBytes` counter a twelfth.
   */
  leakMinBytes: number;
  /** The fewest even steps. Default 5, since a cache often takes three or four. Uneven steps need twice that. */
  leakMinSteps: number;
  /** A leak is withdrawn once the job has worked on, level, this many times as long as it grew. Default 3. */
  leakWithdrawFactor: number;
  /** A confirmed leak is `critical` once the card will be full within this. Default 900,000: time to checkpoint. */
  leakCriticalMs: number;
  /** The least rise that is worth explaining as a cache. Default 512 MiB: more than a bare CUDA context. */
  cachedMinBytes: number;
  /** The least time for which it must then stay level. Default 10,000: several steps of most jobs. */
  cachedLevelMs: number;
  /** The least memory that is worth reporting as not released. Default 1 GiB: above the driver's own share. */
  notReleasedMinBytes: number;
  /**
   * How long a holder must be idle. Default 60,000: longer than most checkpoints. A process that was seen to
   * lose its parent needs a sixth of this; other orphans and unlisted memory, a third.
   */
  notReleasedIdleMs: number;
  /** How much less the lightest card must hold than the heaviest. Default 20: even ranks differ by up to 10%. */
  imbalancePercent: number;
  /** The least such difference. Default 512 MiB: less would not fit a larger batch. */
  imbalanceMinBytes: number;
  /** How long it must last. Default 12,000: ranks warm up within seconds of each other. */
  imbalanceMs: number;
  /** The most that a bare CUDA context holds. Default 1.25 GiB: about 1 GB before lazy loading, and less since. */
  contextMaxBytes: number;
  /** The share of a card that counts as nearly full. Default 95: pools take 75 to 93% on purpose. */
  pressurePercent: number;
  /** The least that strangers must hold to be reported. Default 256 MiB: more than a bare display server. */
  otherProcessMinBytes: number;
  /** The share of a card's memory or time that makes strangers a warning. Default 20: more than a desktop's. */
  otherProcessPercent: number;
  /** How long a memory condition must be gone before its finding closes. Default 15,000: longer than most steps. */
  memoryClearMs: number;
}

export const MEMORY_THRESHOLDS: Readonly<MemoryThresholds> = {
  leakSuspectMs: 12_000,
  leakConfirmMs: 90_000,
  leakMinBytes: 48 * MIB,
  leakMinSteps: 5,
  leakWithdrawFactor: 3,
  leakCriticalMs: 900_000,
  cachedMinBytes: 512 * MIB,
  cachedLevelMs: 10_000,
  notReleasedMinBytes: GIB,
  notReleasedIdleMs: 60_000,
  imbalancePercent: 20,
  imbalanceMinBytes: 512 * MIB,
  imbalanceMs: 12_000,
  contextMaxBytes: 1.25 * GIB,
  pressurePercent: 95,
  otherProcessMinBytes: 256 * MIB,
  otherProcessPercent: 20,
  memoryClearMs: 15_000,
};

const positive = numberBetween(1);
const percent = numberBetween(1, 100);

export const MEMORY_THRESHOLD_RULES: Rules<MemoryThresholds> = {
  leakSuspectMs: positive,
  leakConfirmMs: positive,
  leakMinBytes: positive,
  leakMinSteps: integerBetween(3, 30),
  leakWithdrawFactor: positive,
  leakCriticalMs: numberBetween(0),
  cachedMinBytes: positive,
  cachedLevelMs: positive,
  notReleasedMinBytes: positive,
  notReleasedIdleMs: positive,
  imbalancePercent: percent,
  imbalanceMinBytes: positive,
  imbalanceMs: positive,
  contextMaxBytes: positive,
  pressurePercent: percent,
  otherProcessMinBytes: positive,
  otherProcessPercent: percent,
  memoryClearMs: positive,
};
