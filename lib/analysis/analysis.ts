import * as v from 'valibot';
import type { Batch } from '../model/batch.js';
import type { Finding, FindingEvent } from '../model/finding.js';
import { type Measurement, MEASUREMENTS } from '../model/metrics.js';
import { ANALYSIS_SHARED, type Note, note } from '../model/note.js';
import type { OomExplanation } from '../model/oom.js';
import {
  arrayOf,
  aString,
  checkOptions,
  optionsOf,
  pidList,
  type Rules,
  satisfying,
} from '../model/options.js';
import type { Report } from '../model/report.js';
import * as words from '../wording/coverage.js';
import type { Detector } from './detectors/detector.js';
import { defaultDetectors } from './detectors/index.js';
import { explainWithReadings } from './detectors/out-of-memory/from-readings.js';
import { CardHistory } from './detectors/out-of-memory/history.js';
import { bySeverity, type DetectorOutcome, DetectorRunner } from './detectors/runner.js';
import { MemoryGrowth } from './detectors/shared/memory-growth.js';
import { DEFAULT_THRESHOLDS, THRESHOLD_RULES, type Thresholds } from './detectors/thresholds.js';
import { withBatchFit } from './largest-batch/batch-fit.js';
import { coverageOf } from './report/coverage.js';
import { Figures } from './report/figures.js';
import { RunState } from './state/run-state.js';

/** Accepted wherever findings come out. */
export interface AnalysisOptions<Code extends string = string> {
  /** Default: `defaultDetectors`. To add your own, spread those in too. */
  detectors?: readonly Detector<Code>[];
  thresholds?: Partial<Thresholds>;
  /** The job: these processes and their descendants. */
  pids?: readonly number[];
}

const detector = v.object({
  code: aString.schema,
  metrics: v.array(v.picklist(MEASUREMENTS)),
  start: v.function(),
});
const aDetector = satisfying(
  `a detector: { code, metrics, start(context) }, with metrics from ${MEASUREMENTS.join(', ')}`,
  (value) => v.is(detector, value),
);

export const ANALYSIS_RULES: Rules<AnalysisOptions> = {
  detectors: arrayOf(aDetector),
  thresholds: optionsOf(THRESHOLD_RULES),
  pids: pidList,
};

export interface AnalysisTuning {
  /** False spares a stream that needs only findings the work of a report's figures. */
  figures?: boolean;
  onDetectorFailure?: (failure: Note) => void;
  /** Takes its findings from an analysis of a longer stretch of the same data, which is still going on. */
  judgedBy?: Analysis;
}

/** Turns a stream of batches, live or from a file, into findings and a `Report`. */
export class Analysis {
  readonly run: RunState;
  /** What its detectors need. */
  readonly metrics: Measurement[];

  readonly #thresholds: Thresholds;
  readonly #runner: DetectorRunner;
  readonly #figures: Figures | undefined;
  /** Kept only for a job that gpuscope itself measures, since no other can be known to have run out of memory. */
  #past: { history: CardHistory; growth: MemoryGrowth } | undefined;
  readonly #judge: Analysis | undefined;
  /** What it last lent, which many may ask for between two frames. */
  #lent: { frameNumber: number; outcomes: DetectorOutcome[] } | undefined;
  #events: FindingEvent[] = [];
  #finished = false;
  #report: Report | undefined;

  constructor(
    options: AnalysisOptions = {},
    { figures = true, onDetectorFailure, judgedBy }: AnalysisTuning = {},
  ) {
    const { detectors = defaultDetectors, thresholds = {}, pids = [] } = options;
    checkOptions('the analysis', { detectors, thresholds, pids }, ANALYSIS_RULES);
    const given = Object.entries<unknown>(thresholds).filter(([, value]) => value !== undefined);
    this.#thresholds = Object.freeze({ ...DEFAULT_THRESHOLDS, ...Object.fromEntries(given) });
    this.metrics = MEASUREMENTS.filter((name) => detectors.some(({ metrics }) => metrics.includes(name)));
    this.run = new RunState({ pids, frameMs: this.#thresholds.frameMs, metrics: this.metrics });
    this.#judge = judgedBy;
    this.#figures = figures ? new Figures(this.run) : undefined;
    this.#runner = new DetectorRunner(this.run, detectors, this.#thresholds, {
      onFinding: (event) => this.#events.push(event),
      onFailure: onDetectorFailure,
    });
  }

