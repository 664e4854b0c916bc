import type { ClockLimitEvidence } from '../../../../model/compute-evidence.js';
import type { EvidenceByCode, Severity } from '../../../../model/finding.js';
import { clockReasonNames, type Measurement } from '../../../../model/metrics.js';
import type { RunState } from '../../../state/run-state.js';
import type { Thresholds } from '../../thresholds.js';
import type { FrameContext, FrameRun } from '../../frame-detector.js';
import { doubtNotes, type Doubt } from '../card-doubts.js';
import { CardFindings } from '../card-findings.js';
import { rounded } from '../../../series/mean.js';
import { powerCause, thermalCause, type Observation } from './causes.js';
import { ClockWatch } from './clock-watch.js';
import { LIMITS, LoadWindow } from './load-window.js';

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

/** When the load or the data ends, what is left of a window is still judged if it is this long. */
const LAST_WINDOW_MS = 500;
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
  causeOf(observed: Observation, thresholds: Thresholds): Cause<Code> | undefined;
  /** Whether a fault that has been reported still shows, if only for a moment. */
  lingers(window: LoadWindow): boolean;
  /** How long the driver flagged a cause. */
  flaggedMs(cause: Cause<Code>, window: LoadWindow): number;
  severityOf(evidence: ClockLimitEvidence<Cause<Code>>, thresholds: Thresholds): Severity;
  word(devices: number[], evidence: ClockLimitEvidence<Cause<Code>>): { summary: string; advice: string[] };
  lacks: NonNullable<FrameRun['lacks']>;
  unmeasured: Doubt;
  /** What a window that shows no cause leaves open. */
  doubtOf(observed: Observation, thresholds: Thresholds): Doubt | undefined;
}

/** One card's time under one kind of limit, since it last recovered. */
interface Spell<Code extends LimitCode> {
  cause: Cause<Code>;
  sum: LoadWindow;
  windows: number;
  /** The cards that were loaded when it began, and the fewest that it has been slowed with. */
  loadedWith: number[];
  loadedCards: number;
}

/** A healthy cap and a fault are separate findings, so that a fault does not hide in an old notice. */
interface Track<Code extends LimitCode> {
  findings: CardFindings<Code>;
  spells: (Spell<Code> | undefined)[];
}

/** Judges each card's windows of load for one kind of limit. */
export class LimitRun<Code extends LimitCode> implements FrameRun {
  readonly lacks: LimitKind<Code>['lacks'];
  readonly #kind: LimitKind<Code>;
  readonly #thresholds: Thresholds;
  readonly #watches: ClockWatch[] = [];
  readonly #doubts: (Doubt | undefined)[] = [];
  /** The cards that a finding says are slow together, which answers any doubt about one of them. */
  readonly #slowTogether = new Set<number>();
  readonly #cap: Track<Code>;
  readonly #fault: Track<Code>;

  constructor(kind: LimitKind<Code>, context: FrameContext<Code>) {
    this.lacks = kind.lacks;
    this.#kind = kind;
    this.#thresholds = context.thresholds;
    this.#cap = { findings: new CardFindings(context, 'cap'), spells: [] };
    this.#fault = { findings: new CardFindings(context, 'fault'), spells: [] };
  }

