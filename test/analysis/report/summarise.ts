import { START_MS, synthesize, type SyntheticRun } from '../../../bench/accuracy/synthetic.js';
import { Analysis } from '../../../lib/analysis/analysis.js';
import type { Batch } from '../../../lib/model/batch.js';

export { START_MS };

export function reportOf(batches: Batch | Batch[], pids?: number[]) {
  const analysis = new Analysis({ detectors: [], pids });
  for (const batch of [batches].flat()) analysis.push(batch);
  return analysis.report();
}

export function summarise(run: SyntheticRun, pids?: number[]) {
  return reportOf(synthesize(run), pids);
}

export function phase(seconds: number, name: string, value: number | null = null, pid: number | null = null) {
  return { seconds, kind: 'phase' as const, name, value, pid };
}

export function codes(notes: { code: string }[]) {
  return notes.map(({ code }) => code);
}
