import { detect } from '../../../bench/accuracy/detect.js';
import { START_MS, synthesize, type SyntheticRun } from '../../../bench/accuracy/synthetic.js';
import { defaultDetectors } from '../../../lib/analysis/detectors/index.js';

/** Runs one detector. `story` is its events other than updates. */
export function judge(code: string, run: SyntheticRun, thresholds = {}) {
  const detectors = defaultDetectors.filter((detector) => detector.code === code);
  const detection = detect(synthesize(run), { detectors, thresholds });
  return {
    ...detection,
    story: detection.events.map(({ type }) => type).filter((type) => type !== 'updated'),
  };
}

export function secondsOf(timeMs: number) {
  return (timeMs - START_MS) / 1000;
}
