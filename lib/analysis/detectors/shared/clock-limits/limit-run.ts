import type { ClockLimitEvidence } from '../../../../model/compute-evidence.js';
import type { EvidenceByCode, Severity } from '../../../../model/finding.js';
import { clockReasonNames, type Measurement } from '../../../../model/metrics.js';
import type { Note } from '../../../../model/note.js';
import type { OpenQuestion } from '../../../../wording/cards.js';
import type { Words } from '../../../../wording/phrasing.js';
import { rounded } from '../../../series/mean.js';
import type { RunState } from '../../../state/run-state.js';
import type { FrameContext, FrameRun } from '../../frame-detector.js';
import type { Thresholds } from '../../thresholds.js';
import { BuiltInRun } from '../built-in-run.js';
import { CardFindings } from '../card-findings.js';
import { questionNotes } from '../open-questions.js';
import { type Apart, CardClock, withFewer } from './card-clock.js';
import { powerCause, thermalCause } from './causes.js';
import { CardTotals, LIMITS, LoadWindow } from './load-window.js';

type LimitCode = 'power-limit' | 'thermal-limit';
type Cause<Code extends LimitCode> = EvidenceByCode[Code]['cause'];

export const LIMIT_METRICS: readonly Measurement[] = [
  'utilizationPercent',
  'powerWatts',
  'powerLimitWatts',
  'temperatureCelsius',
  'smClockMhz',
  'clockReasons',
];

/** An idle card shows nothing either way, so idle time counts for this much towards recovery. */
const IDLE_WEIGHT = 0.5;
const RECOVERY_READINGS = 6;
/** What is inferred without the driver's reasons must hold for this many windows in a row. */
const INFERRED_WINDOWS = 2;

/** What sets the two detectors of clock limits apart. */
export interface LimitKind<Code extends LimitCode> {
  code: Code;
  /** From the mildest to the gravest. */
  causes: readonly Cause<Code>[];
  causeOf(clock: CardClock): Cause<Code> | undefined;
  /** Whether a fault that has been reported still shows, if only for a moment. */
  stillShows(window: LoadWindow): boolean;
  /** How long the driver flagged a cause. */
  flaggedMs(cause: Cause<Code>, window: LoadWindow): number;
  severityOf(evidence: ClockLimitEvidence<Cause<Code>>, thresholds: Thresholds): Severity;
  word(evidence: ClockLimitEvidence<Cause<Code>>, devices: number[]): Words;
  lacks: NonNullable<FrameRun['lacks']>;
  unmeasured: OpenQuestion;
  /** What a window that shows no cause leaves open. */
  questionOn(clock: CardClock): OpenQuestion | undefined;
}

/** One card's time under one kind of limit, since it last recovered. */
interface LimitedPeriod<Code extends LimitCode> {
  cause: Cause<Code>;
  sum: LoadWindow;
  /** The card's totals at each end of it, with whatever lay between its windows. */
  from: CardTotals;
  to: CardTotals;
  windows: number;
  /** The cards that were loaded when it began, and the fewest that it has been slowed with. */
  loadedWith: number[];
  loadedCards: number;
}

/** A healthy cap and a fault are separate findings, so that a new fault is not merged into an old `info` finding. */
interface LimitFindings<Code extends LimitCode> {
  findings: CardFindings<Code>;
  periods: (LimitedPeriod<Code> | undefined)[];
}

const clocksByRun = new WeakMap<RunState, { frameNumber: number; clocks: CardClock[] }>();
const isFaulty = (clock: CardClock): boolean => (thermalCause(clock) ?? powerCause(clock) ?? 'cap') !== 'cap';

/** Each card's clock as of the current frame, which is taken in once, for whichever detector asks first. */
function clocksOf(run: RunState, thresholds: Thresholds): CardClock[] {
  let shared = clocksByRun.get(run);
  if (!shared) clocksByRun.set(run, (shared = { frameNumber: -1, clocks: [] }));
  if (shared.frameNumber === run.frame.number) return shared.clocks;
  shared.frameNumber = run.frame.number;
  let loadedCards = 0;
  for (const card of run.devices) {
    const clock = (shared.clocks[card.place] ??= new CardClock(card, thresholds, isFaulty));
    clock.observe(run.timeMs);
    if (clock.loaded) loadedCards++;
  }
  for (const clock of shared.clocks) if (clock.read) clock.add(run, loadedCards);
  return shared.clocks;
}

/** Judges each card's windows of load for one kind of limit. */
export class LimitRun<Code extends LimitCode> extends BuiltInRun<Code> {
  readonly lacks: LimitKind<Code>['lacks'];
  readonly #kind: LimitKind<Code>;
  #clocks: CardClock[] = [];
  readonly #questions: (OpenQuestion | undefined)[] = [];
  /** The cards that a finding says are slow together, which leaves no question open about any of them. */
  readonly #slowTogether = new Set<number>();
  readonly #cap: LimitFindings<Code> = { findings: new CardFindings(this.context, 'cap'), periods: [] };
  readonly #fault: LimitFindings<Code> = { findings: new CardFindings(this.context, 'fault'), periods: [] };

  constructor(kind: LimitKind<Code>, context: FrameContext<Code>) {
    super(context);
    this.lacks = kind.lacks;
    this.#kind = kind;
  }

  frame(run: RunState): void {
    this.#clocks = clocksOf(run, this.thresholds);
    for (const clock of this.#clocks) {
      if (clock.closedFrame === run.frame.number) this.#judge(clock);
      if (!clock.read || clock.loaded) continue;
      this.#quiet(this.#cap, clock, IDLE_WEIGHT * clock.span.spanMs);
      this.#quiet(this.#fault, clock, IDLE_WEIGHT * clock.span.spanMs);
    }
  }

