import type { OtherProcessEvidence } from '../../../model/memory-evidence.js';
import { toMaybe } from '../../../model/metrics.js';
import { type Note, note } from '../../../model/note.js';
import * as words from '../../../wording/other-process.js';
import type { Card } from '../../state/card.js';
import type { Holder } from '../../state/holder.js';
import { launchedTogether } from '../../state/ranks.js';
import type { RunState } from '../../state/run-state.js';
import { frameDetector, MEMORY_METRICS } from '../frame-detector.js';
import { BuiltInRun } from '../shared/built-in-run.js';
import { morePatient } from '../shared/card-findings.js';
import { LEAST_READINGS, needing } from '../shared/needs.js';

const MOST_LISTED = 16;
/** On a card this full, strangers need only half the usual share to be the reason. */
const CROWDED_SHARE = 0.9;
/** A list that leaves out more than this share of what the card held before the job is missing someone. */
const UNLISTED_SHARE = 0.33;

/** What others have held on one card while the job was on it. */
class Sharing {
  /** The job has been on the card with others whose memory is unknown, and its arrival was not seen. */
  othersUnknown = false;
  busyReadings = 0;
  /** What was last reported as held; NaN unless the finding is open. */
  heldBytes = NaN;
  severity: 'info' | 'warning' = 'info';
  sinceMs = NaN;
  lastMs = NaN;
  /** Grows each time that the others leave. */
  patience = 1;
}

class OtherProcessRun extends BuiltInRun<'other-process'> {
  readonly #sharing: Sharing[] = [];

  frame({ cards }: RunState): void {
    for (const card of cards) if (card.listed && card.processes) this.#observe(card);
  }

  lacks(card: Card): string | undefined {
    return this.run.job.named ? needing('memory', 'the process list')(card) : words.NO_JOB_NAMED;
  }

  undecided(): Note[] {
    const { job, cards } = this.run;
    if (!job.named) return [];
    const devices = cards
      .filter(({ holders, slot }) =>
        job.pidsForeign ? holders.length > 0 : this.#sharing[slot]?.othersUnknown,
      )
      .map(({ index }) => index);
    if (job.pidsForeign) return [note('other-process', words.HOST_PIDS, devices)];
    return devices.length > 0 ? [note('other-process', words.othersUnknown(devices), devices)] : [];
  }

  #observe(card: Card): void {
    const sharing = (this.#sharing[card.slot] ??= new Sharing());
    if (!card.hasJob || !this.#hasOthers(card, sharing)) this.#closeIfOver(card, sharing);
  }

  /** Whether others take enough of the card to matter. Reports them if so. */
  #hasOthers(card: Card, sharing: Sharing): boolean {
    const { run } = this;
    const strangers = card.holders.filter((holder) => holder.process?.stranger && !this.#isStrayRank(holder));
    // Hidden processes are missing from a list that otherwise looks whole.
    const byProcess = card.attributed && !run.job.pidsHidden;
    const listedBytes = strangers.reduce((sum, { bytes }) => sum + (bytes || 0), 0);
    const basis =
      byProcess || (listedBytes > 0 && !(listedBytes < (1 - UNLISTED_SHARE) * card.beforeJobBytes))
        ? 'process'
        : 'before-job';
    const heldBytes = basis === 'process' ? listedBytes : card.beforeJobBytes;
    if (Number.isNaN(heldBytes) && strangers.length > 0) sharing.othersUnknown = true;

    const { otherProcessMinBytes, otherProcessPercent } = this.thresholds;
    const busyPercent = strangers.reduce((sum, { process }) => sum + (process?.utilizationPercent || 0), 0);
    sharing.busyReadings = busyPercent >= otherProcessPercent ? sharing.busyReadings + 1 : 0;
    const competes = basis === 'process' && sharing.busyReadings >= LEAST_READINGS;
    if (!(heldBytes >= otherProcessMinBytes) && !competes) return false;
    const crowded = card.usedBytes >= CROWDED_SHARE * card.capacityBytes;
    const large = (100 * heldBytes) / card.capacityBytes >= otherProcessPercent / (crowded ? 2 : 1);
    const isOpen = sharing.heldBytes >= 0;
    const severity = large || competes || (isOpen && sharing.severity === 'warning') ? 'warning' : 'info';
    sharing.lastMs = run.timeMs;
    if (!isOpen) sharing.sinceMs = run.timeMs;
    else if (severity === sharing.severity && heldBytes <= sharing.heldBytes) return true;
    sharing.severity = severity;
    sharing.heldBytes = heldBytes;
    const processes = largest(strangers);
    const evidence = { heldBytes, capacityBytes: toMaybe(card.capacityBytes), basis, processes } as const;
    this.context.report(card.rest.key, {
      severity,
      devices: [card.index],
      pids: processes.map(({ pid }) => pid),
      startMs: sharing.sinceMs,
      evidence,
      ...words.finding(evidence, card.index),
    });
    return true;
  }

  /** Whether it is only a context, opened here by a rank that works on another card and was not named as the job's. */
  #isStrayRank({ process, bytes, card }: Holder): boolean {
    if (!process?.firstParentPid || !(bytes <= this.thresholds.contextMaxBytes)) return false;
    return (
      card.processes?.some((other) => other.inJob && launchedTogether(process, other) !== false) === true &&
      this.run.cards.some(
        (other) => other !== card && other.processes?.some(({ pid }) => pid === process.pid),
      )
    );
  }

  #closeIfOver({ rest }: Card, sharing: Sharing): void {
    const waitMs = this.thresholds.memoryClearMs * sharing.patience;
    if (Number.isNaN(sharing.heldBytes) || this.run.timeMs - sharing.lastMs < waitMs) return;
    this.context.close(rest.key, sharing.lastMs);
    sharing.heldBytes = NaN;
    sharing.patience = morePatient(sharing.patience);
  }
}

function largest(strangers: Holder[]): OtherProcessEvidence['processes'] {
  return strangers
    .toSorted((a, b) => b.bytes - a.bytes || Number(a.desktop) - Number(b.desktop))
    .slice(0, MOST_LISTED)
    .flatMap(({ process }) => process ?? [])
    .map(({ pid, name, memoryBytes, utilizationPercent }) => ({
      pid,
      name,
      memoryBytes: toMaybe(memoryBytes),
      utilizationPercent: toMaybe(utilizationPercent),
    }));
}

/** Strangers on the job's cards. */
export const otherProcess = frameDetector({
  code: 'other-process',
  scope: 'card',
  metrics: MEMORY_METRICS,
  start: (context) => new OtherProcessRun(context),
});
