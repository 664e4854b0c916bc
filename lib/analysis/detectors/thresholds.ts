import { numberBetween, type Rules } from '../../model/options.js';
import { DEFAULT_FRAME_MS } from '../state/run-state.js';
import {
  COMPUTE_THRESHOLD_RULES,
  COMPUTE_THRESHOLDS,
  type ComputeThresholds,
} from './shared/compute-thresholds.js';
import {
  MEMORY_THRESHOLD_RULES,
  MEMORY_THRESHOLDS,
  type MemoryThresholds,
} from './shared/memory-thresholds.js';

/** What every detector shares. */
export interface EngineThresholds {
  /** Rows are judged in slots this long. Default 250: about as often as the driver refreshes utilisation. */
  frameMs: number;
  /** The least time between two `updated` events of a finding, unless its level changes. Default 5,000. */
  updateEveryMs: number;
}

/** Every limit that the built-in detectors judge by. */
export interface Thresholds extends EngineThresholds, MemoryThresholds, ComputeThresholds {}

export const DEFAULT_THRESHOLDS: Readonly<Thresholds> = {
  frameMs: DEFAULT_FRAME_MS,
  updateEveryMs: 5000,
  ...MEMORY_THRESHOLDS,
  ...COMPUTE_THRESHOLDS,
};

export const THRESHOLD_RULES: Rules<Thresholds> = {
  frameMs: numberBetween(1, 60_000),
  updateEveryMs: numberBetween(0),
  ...MEMORY_THRESHOLD_RULES,
  ...COMPUTE_THRESHOLD_RULES,
};
