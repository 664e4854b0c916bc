import { note, type Note } from '../../../model/note.js';
import { formatBytes } from '../../../model/units.js';
import type { Card } from '../../state/card.js';
import type { Holder } from '../../state/holder.js';
import type { RunState } from '../../state/run-state.js';
import { type FrameContext, frameDetector, type FrameRun, MEMORY_METRICS } from '../frame-detector.js';
import { needing } from '../shared/needs.js';
import { Idleness } from './idleness.js';
import { describeOrphan, type Orphan, orphanNote } from './orphans.js';
import { BUSY_ORPHAN, describeHeld, judge, type Verdict } from './verdict.js';

type Context = FrameContext<'not-released'>;

/** Without a process to name, less than this share of a card may be only its desktop. */
const DESKTOP_SHARE = 0.15;

interface Watch {
  idleness: Idleness;
  heldBytes: number;
  /** As last reported; null unless the finding is open. */
  verdict: Verdict | null;
}

class NotReleasedRun implements FrameRun {
  readonly lacks = needing('memory', 'utilisation');
  readonly #context: Context;
  readonly #watches = new Map<Holder, Watch>();

  constructor(context: Context) {
    this.#context = context;
  }

  frame(run: RunState): void {
    const { cards, exited } = run;
    const leastBytes = this.#context.thresholds.notReleasedMinBytes;
    for (const holder of exited) this.#release(holder, run);
    for (const card of cards) {
      for (const holder of card.holders) if (!holder.desktop) this.#observe(holder, leastBytes, run);
      // A failed read of the list says nothing of who holds the card.
      if (card.processes === null && card.holders.length > 0) continue;
      const share = card.attributed ? DESKTOP_SHARE / 5 : DESKTOP_SHARE;
      this.#observe(card.rest, Math.max(leastBytes, share * card.capacityBytes || 0), run);
    }
  }

  finish(): void {
    const { run } = this.#context;
    for (const [holder, watch] of this.#watches) this.#report(holder, watch, run);
    for (const orphan of this.#unreportedOrphans()) {
      const { device, pid, memoryBytes } = orphan;
      if (memoryBytes !== null)
        this.#context.report(`orphan ${device} ${pid}`, describeOrphan(orphan, memoryBytes));
    }
  }

  undecided(): Note[] {
    const { run } = this.#context;
    const unsized = this.#unreportedOrphans().filter(({ memoryBytes }) => memoryBytes === null);
    return [...run.cards.flatMap((card) => this.#doubtOn(card, run)), ...unsized.map(orphanNote)];
  }

  /** The job's descendants that outlived it, apart from those that have a finding already. */
  #unreportedOrphans(): Orphan[] {
    const reported = [...this.#watches].flatMap(([holder, { verdict }]) => (verdict ? holder : []));
    return (this.#context.run.jobEnd?.orphans ?? []).filter(
      ({ pid, device }) =>
        !reported.some(({ process, card }) => process?.pid === pid && card.index === device),
    );
  }

  #doubtOn(card: Card, run: RunState): Note[] {
    const { rest, attributed, listedBytes, usedBytes } = card;
    const watch = this.#watches.get(rest);
    const unlistedBytes = usedBytes - listedBytes;
    if (
      !attributed ||
      !watch ||
      watch.verdict ||
      !(unlistedBytes >= this.#context.thresholds.notReleasedMinBytes)
    )
      return [];
    const why = run.job.pidsHidden
      ? "Only this container's processes are listed"
      : 'It may belong to a hidden process, or be managed memory';
    const message = `GPU ${card.index} holds ${formatBytes(unlistedBytes)} that no listed process accounts for. ${why}: list the processes from the host to see whose it is.`;
    return [note('not-released', message, [card.index])];
  }

  #observe(holder: Holder, leastBytes: number, run: RunState): void {
    const { bytes } = holder;
    if (Number.isNaN(bytes)) return;
    let watch = this.#watches.get(holder);
    if (bytes < (watch?.verdict ? leastBytes / 2 : leastBytes)) {
      if (watch) this.#release(holder, run);
      return;
    }
    if (!watch)
      this.#watches.set(holder, (watch = { idleness: new Idleness(), heldBytes: bytes, verdict: null }));
    if (watch.idleness.advance(holder, run) && watch.verdict && watch.verdict !== BUSY_ORPHAN) {
      // It was only between steps, or waiting for a request.
      this.#context.withdraw(holder.key);
      watch.verdict = null;
    }
    watch.heldBytes = bytes;
    const verdict = judge(holder, watch.idleness, run, this.#context.thresholds);
    if (!verdict || (verdict === watch.verdict && !this.#context.isDue(holder.key))) return;
    if (verdict.severity === 'warning' || watch.verdict?.severity !== 'warning') watch.verdict = verdict;
    this.#report(holder, watch, run);
  }

  #release(holder: Holder, run: RunState): void {
    const watch = this.#watches.get(holder);
    if (watch) this.#report(holder, watch, run);
    this.#context.close(holder.key);
    this.#watches.delete(holder);
  }

  #report(holder: Holder, { idleness, verdict, heldBytes }: Watch, run: RunState): void {
    if (verdict) this.#context.report(holder.key, describeHeld(holder, idleness, verdict, heldBytes, run));
  }
}

/** Memory held by an idle process, by one that outlived its parent, or by no listed process. */
export const notReleased = frameDetector({
  code: 'not-released',
  metrics: MEMORY_METRICS,
  start: (context) => new NotReleasedRun(context),
});
