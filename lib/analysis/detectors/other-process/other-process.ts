import type { OtherProcessEvidence } from '../../../model/memory-evidence.js';
import { toMaybe } from '../../../model/metrics.js';
import { note, type Note } from '../../../model/note.js';
import type { Card } from '../../state/card.js';
import type { Holder } from '../../state/holder.js';
import { launchedTogether } from '../../state/ranks.js';
import type { RunState } from '../../state/run-state.js';
import { type FrameContext, frameDetector, type FrameRun, MEMORY_METRICS } from '../frame-detector.js';
import { needing } from '../shared/needs.js';
import { describeStrangers } from './describe.js';

type Context = FrameContext<'other-process'>;

const MOST_LISTED = 16;
/** On a card this full, half the usual share is enough to be the reason. */
const CROWDED_SHARE = 0.9;

/** The job's stay on one card, and its company there. */
class Stay {
  /** The job has been on the card with others whose memory is unknown, and its arrival was not seen. */
  unsettled = false;
  busyReadings = 0;
  /** The worst that was seen; null unless the finding is open. */
  evidence: OtherProcessEvidence | null = null;
  severity: 'info' | 'warning' = 'info';
  sinceMs = NaN;
  lastMs = NaN;
  /** Grows each time that company leaves, so that a neighbour who comes and goes does not flap. */
  patience = 1;
}

class OtherProcessRun implements FrameRun {
  readonly #context: Context;
  readonly #stays: Stay[] = [];

  constructor(context: Context) {
    this.#context = context;
  }

  frame(run: RunState): void {
    const { cards } = run;
    for (const card of cards) {
      if (card.listed && card.processes) this.#observe(card, cards, run);
    }
  }

  lacks(card: Card): string | undefined {
    return this.#context.run.job.named
      ? needing('memory', 'the process list')(card)
      : 'a job to tell others from';
  }

  undecided(): Note[] {
    const { run } = this.#context;
    if (!run.job.named) return [];
    const { cards } = run;
    const indices = (some: Card[]): number[] => some.map(({ index }) => index);
    if (run.job.pidsForeign) {
      const message =
        "The driver lists the host's PIDs, so the job cannot be told from strangers. Run the container with --pid=host.";
      return [note('other-process', message, indices(cards.filter(({ holders }) => holders.length > 0)))];
    }
    const devices = indices(cards.filter(({ slot }) => this.#stays[slot]?.unsettled));
    const message = `The driver does not say what others hold on GPU ${devices.join(', ')}, and the job was there from the first reading. Start measuring before the job, as \`gpuscope run\` does.`;
    return devices.length > 0 ? [note('other-process', message, devices)] : [];
  }

  #observe(card: Card, cards: Card[], run: RunState): void {
    const stay = (this.#stays[card.slot] ??= new Stay());
    if (!card.hasJob) {
      this.#lapse(card, stay, run.timeMs);
      return;
    }
    const strangers = card.holders.filter(
      (holder) => holder.process?.stranger && !this.#isStrayRank(holder, cards),
    );
    // Hidden processes are missing from a list that otherwise looks whole.
    const byProcess = card.attributed && !run.job.pidsHidden;
    const listedBytes = strangers.reduce((sum, { bytes }) => sum + (bytes || 0), 0);
    const basis =
      byProcess || (listedBytes > 0 && !(card.beforeJobBytes > 1.5 * listedBytes)) ? 'process' : 'before-job';
    const heldBytes = basis === 'process' ? listedBytes : card.beforeJobBytes;
    if (Number.isNaN(heldBytes) && strangers.length > 0) stay.unsettled = true;

    const { otherProcessMinBytes, otherProcessPercent } = this.#context.thresholds;
    const busyPercent = strangers.reduce((sum, { process }) => sum + (process?.utilizationPercent || 0), 0);
    stay.busyReadings = busyPercent >= otherProcessPercent ? stay.busyReadings + 1 : 0;
    const competes = basis === 'process' && stay.busyReadings >= 3;
    if (!(heldBytes >= otherProcessMinBytes) && !competes) {
      this.#lapse(card, stay, run.timeMs);
      return;
    }
    const crowded = card.usedBytes >= CROWDED_SHARE * card.capacityBytes;
    const large = (100 * heldBytes) / card.capacityBytes >= otherProcessPercent / (crowded ? 2 : 1);
    const severity = large || competes || (stay.evidence && stay.severity === 'warning') ? 'warning' : 'info';
    stay.lastMs = run.timeMs;
    if (!stay.evidence) stay.sinceMs = run.timeMs;
    else if (severity === stay.severity && heldBytes <= 1.02 * stay.evidence.heldBytes) return;
    stay.severity = severity;
    stay.evidence = {
      heldBytes,
      capacityBytes: toMaybe(card.capacityBytes),
      basis,
      processes: largest(strangers),
    };
    this.#context.report(card.rest.key, describeStrangers(card.index, severity, stay.sinceMs, stay.evidence));
  }

  /** A bare context of a sibling of the job's process, whose own card is another: a rank that was not named. */
  #isStrayRank({ process, bytes, card }: Holder, cards: Card[]): boolean {
    if (!process?.firstParentPid || !(bytes <= this.#context.thresholds.contextMaxBytes)) return false;
    return (
      card.processes?.some((other) => other.inJob && launchedTogether(process, other) !== false) === true &&
      cards.some((other) => other !== card && other.processes?.some(({ pid }) => pid === process.pid))
    );
  }

  #lapse({ rest }: Card, stay: Stay, nowMs: number): void {
    if (!stay.evidence || nowMs - stay.lastMs < this.#context.thresholds.memoryClearMs * stay.patience)
      return;
    this.#context.close(rest.key, stay.lastMs);
    stay.evidence = null;
    stay.patience = Math.min(64, 4 * stay.patience);
  }
}

function largest(strangers: Holder[]): OtherProcessEvidence['processes'] {
  return strangers
    .toSorted((a, b) => b.bytes - a.bytes || Number(a.desktop) - Number(b.desktop))
    .slice(0, MOST_LISTED)
    .flatMap(({ process, bytes }) =>
      process
        ? {
            pid: process.pid,
            name: process.name,
            memoryBytes: toMaybe(bytes),
            utilizationPercent: toMaybe(process.utilizationPercent),
          }
        : [],
    );
}

/** Strangers on the job's cards. */
export const otherProcess = frameDetector({
  code: 'other-process',
  metrics: MEMORY_METRICS,
  start: (context) => new OtherProcessRun(context),
});