  /** Takes in the next batch, and returns the findings that it changed. Does nothing after `finish`. */
  push(batch: Batch): FindingEvent[] {
    if (this.#finished) return [];
    if (batch.jobStart && !this.#judge) this.#past ??= this.#keepPast();
    this.run.push(batch);
    this.#runner.push(batch);
    if (this.#events.length > 0) this.#lent = undefined;
    return this.#events.splice(0);
  }

  /** Ends the data, and returns the findings that this changed. */
  finish(): FindingEvent[] {
    if (this.#finished) return [];
    this.#finished = true;
    this.run.finish();
    this.#runner.finish();
    this.#past?.growth.finish();
    return this.#events.splice(0);
  }

  /** The findings so far, the most severe first, and what the data so far cannot settle. */
  verdicts(outcomes = this.#runner.outcomes()): { findings: Finding[]; undecided: Note[] } {
    // A snapshot's own warning says what it lacks, and no other reading can be added to it.
    const asked = this.run.isSnapshot ? outcomes.filter(({ code }) => code === 'leak') : outcomes;
    return {
      findings: bySeverity(outcomes.flatMap(({ findings }) => findings)),
      undecided: asked.flatMap(({ undecided, omissions }) => [...undecided, ...omissions]),
    };
  }

  /** Joins what the text of an error says to what the cards have held so far. `pids` adds to the job. */
  explain(oom: OomExplanation, pids: readonly number[] = []): OomExplanation {
    if (this.#judge) return this.#judge.explain(oom, pids);
    if (!this.#past) return oom;
    return explainWithReadings(oom, {
      history: this.#past.history,
      leaks: this.#past.growth.leaks,
      questions: this.#past.growth.allocators.notes(this.#thresholds.leakMinBytes),
      jobPids: pids,
    });
  }

  /** Ends the data, and gives all that is known of the run. Later calls give the same report. */
  report(): Report {
    if (this.#report) return this.#report;
    if (!this.#figures) throw new Error('gpuscope: an analysis without figures has no report.');
    this.finish();
    const { run } = this;
    const { memoryCoverage, disturbances, warnings, ...figures } = this.#figures.report();
    const outcomes = this.#judge ? this.#judge.#outcomesSince(run.startMs) : this.#runner.outcomes();
    if (this.#judge) warnings.push(note(ANALYSIS_SHARED, words.ANALYSIS_SHARED));
    const { findings, undecided } = this.verdicts(outcomes);
    const survived = warnings.some(({ code }) => code === 'oom-survived');
    const error = run.jobEnd?.oom ?? (survived ? null : this.#past?.history.agents.unprintedError());
    const { job, oom } = withBatchFit(run, { ...figures, findings, oom: error ? this.explain(error) : null });
    const coverage = coverageOf(run, outcomes, memoryCoverage, warnings);
    return (this.#report = { ...figures, job, findings, oom, undecided, coverage, disturbances, warnings });
  }

  #outcomesSince(startMs: number): DetectorOutcome[] {
    const frameNumber = this.run.frame.number;
    if (this.#lent?.frameNumber !== frameNumber)
      this.#lent = { frameNumber, outcomes: this.#runner.outcomes() };
    return this.#lent.outcomes.map((outcome) => ({
      ...outcome,
      findings: outcome.findings.filter(({ endMs }) => endMs === null || endMs >= startMs),
    }));
  }

  #keepPast(): { history: CardHistory; growth: MemoryGrowth } {
    const growth = MemoryGrowth.of(this.run, this.#thresholds);
    this.run.observe({ frame: () => growth.advance() });
    return { history: new CardHistory(this.run), growth };
  }
}
