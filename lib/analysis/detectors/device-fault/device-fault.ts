import { NOT_IN_LOG } from '../../../model/batch.js';
import type { DeviceEvent } from '../../../model/batch.js';
import type { DeviceFaultEvidence } from '../../../model/compute-evidence.js';
import type { Card } from '../../state/card.js';
import type { RunState } from '../../state/run-state.js';
import { frameDetector, type FrameContext, type FrameRun } from '../frame-detector.js';
import { LinkWatch } from './link-watch.js';
import { faultWording } from './wording.js';

/** One failed read is no fault: errors must last this long. */
const LASTING_ERROR_MS = 5000;
/** Xids come in storms, so the same one within this many recovery times is the same finding. */
const XID_RECOVERIES = 20;
/** A driver that reports more different faults than this at once is talking nonsense. */
const MOST_FAULTS = 1024;

type Counted = Exclude<DeviceFaultEvidence, { fault: 'link' }>;

interface Fault {
  device: number | null;
  evidence: Counted;
  startMs: number;
  /** When it may be reported, and when it was over: Infinity while it lasts. */
  dueMs: number;
  endMs: number;
  told: boolean;
  changed: boolean;
}

class FaultRun implements FrameRun {
  readonly #context: FrameContext<'device-fault'>;
  readonly #faults = new Map<string, Fault>();
  readonly #links: LinkWatch[] = [];
  readonly #narrow = new Set<number>();

  constructor(context: FrameContext<'device-fault'>) {
    this.#context = context;
  }

  frame(run: RunState): void {
    for (const event of run.frame.events) this.#addEvent(event);
    if (this.#faults.size > 0) this.#review(run.timeMs, false);
    for (const card of run.cards) {
      const link = (this.#links[card.slot] ??= new LinkWatch());
      if (link.read(run, card, this.#context.thresholds) && link.settled) this.#judgeLink(card.index, link);
    }
  }

  /** Only a source that asks the driver for the link is one that hears of its errors too. */
  lacks({ unavailable, linkWidth }: Card): string | undefined {
    const isRefused = (unavailable.linkWidth ?? NOT_IN_LOG) !== NOT_IN_LOG;
    return linkWidth.runCount > 1 || isRefused ? undefined : 'errors and the link width';
  }

  finish(): void {
    this.#review(NaN, true);
  }

  #addEvent({ kind, value, device, timeMs }: DeviceEvent): void {
    if (kind === 'xid') {
      const fault = this.#note(`xid ${value}`, device, timeMs, {
        fault: 'xid',
        xid: Number(value) || 0,
        count: 1,
      });
      if (fault) fault.endMs = timeMs;
    } else if (kind === 'ecc' && Number(value) > 0) {
      this.#note('ecc', device, timeMs, { fault: 'ecc', count: Number(value) });
    } else if (kind === 'status') {
      for (const status of ['lost', 'stalled', 'error'] as const) {
        const earlier = this.#faults.get(keyOf(status, device));
        const lasts = earlier?.endMs === Infinity;
        if (earlier && lasts && status !== value) earlier.endMs = timeMs;
        if (lasts || status !== value) continue;
        const fault = this.#note(status, device, timeMs, { fault: status, count: 1 });
        if (fault && !fault.told && status === 'error') fault.dueMs = timeMs + LASTING_ERROR_MS;
      }
    }
  }

  #note(name: string, device: number | null, timeMs: number, evidence: Counted): Fault | undefined {
    const key = keyOf(name, device);
    const earlier = this.#faults.get(key);
    if (earlier) {
      earlier.evidence.count += evidence.count;
      earlier.endMs = Infinity;
      earlier.changed = true;
    } else if (this.#faults.size < MOST_FAULTS) {
      const fault = { device, evidence, startMs: timeMs, dueMs: timeMs, endMs: Infinity };
      this.#faults.set(key, { ...fault, told: false, changed: true });
    }
    return this.#faults.get(key);
  }

  #review(nowMs: number, last: boolean): void {
    const context = this.#context;
    for (const [key, fault] of this.#faults) {
      const { evidence, dueMs, endMs } = fault;
      const quietMs = context.thresholds.recoveryMs * (evidence.fault === 'xid' ? XID_RECOVERIES : 1);
      const isOver = nowMs - endMs >= quietMs;
      // A card that still fails when the data ends never came back, however short the run.
      const isDue = fault.told || Math.min(last ? Infinity : nowMs, endMs) >= dueMs;
      if (isDue && fault.changed && (last || isOver || context.isDue(key))) {
        this.#report(key, fault.device, fault.startMs, evidence);
        fault.told = true;
        fault.changed = false;
      }
      if (!isOver && !(last && endMs < Infinity)) continue;
      context.close(key, endMs);
      this.#faults.delete(key);
    }
  }

  #judgeLink(device: number, { narrow, sinceMs, width, maxWidth }: LinkWatch): void {
    if (narrow === this.#narrow.has(device)) return;
    const key = keyOf('link', device);
    if (narrow) {
      this.#narrow.add(device);
      this.#report(key, device, sinceMs, { fault: 'link', linkWidth: width, maxLinkWidth: maxWidth });
    } else {
      this.#narrow.delete(device);
      this.#context.close(key, sinceMs);
    }
  }

  #report(key: string, device: number | null, startMs: number, evidence: DeviceFaultEvidence): void {
    const { severity, happened, advice } = faultWording(evidence);
    const summary = `${device === null ? 'A card' : `GPU ${device}`} ${happened}.`;
    const devices = device === null ? [] : [device];
    this.#context.report(key, { severity, devices, startMs, summary, evidence, advice });
  }
}

function keyOf(name: string, device: number | null): string {
  return `${name} ${device ?? ''}`;
}

/** A card that is lost, stalled or erring, or whose link is narrow under load. */
export const deviceFault = frameDetector({
  code: 'device-fault',
  metrics: ['utilizationPercent', 'linkWidth'],
  start: (context) => new FaultRun(context),
});
