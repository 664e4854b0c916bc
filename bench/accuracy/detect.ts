import { Analysis, type AnalysisOptions } from '../../lib/analysis/analysis.js';
import type { Batch } from '../../lib/model/batch.js';
import type { Finding, FindingEvent } from '../../lib/model/finding.js';
import type { Note } from '../../lib/model/note.js';

export interface Detection {
  events: FindingEvent[];
  findings: Finding[];
  undecided: Note[];
}

/** Runs the detectors over a whole run. */
export function detect(batches: Batch | Batch[], options: AnalysisOptions = {}): Detection {
  const analysis = new Analysis(options, { figures: false });
  const events = [...[batches].flat().flatMap((batch) => analysis.push(batch)), ...analysis.finish()];
  return { events, ...analysis.verdicts() };
}
