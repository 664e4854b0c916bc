import type { StarvationEvidence } from '../../../model/compute-evidence.js';
import { GIB, MIB } from '../../../model/units.js';
import type { Card } from '../../state/card.js';
import type { CardProcess } from '../../state/process.js';
import type { RunState } from '../../state/run-state.js';
import type { Thresholds } from '../thresholds.js';
import { frameDetector, MEMORY_METRICS } from '../frame-detector.js';
import { likelyFrameworks } from '../../../wording/frameworks.js';
import { doubtNotes, type Doubt } from '../shared/card-doubts.js';
import { CardFindings } from '../shared/card-findings.js';
import { CardLoad, heldBytes } from '../shared/card-load.js';
import { rounded } from '../../series/mean.js';
import { needing } from '../shared/needs.js';
import { LowSpell } from './low-spell.js';
import { Rhythm } from './rhythm.js';
import { StallFinder, type Cycle, type Reading } from './stall-finder.js';
import { DOUBTS, starvationAdvice, starvationSummary } from './wording.js';

/** Less than a CUDA context: whatever flickers on such a card is not a job. */
const CONTEXT_BYTES = 128 * MIB;
/** A busy CPU in the stalls settles it after this many cycles. */
const CYCLES_WITH_CPU = 3;
/** With neither a rhythm nor a CPU reading, it takes this many cycles, each no longer than a few readings. */
const CYCLES_WITHOUT_CPU = 16;
const DENSE_READINGS = 6;
const DENSE_PERIOD_MS = 3000;
/** Lone blips this far apart, or a little closer from a process that hardly wakes, are a client or a timer. */
const BLIP_PERIOD_MS = 20_000;
const SLEEPY_BLIP_PERIOD_MS = 8000;
const AWAKE_CPU_PERCENT = 10;
const BLIP_IDLE_PERCENT = 85;
/** Loading and compiling can look host-bound for this long before the work begins. */
const START_UP_MS = 180_000;

/** A doubt is worth a note when it covers this share of the run. */
const DOUBTFUL_SHARE = 0.2;

/** Programs that only serve requests, beside those that are known by their framework. */
const SERVER_NAME =
  /(^|[\\/])(tritonserver|text-(generation|embeddings)|sglang|tensorflow_mode|gunicorn|uvicorn)/i;

type Figures = Omit<StarvationEvidence, 'device' | 'memoryUsedPercent'>;

