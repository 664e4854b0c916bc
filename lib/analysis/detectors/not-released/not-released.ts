import type { JobEnd } from '../../../model/batch.js';
import type { MeasuredMemory } from '../../../model/memory-evidence.js';
import { type Note, note } from '../../../model/note.js';
import * as words from '../../../wording/not-released.js';
import type { Card } from '../../state/card.js';
import { type Holder, pidsOf } from '../../state/holder.js';
import type { RunState } from '../../state/run-state.js';
import { frameDetector, MEMORY_METRICS } from '../frame-detector.js';
import { BuiltInRun } from '../shared/built-in-run.js';
import { OPEN_SHARE } from '../shared/card-findings.js';
import { measuredMemory } from '../shared/measured-memory.js';
import { needing } from '../shared/needs.js';
import { Baseline } from './baseline.js';
import { Idleness } from './idleness.js';
import { BUSY_ORPHAN, type IdleVerdict, judge } from './verdict.js';

/** Without a process to name, less than this share of a card may be only its desktop. */
const DESKTOP_SHARE = 0.15;
/** Where every process's memory is given, the driver's own share of a card is under this. */
const DRIVER_SHARE = 0.03;

interface HeldMemory {
  idleness: Idleness;
  heldBytes: number;
  /** As of the last report: an agent falls silent before its process leaves the card. */
  measured?: MeasuredMemory | null;
  /** As last reported; null unless the finding is open. */
  verdict: IdleVerdict | null;
}

class NotReleasedRun extends BuiltInRun<'not-released'> {
  readonly lacks = needing('memory', 'utilisation');
  readonly #held = new Map<Holder, HeldMemory>();
  readonly #baselines: Baseline[] = [];

  frame({ cards, exited }: RunState): void {
    const leastBytes = this.thresholds.notReleasedMinBytes;
    for (const holder of exited) this.#release(holder);
    for (const card of cards) {
      for (const holder of card.holders) if (!holder.desktop) this.#observe(holder, holder.bytes, leastBytes);
      // A failed read of the list says nothing of who holds the card.
      if (card.processes === null && card.holders.length > 0) continue;
      if (card.sharesMemory) continue;
      const baselineBytes = (this.#baselines[card.slot] ??= new Baseline()).advance(card);
      const share = card.attributed ? DRIVER_SHARE : baselineBytes > 0 ? 0 : DESKTOP_SHARE;
      const bytes = card.rest.bytes - (card.attributed ? 0 : baselineBytes);
      this.#observe(card.rest, bytes, Math.max(leastBytes, share * card.capacityBytes || 0));
    }
  }

  finish(): void {
    for (const [holder, held] of this.#held) this.#report(holder, held);
    for (const orphan of this.#unreportedOrphans()) {
      const { device, pid, memoryBytes: heldBytes, utilizationPercent } = orphan;
      if (heldBytes === null) continue;
      this.context.report(`orphan ${device} ${pid}`, {
        severity: 'warning',
        devices: [device],
        pids: [pid],
        evidence: {
          holder: 'orphan',
          heldBytes,
          idleMs: 0,
          worked: (utilizationPercent ?? 0) > 0,
          liveBytes: null,
          cachedBytes: null,
        },
        ...words.outlivedJob(orphan),
      });
    }
  }

  undecided(): Note[] {
    const unsized = this.#unreportedOrphans().flatMap((orphan) => {
      if (orphan.memoryBytes !== null) return [];
      const { summary, advice } = words.outlivedJob(orphan);
      return note('not-released', [summary, ...advice].join(' '), [orphan.device], [orphan.pid]);
    });
    return [...this.run.cards.flatMap((card) => this.#unlistedOn(card)), ...unsized];
  }

  /** The job's descendants that outlived it, apart from those that have a finding already. */
  #unreportedOrphans(): JobEnd['orphans'] {
    const reported = [...this.#held].flatMap(([holder, { verdict }]) => (verdict ? holder : []));
    return (this.run.jobEnd?.orphans ?? []).filter(
      ({ pid, device }) =>
        !reported.some(({ process, card }) => process?.pid === pid && card.index === device),
    );
  }

  /** Memory that no listed process holds, unless it has a finding. */
  #unlistedOn({ index, rest, attributed, listedBytes, usedBytes }: Card): Note[] {
    const bytes = usedBytes - listedBytes;
    const isUnreported = attributed && this.#held.get(rest)?.verdict === null;
    if (!(isUnreported && bytes >= this.thresholds.notReleasedMinBytes)) return [];
    return [note('not-released', words.unlisted(index, bytes, this.run.job.pidsHidden), [index])];
  }

  #observe(holder: Holder, bytes: number, leastBytes: number): void {
    if (Number.isNaN(bytes)) return;
    let held = this.#held.get(holder);
    if (bytes < (held?.verdict ? OPEN_SHARE : 1) * leastBytes) {
      if (held) this.#release(holder);
      return;
    }
    if (!held) this.#held.set(holder, (held = { idleness: new Idleness(), heldBytes: bytes, verdict: null }));
    if (
      held.idleness.advance(holder, this.run, this.thresholds) &&
      held.verdict &&
      held.verdict !== BUSY_ORPHAN
    ) {
      // It was only between steps, or waiting for a request.
      this.context.withdraw(holder.key);
      held.verdict = null;
    }
    held.heldBytes = bytes;
    const verdict = judge(holder, held.idleness, this.run, this.thresholds);
    if (!verdict || (verdict === held.verdict && !this.context.isDue(holder.key))) return;
    if (verdict.severity === 'warning' || held.verdict?.severity !== 'warning') held.verdict = verdict;
    this.#report(holder, held);
  }

  #release(holder: Holder): void {
    const held = this.#held.get(holder);
    if (held) this.#report(holder, held);
    this.context.close(holder.key);
    this.#held.delete(holder);
  }

  #report(holder: Holder, held: HeldMemory): void {
    const { idleness, verdict, heldBytes } = held;
    if (!verdict) return;
    held.measured = measuredMemory(this.run, holder) ?? held.measured;
    const { liveBytes = null, cachedBytes = null } = held.measured ?? {};
    const { kind, severity, confidence } = verdict;
    const evidence = {
      holder: kind,
      heldBytes,
      idleMs: idleness.idleMs,
      worked: idleness.workMs > 0,
      liveBytes,
      cachedBytes,
    };
    const readings = this.run.intervalAssumed ? idleness.readings : null;
    this.context.report(holder.key, {
      severity,
      confidence,
      devices: [holder.card.index],
      pids: pidsOf([holder]),
      startMs: verdict === BUSY_ORPHAN ? undefined : idleness.sinceMs,
      evidence,
      ...words.finding(evidence, holder, { severity, confidence, readings }),
    });
  }
}

/** Memory held by an idle process, by one that outlived its parent, or by no listed process. */
export const notReleased = frameDetector({
  code: 'not-released',
  metrics: MEMORY_METRICS,
  start: (context) => new NotReleasedRun(context),
});