  finish(): void {
    for (const clock of this.#clocks) {
      clock.close(this.run);
      if (clock.closedFrame === this.run.frame.number) this.#judge(clock);
      // A finding that is still open spans the rest of the data.
      for (const { periods } of [this.#cap, this.#fault]) periods[clock.card.slot]?.to.copy(clock.totals);
    }
    this.#cap.findings.finish();
    this.#fault.findings.finish();
  }

  undecided(): Note[] {
    const cards = this.run.boards.filter(
      ({ index, place }) => this.#clocks[place] && !this.#slowTogether.has(index),
    );
    return questionNotes(this.#kind.code, cards, ({ place }) =>
      this.#clocks[place]?.everMeasured ? this.#questions[place] : this.#kind.unmeasured,
    );
  }

  #judge(clock: CardClock): void {
    const { window, card } = clock;
    const reported = this.#fault.findings.on(card.index) && this.#fault.periods[card.place];
    const found = this.#kind.causeOf(clock);
    const cause =
      reported && (found ?? 'cap') === 'cap' && this.#kind.stillShows(window) ? reported.cause : found;
    const limit = cause && (cause === 'cap' ? this.#cap : this.#fault);
    if (cause && limit) this.#extend(limit, clock, cause);
    else this.#questions[card.place] ??= this.#kind.questionOn(clock);
    if (limit !== this.#cap) this.#quiet(this.#cap, clock, window.spanMs);
    if (limit !== this.#fault) this.#quiet(this.#fault, clock, window.spanMs);

    const period = this.#fault.periods[card.place];
    if (!period || withFewer(clock.apartBefore, period.loadedCards)) return;
    // The card may show only afterwards, once the others stop, that it runs freely without them.
    if (withFewer(clock.apart, period.loadedCards)) this.#raise(clock, period, clock.apart);
  }

  #quiet({ findings, periods }: LimitFindings<Code>, clock: CardClock, spanMs: number): void {
    const { index, place } = clock.card;
    if (!periods[place]) return;
    const neededMs = Math.max(this.thresholds.recoveryMs, RECOVERY_READINGS * clock.span.spanMs);
    if (!findings.on(index) || findings.quiet(index, spanMs, neededMs)) periods[place] = undefined;
  }

  #extend(limit: LimitFindings<Code>, clock: CardClock, cause: Cause<Code>): void {
    const { causes } = this.#kind;
    const period = (limit.periods[clock.card.place] ??= {
      cause,
      sum: new LoadWindow(),
      from: new CardTotals().copy(clock.window.from),
      to: new CardTotals(),
      windows: 0,
      loadedWith: [],
      loadedCards: 0,
    });
    if (causes.indexOf(cause) > causes.indexOf(period.cause)) period.cause = cause;
    period.sum.merge(clock.window);
    period.to.copy(clock.window.to);
    period.windows++;
    if (clock.window.loadedCards.value > period.loadedCards) {
      period.loadedCards = clock.window.loadedCards.value;
      period.loadedWith = this.#clocks.filter(({ loaded }) => loaded).map(({ card }) => card.index);
    }
    this.#raise(clock, period, clock.apartBefore);
  }

  #raise(clock: CardClock, period: LimitedPeriod<Code>, known: Apart | undefined): void {
    const { cause, sum, from, to } = period;
    const flaggedMs = this.#kind.flaggedMs(cause, sum);
    if (flaggedMs === 0 && period.windows < INFERRED_WINDOWS) return;
    const clockMhz =
      sum.faultClockMhz.weight > 0 && cause !== 'cap' ? sum.faultClockMhz.value : sum.clockMhz.value;
    const referenceMhz = clock.referenceMhz(clockMhz);
    const apart = cause === 'cap' ? undefined : withFewer(known, period.loadedCards);
    const limitedMs = (): number =>
      sum.spanMs * (flaggedMs > 0 ? this.#kind.flaggedMs(cause, sum) / sum.reasonsMs : 1);
    const spanFigures = () => ({
      limitedPercent: rounded((100 * limitedMs()) / (to.spanMs - from.spanMs)) ?? 100,
      powerWatts: rounded(to.watts.since(from.watts)),
      temperatureCelsius: rounded(to.celsius.since(from.celsius)),
    });
    const evidence: ClockLimitEvidence<Cause<Code>> = {
      device: clock.card.index,
      cause,
      reasons: [],
      ...spanFigures(),
      smClockMhz: rounded(Math.round(clockMhz)),
      referenceClockMhz: rounded(Math.round(referenceMhz)),
      clockLossPercent: rounded(Math.max(0, 100 * (1 - clockMhz / referenceMhz))),
      powerLimitWatts: rounded(sum.limitWatts.value),
      onlyTogether: apart
        ? { devices: period.loadedWith, smClockApartMhz: rounded(Math.round(apart.clockMhz)) }
        : null,
    };
    this.#questions[clock.card.place] = undefined;
    if (apart) for (const index of period.loadedWith) this.#slowTogether.add(index);
    const { findings } = cause === 'cap' ? this.#cap : this.#fault;
    findings.raise(clock.card.index, {
      severity: this.#kind.severityOf(evidence, this.thresholds),
      confidence: flaggedMs > 0 ? 'confirmed' : 'suspected',
      sinceMs: sum.startMs,
      seenMs: sum.endMs,
      score: (apart ? 100 : 0) + (evidence.clockLossPercent ?? 0),
      describe: (devices) => {
        Object.assign(evidence, spanFigures(), { reasons: clockReasonNames(sum.reasons & LIMITS) });
        return { evidence: evidence as EvidenceByCode[Code], ...this.#kind.word(evidence, devices) };
      },
    });
  }
}