/** One card's stalls, and its spells of low utilisation. */
class CardStarvation {
  readonly index: number;
  readonly #card: Card;
  readonly #thresholds: Thresholds;
  readonly #findings: CardFindings<'starvation'>;
  readonly #load = new CardLoad();
  readonly #rhythm = new Rhythm();
  readonly #stalls: StallFinder;
  readonly #spell: LowSpell;
  readonly #reading: Reading = {
    timeMs: NaN,
    spanMs: 0,
    percent: NaN,
    latestPercent: NaN,
    cpuPercent: NaN,
    bytes: NaN,
  };
  #lead: CardProcess | undefined;
  #leadName: string | null | undefined;
  #serves = false;
  #intervalAssumed = false;
  #stallsSeenUntilMs = -Infinity;
  #recoveryMs = 0;
  #everRaised = false;
  #everRead = false;
  #watchedMs = 0;
  readonly #doubtMs = new Map<Doubt, number>();

  constructor(card: Card, thresholds: Thresholds, findings: CardFindings<'starvation'>) {
    this.index = card.index;
    this.#card = card;
    this.#thresholds = thresholds;
    this.#findings = findings;
    this.#spell = new LowSpell(thresholds);
    this.#stalls = new StallFinder(thresholds, {
      add: (cycle) => this.#judgeStalls(cycle),
      reset: () => this.#rhythm.reset(),
    });
  }

  doubt(): Doubt | undefined {
    if (!this.#everRead) return DOUBTS.unmeasured;
    const [doubt, doubtMs = 0] = [...this.#doubtMs].sort(([, a], [, b]) => b - a)[0] ?? [];
    return !this.#everRaised && doubtMs >= DOUBTFUL_SHARE * this.#watchedMs ? doubt : undefined;
  }

  #doubt(doubt: Doubt, spanMs: number): void {
    this.#doubtMs.set(doubt, (this.#doubtMs.get(doubt) ?? 0) + spanMs);
  }

  frame(run: RunState): void {
    const card = this.#card;
    if (!this.#load.read(run, card)) return;
    const { spanMs, percent } = this.#load;
    const tooSparse = spanMs > this.#thresholds.longestStallMs;
    this.#everRead = true;
    this.#watchedMs += spanMs;
    if (tooSparse && percent < this.#thresholds.loadedPercent) this.#doubt(DOUBTS.sparse, spanMs);
    if (spanMs === 0 || tooSparse) {
      this.#stalls.interrupt();
      return;
    }

    const lead = card.mainProcess;
    if (this.#lead && card.processes && !card.processes.includes(this.#lead)) this.#stalls.reset();
    this.#lead = lead;
    this.#intervalAssumed = run.intervalAssumed;
    const reading = this.#reading;
    reading.timeMs = run.timeMs;
    reading.spanMs = spanMs;
    reading.percent = percent;
    reading.latestPercent = card.utilizationPercent.count > 0 ? card.utilizationPercent.last : percent;
    reading.cpuPercent = lead?.cpuPercent ?? NaN;
    reading.bytes = heldBytes(card, lead);
    if (this.#findings.on(this.index)) this.#findings.quiet(this.index, spanMs, this.#recoveryMs);
    this.#stalls.add(reading);
    if (this.#spell.add(reading)) this.#judgeSpell();
  }

  /** Whether the card holds more than a desktop would. Unknown memory gets the benefit of the doubt. */
  #holdsJob(): boolean {
    const leastBytes = Math.min(2 * GIB, (this.#card.info.memoryTotalBytes ?? Infinity) / 4);
    return this.#lead?.inJob === true || !(this.#reading.bytes < leastBytes);
  }

  #judgeStalls(cycle: Cycle): void {
    const rhythm = this.#rhythm;
    const { starvedIdlePercent, busyCpuPercent, loadedPercent, recoveryMs } = this.#thresholds;
    rhythm.add(cycle);
    if (this.#lead?.name !== this.#leadName) {
      this.#leadName = this.#lead?.name;
      this.#serves = isServer(this.#lead);
    }
    const idlePercent = 100 * rhythm.idleShare.value;
    const leastIdlePercent = this.#findings.on(this.index) ? starvedIdlePercent / 2 : starvedIdlePercent;
    if (!(idlePercent >= leastIdlePercent) || rhythm.cycles < CYCLES_WITH_CPU) return;
    if (this.#reading.bytes < CONTEXT_BYTES) return;

    const cpuIsBusy = rhythm.stallCpu.value >= busyCpuPercent;
    if (!cpuIsBusy && !this.#holdsJob() && rhythm.peakPercent.value < loadedPercent) {
      // A desktop flickers like this too, but seldom in time.
      if (rhythm.periodic) this.#doubt(DOUBTS.even, cycle.periodMs);
      return;
    }
    if (!cpuIsBusy && !this.#looksStarved(idlePercent)) {
      // Stalls that have been reported need not prove their rhythm again.
      this.#findings.prolong(this.index, this.#reading.timeMs);
      const doubt = rhythm.even ? DOUBTS.even : DOUBTS.irregular;
      this.#doubt(this.#serves ? DOUBTS.server : doubt, cycle.periodMs);
      return;
    }
    const periodMs = rhythm.meanPeriodMs.value;
    this.#stallsSeenUntilMs = this.#reading.timeMs + 3 * periodMs;
    this.#recoveryMs = Math.max(recoveryMs, 4 * periodMs);
    // Samples far apart fall into short even runs by chance.
    const hasPeriod = rhythm.periodic || (cpuIsBusy && rhythm.even);
    this.#raise(rhythm.sinceMs, cpuIsBusy, cpuIsBusy, {
      pattern: hasPeriod ? 'periodic' : 'irregular',
      periodMs: hasPeriod ? Math.round(rhythm.steadyPeriodMs.value) : null,
      idlePercent: rounded(idlePercent) ?? 0,
      stalls: rhythm.cycles,
      meanUtilizationPercent: rounded(rhythm.utilization.value) ?? 0,
      cpuPercent: rounded(rhythm.stallCpu.value),
    });
  }

  /** Tells a starved loop from a server between requests, when no busy CPU settles it. */
  #looksStarved(idlePercent: number): boolean {
    const { periodic, cycles, meanPeriodMs, readingMs, stallCpu, peakCpuPercent } = this.#rhythm;
    const periodMs = meanPeriodMs.value;
    const isDense = periodMs <= Math.max(DENSE_PERIOD_MS, DENSE_READINGS * readingMs.value);
    const stallsOften =
      cycles >= CYCLES_WITHOUT_CPU && idlePercent >= 2 * this.#thresholds.starvedIdlePercent;
    if (!periodic && !(isDense && stallsOften && stallCpu.weight === 0)) return false;
    const blipPeriodMs = peakCpuPercent.value < AWAKE_CPU_PERCENT ? SLEEPY_BLIP_PERIOD_MS : BLIP_PERIOD_MS;
    const isBlip = periodMs >= blipPeriodMs && idlePercent > BLIP_IDLE_PERCENT && !isDense;
    return !isBlip && !this.#serves;
  }

  #judgeSpell(): void {
    const spell = this.#spell;
    const { timeMs, spanMs, bytes } = this.#reading;
    const { busyCpuPercent, loadedPercent, hostBoundMs, recoveryMs } = this.#thresholds;
    if (timeMs < this.#stallsSeenUntilMs) return;
    const verdict = this.#findings.on(this.index);
    const wasStartUp =
      verdict && this.#stallsSeenUntilMs < verdict.sinceMs && timeMs - verdict.sinceMs < START_UP_MS;
    if (wasStartUp && spell.latestPercent >= 2 * loadedPercent) {
      this.#findings.withdraw(this.index);
      this.#everRaised = false;
    }

    if (!spell.lasting || bytes < CONTEXT_BYTES) return;

    const percent = spell.utilization.value;
    const windowMs = spell.meanWindowMs;
    if (!(spell.cpu.value >= busyCpuPercent)) {
      if (spell.cpu.weight === 0 && spell.working && this.#holdsJob()) this.#doubt(DOUBTS.light, windowMs);
    } else if (!spell.working) {
      this.#doubt(DOUBTS.cpuOnly, windowMs);
    } else {
      this.#recoveryMs = Math.max(recoveryMs, 10 * spanMs);
      this.#raise(spell.sinceMs, true, spell.utilization.weight >= 3 * hostBoundMs, {
        pattern: 'host-bound',
        periodMs: null,
        idlePercent: rounded(100 - percent) ?? 0,
        stalls: 0,
        meanUtilizationPercent: rounded(percent) ?? 0,
        cpuPercent: rounded(spell.cpu.value),
      });
    }
  }

  #raise(sinceMs: number, cpuIsBusy: boolean, confirmed: boolean, figures: Figures): void {
    const { timeMs, spanMs, bytes } = this.#reading;
    const { info, memoryFreeBytes } = this.#card;
    const memoryUsedPercent = rounded(
      (100 * bytes) / (info.memoryTotalBytes ?? bytes + memoryFreeBytes.last),
    );
    const circumstances = { lead: this.#lead, cpuIsBusy, readingMs: this.#intervalAssumed ? NaN : spanMs };
    this.#everRaised = true;
    this.#findings.raise(this.index, {
      severity: 'warning',
      confidence: confirmed ? 'confirmed' : 'suspected',
      sinceMs,
      seenMs: timeMs,
      score: figures.idlePercent,
      signature: 100 - figures.meanUtilizationPercent,
      pid: this.#lead?.pid,
      describe: (devices) => {
        const evidence = { device: this.index, ...figures, memoryUsedPercent };
        const summary = starvationSummary(devices, evidence, circumstances);
        return { summary, evidence, advice: starvationAdvice(evidence, circumstances) };
      },
    });
  }
}

function isServer(lead: CardProcess | undefined): boolean {
  if (!lead?.name) return false;
  if (SERVER_NAME.test(lead.name)) return true;
  return likelyFrameworks([lead.name]).every(
    (framework) => framework === 'vllm' || framework === 'llama.cpp',
  );
}

/** A card that keeps waiting for the host. */
export const starvation = frameDetector({
  code: 'starvation',
  metrics: MEMORY_METRICS,
  start(context) {
    const findings = new CardFindings(context, 'starved');
    const cards: CardStarvation[] = [];
    return {
      frame(run) {
        for (const card of run.cards) {
          (cards[card.slot] ??= new CardStarvation(card, context.thresholds, findings)).frame(run);
        }
      },
      lacks: needing('utilisation'),
      finish: () => findings.finish(),
      undecided: () => doubtNotes('starvation', cards),
    };
  },
});
