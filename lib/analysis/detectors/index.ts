import type { FindingCode } from '../../model/finding.js';
import { computeImbalance } from './compute-imbalance/compute-imbalance.js';
import type { Detector } from './detector.js';
import { deviceFault } from './device-fault/device-fault.js';
import { leak } from './leak/leak.js';
import { memoryCached } from './memory-cached/memory-cached.js';
import { memoryImbalance } from './memory-imbalance/memory-imbalance.js';
import { memoryPressure } from './memory-pressure/memory-pressure.js';
import { notReleased } from './not-released/not-released.js';
import { otherProcess } from './other-process/other-process.js';
import { powerLimit } from './power-limit/power-limit.js';
import { starvation } from './starvation/starvation.js';
import { thermalLimit } from './thermal-limit/thermal-limit.js';

/** The built-in detectors, one for each finding code. */
export const defaultDetectors: readonly Detector<FindingCode>[] = [
  leak,
  memoryCached,
  notReleased,
  memoryImbalance,
  memoryPressure,
  otherProcess,
  computeImbalance,
  starvation,
  powerLimit,
  thermalLimit,
  deviceFault,
];
