import type { Snapshot } from '../../model/device.js';
import { type Finding, type FindingEvent, SEVERITY_RANK } from '../../model/finding.js';
import type { Maybe } from '../../model/metrics.js';

/** A card's past, one value for each snapshot, oldest first. */
export interface History {
  peakMemoryBytes: Maybe[];
  utilizationPercent: Maybe[];
}

export const LONGEST_HISTORY = 60;

/** What the live view shows: the latest snapshot, a short history and the open findings. */
export class WatchState {
  snapshot: Snapshot | undefined;
  /** The time between snapshots. */
  readonly stepMs: number;
  readonly #histories = new Map<number, History>();
  readonly #findings = new Map<string, Finding>();

  constructor(stepMs: number) {
    this.stepMs = stepMs;
  }

  /** The worst first. */
  get findings(): Finding[] {
    return [...this.#findings.values()].sort((a, b) => SEVERITY_RANK[b.severity] - SEVERITY_RANK[a.severity]);
  }

  historyOf(index: number): History {
    const history = this.#histories.get(index) ?? { peakMemoryBytes: [], utilizationPercent: [] };
    this.#histories.set(index, history);
    return history;
  }

  pushSnapshot(snapshot: Snapshot): void {
    // After a pause, such as Ctrl-Z, the steps that were missed are unknown.
    const steps = (snapshot.timeMs - (this.snapshot?.timeMs ?? snapshot.timeMs)) / this.stepMs;
    const missed = Array<Maybe>(steps < 3 ? 0 : Math.min(Math.round(steps) - 1, LONGEST_HISTORY)).fill(null);
    this.snapshot = snapshot;
    for (const card of snapshot.devices) {
      const history = this.historyOf(card.index);
      for (const metric of ['peakMemoryBytes', 'utilizationPercent'] as const) {
        history[metric] = [...history[metric], ...missed, card[metric]].slice(-LONGEST_HISTORY);
      }
    }
  }

  /** Returns false for an update that changes only the finding's figures. */
  pushFinding({ type, finding }: FindingEvent): boolean {
    const before = this.#findings.get(finding.id);
    if (type === 'opened' || type === 'updated') this.#findings.set(finding.id, finding);
    else this.#findings.delete(finding.id);
    return (
      type !== 'updated' || before?.severity !== finding.severity || before.confidence !== finding.confidence
    );
  }
}
