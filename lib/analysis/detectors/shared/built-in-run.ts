import type { FindingCode } from '../../../model/finding.js';
import type { RunState } from '../../state/run-state.js';
import type { FrameContext, FrameRun } from '../frame-detector.js';
import type { Thresholds } from '../thresholds.js';

/** A built-in detector at work on one run. */
export abstract class BuiltInRun<Code extends FindingCode> implements FrameRun {
  protected readonly context: FrameContext<Code>;
  protected readonly run: RunState;
  protected readonly thresholds: Readonly<Thresholds>;

  constructor(context: FrameContext<Code>) {
    this.context = context;
    this.run = context.run;
    this.thresholds = context.thresholds;
  }

  abstract frame(run: RunState): void;
}