  frame(run: RunState): void {
    let loadedCards = 0;
    for (const card of run.cards) {
      const watch = (this.#watches[card.slot] ??= new ClockWatch(card, this.#thresholds));
      watch.observe(run);
      if (watch.loaded) loadedCards++;
    }
    for (const watch of this.#watches) {
      if (!watch.read) continue;
      if (watch.loaded) {
        // A fault gets a window of its own, so that its start and its figures leave out the healthy time before it.
        if (watch.faultBegins) this.#judgeRest(watch);
        if (watch.add(run.timeMs, loadedCards)) this.#judge(watch);
        continue;
      }
      if (run.timeMs - watch.window.endMs > this.#thresholds.recoveryMs) this.#judgeRest(watch);
      this.#quiet(this.#cap, watch, IDLE_WEIGHT * watch.spanMs);
      this.#quiet(this.#fault, watch, IDLE_WEIGHT * watch.spanMs);
    }
  }

  finish(): void {
    for (const watch of this.#watches) this.#judgeRest(watch);
    this.#cap.findings.finish();
    this.#fault.findings.finish();
  }

  undecided(): ReturnType<typeof doubtNotes> {
    const cards = this.#watches
      .filter(({ card }) => !this.#slowTogether.has(card.index))
      .map(({ card, everMeasured }) => ({
        index: card.index,
        doubt: () => (everMeasured ? this.#doubts[card.slot] : this.#kind.unmeasured),
      }));
    return doubtNotes(this.#kind.code, cards);
  }

  #judgeRest(watch: ClockWatch): void {
    const { window } = watch;
    if (window.readings > 1 && window.spanMs >= LAST_WINDOW_MS) this.#judge(watch);
    else if (window.readings > 0) window.clear();
  }

  #judge(watch: ClockWatch): void {
    const { window, card } = watch;
    const thresholds = this.#thresholds;
    watch.measure();
    const reported = this.#fault.findings.on(card.index) && this.#fault.spells[card.slot];
    const found = this.#kind.causeOf(watch, thresholds);
    const cause =
      reported && (found ?? 'cap') === 'cap' && this.#kind.lingers(window) ? reported.cause : found;
    const track = cause && (cause === 'cap' ? this.#cap : this.#fault);
    if (cause && track) this.#extend(track, watch, cause);
    else this.#doubts[card.slot] ??= this.#kind.doubtOf(watch, thresholds);
    if (track !== this.#cap) this.#quiet(this.#cap, watch, window.spanMs);
    if (track !== this.#fault) this.#quiet(this.#fault, watch, window.spanMs);

    const spell = this.#fault.spells[card.slot];
    const wasApart = spell && watch.apartFrom(spell.loadedCards);
    watch.next(
      thermalCause(watch, thresholds) !== undefined || (powerCause(watch, thresholds) ?? 'cap') !== 'cap',
    );
    // The card may show only afterwards, once the others stop, that it runs freely without them.
    if (spell && !wasApart && watch.apartFrom(spell.loadedCards)) this.#raise(this.#fault, watch, spell);
  }

  #quiet({ findings, spells }: Track<Code>, watch: ClockWatch, spanMs: number): void {
    const { index, slot } = watch.card;
    if (!spells[slot]) return;
    const neededMs = Math.max(this.#thresholds.recoveryMs, RECOVERY_READINGS * watch.spanMs);
    if (!findings.on(index) || findings.quiet(index, spanMs, neededMs)) spells[slot] = undefined;
  }

  #extend(track: Track<Code>, watch: ClockWatch, cause: Cause<Code>): void {
    const { causes } = this.#kind;
    const spell = (track.spells[watch.card.slot] ??= {
      cause,
      sum: new LoadWindow(),
      windows: 0,
      loadedWith: [],
      loadedCards: 0,
    });
    if (causes.indexOf(cause) > causes.indexOf(spell.cause)) spell.cause = cause;
    spell.sum.merge(watch.window);
    spell.windows++;
    if (watch.window.loadedCards.value > spell.loadedCards) {
      spell.loadedCards = watch.window.loadedCards.value;
      spell.loadedWith = this.#watches.filter(({ loaded }) => loaded).map(({ card }) => card.index);
    }
    this.#raise(track, watch, spell);
  }

  #raise({ findings }: Track<Code>, watch: ClockWatch, spell: Spell<Code>): void {
    const { cause, sum } = spell;
    const flaggedMs = this.#kind.flaggedMs(cause, sum);
    if (flaggedMs === 0 && spell.windows < INFERRED_WINDOWS) return;
    const clockMhz =
      sum.faultClockMhz.weight > 0 && cause !== 'cap' ? sum.faultClockMhz.value : sum.clockMhz.value;
    const referenceMhz = watch.referenceMhz(clockMhz);
    const apart = cause === 'cap' ? undefined : watch.apartFrom(spell.loadedCards);
    const evidence: ClockLimitEvidence<Cause<Code>> = {
      device: watch.card.index,
      cause,
      reasons: [],
      limitedPercent: rounded(flaggedMs > 0 ? (100 * flaggedMs) / sum.reasonsMs : 100) ?? 100,
      smClockMhz: rounded(Math.round(clockMhz)),
      referenceClockMhz: rounded(Math.round(referenceMhz)),
      clockLossPercent: rounded(Math.max(0, 100 * (1 - clockMhz / referenceMhz))),
      powerWatts: rounded(sum.watts.value),
      powerLimitWatts: rounded(sum.limitWatts.value),
      temperatureCelsius: rounded(sum.celsius.value),
      onlyTogether: apart
        ? { devices: spell.loadedWith, smClockApartMhz: rounded(Math.round(apart.clockMhz)) }
        : null,
    };
    this.#doubts[watch.card.slot] = undefined;
    if (apart) for (const index of spell.loadedWith) this.#slowTogether.add(index);
    findings.raise(watch.card.index, {
      severity: this.#kind.severityOf(evidence, this.#thresholds),
      confidence: flaggedMs > 0 ? 'confirmed' : 'suspected',
      sinceMs: sum.startMs,
      seenMs: sum.endMs,
      score: (apart ? 100 : 0) + (evidence.clockLossPercent ?? 0),
      describe: (devices) => {
        evidence.reasons = clockReasonNames(sum.reasons & LIMITS);
        return { evidence: evidence as EvidenceByCode[Code], ...this.#kind.word(devices, evidence) };
      },
    });
  }
}
