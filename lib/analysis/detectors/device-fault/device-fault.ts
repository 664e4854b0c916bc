import { type DeviceEvent, NOT_IN_LOG } from '../../../model/batch.js';
import type { DeviceFaultEvidence } from '../../../model/compute-evidence.js';
import * as words from '../../../wording/device-fault.js';
import type { Card } from '../../state/card.js';
import type { RunState } from '../../state/run-state.js';
import { frameDetector } from '../frame-detector.js';
import { BuiltInRun } from '../shared/built-in-run.js';
import { LinkWidth } from './link-width.js';

/** One failed read is no fault: errors must last this long. */
const LASTING_ERROR_MS = 5000;
/** Xids come in bursts, so the same one within this many recovery times is the same finding. */
const XID_RECOVERIES = 20;
/** Bounds the faults that are followed at once. No working driver reports so many different ones. */
const MOST_FAULTS = 1024;

/** After these the card needs a reset, or its results cannot be trusted. */
const CRITICAL_XIDS = [48, 62, 64, 74, 79, 95, 119, 120];

type Counted = Exclude<DeviceFaultEvidence, { fault: 'link' }>;

interface Fault {
  device: number | null;
  evidence: Counted;
  startMs: number;
  /** When it may be reported, and when it was over: Infinity while it lasts. */
  dueMs: number;
  endMs: number;
  reported: boolean;
  changed: boolean;
}

class FaultRun extends BuiltInRun<'device-fault'> {
  readonly #faults = new Map<string, Fault>();
  readonly #links: LinkWidth[] = [];

  frame(run: RunState): void {
    for (const event of run.frame.events) this.#addEvent(event);
    if (this.#faults.size > 0) this.#review(run.timeMs, false);
    for (const card of run.cards) {
      const link = (this.#links[card.slot] ??= new LinkWidth());
      if (link.changes(run, card, this.thresholds)) this.#judgeLink(card.index, link);
    }
  }

  /** Only gpuscope's own sampler reads the link, and it also listens for errors. Other sources would miss them. */
  lacks({ unavailable, linkWidth }: Card): string | undefined {
    const isRefused = (unavailable.linkWidth ?? NOT_IN_LOG) !== NOT_IN_LOG;
    return linkWidth.runCount > 1 || isRefused ? undefined : words.NEEDED;
  }

  finish(): void {
    this.#review(NaN, true);
  }

  #addEvent({ kind, value, device, timeMs }: DeviceEvent): void {
    if (kind === 'xid') {
      const xid = Number(value) || 0;
      const fault = this.#count(`xid ${value}`, device, timeMs, { fault: 'xid', xid, count: 1 });
      if (fault) fault.endMs = timeMs;
    } else if (kind === 'ecc' && Number(value) > 0) {
      this.#count('ecc', device, timeMs, { fault: 'ecc', count: Number(value) });
    } else if (kind === 'status') {
      for (const status of ['lost', 'stalled', 'error'] as const) {
        const earlier = this.#faults.get(keyOf(status, device));
        const lasts = earlier?.endMs === Infinity;
        if (earlier && lasts && status !== value) earlier.endMs = timeMs;
        if (lasts || status !== value) continue;
        const fault = this.#count(status, device, timeMs, { fault: status, count: 1 });
        if (fault && !fault.reported && status === 'error') fault.dueMs = timeMs + LASTING_ERROR_MS;
      }
    }
  }

  #count(name: string, device: number | null, timeMs: number, evidence: Counted): Fault | undefined {
    const key = keyOf(name, device);
    const earlier = this.#faults.get(key);
    if (earlier) {
      earlier.evidence.count += evidence.count;
      earlier.endMs = Infinity;
      earlier.changed = true;
    } else if (this.#faults.size < MOST_FAULTS) {
      const fault = { device, evidence, startMs: timeMs, dueMs: timeMs, endMs: Infinity };
      this.#faults.set(key, { ...fault, reported: false, changed: true });
    }
    return this.#faults.get(key);
  }

  #review(nowMs: number, last: boolean): void {
    const { context } = this;
    for (const [key, fault] of this.#faults) {
      const { evidence, dueMs, endMs } = fault;
      const quietMs = context.thresholds.recoveryMs * (evidence.fault === 'xid' ? XID_RECOVERIES : 1);
      const isOver = nowMs - endMs >= quietMs;
      // A card that still fails when the data ends never came back, however short the run.
      const isDue = fault.reported || Math.min(last ? Infinity : nowMs, endMs) >= dueMs;
      if (isDue && fault.changed && (last || isOver || context.isDue(key))) {
        this.#report(key, fault.device, fault.startMs, evidence);
        fault.reported = true;
        fault.changed = false;
      }
      if (!isOver && !(last && endMs < Infinity)) continue;
      context.close(key, endMs);
      this.#faults.delete(key);
    }
  }

  #judgeLink(device: number, { narrow, sinceMs, width, maxWidth }: LinkWidth): void {
    const key = keyOf('link', device);
    if (narrow)
      this.#report(key, device, sinceMs, { fault: 'link', linkWidth: width, maxLinkWidth: maxWidth });
    else this.context.close(key, sinceMs);
  }

  #report(key: string, device: number | null, startMs: number, evidence: DeviceFaultEvidence): void {
    const { fault } = evidence;
    const isCritical =
      fault === 'xid' ? CRITICAL_XIDS.includes(evidence.xid) : fault === 'lost' || fault === 'ecc';
    const devices = device === null ? [] : [device];
    const severity = isCritical ? 'critical' : 'warning';
    this.context.report(key, { severity, devices, startMs, evidence, ...words.finding(evidence, device) });
  }
}

function keyOf(name: string, device: number | null): string {
  return `${name} ${device ?? ''}`;
}

/** A card that is lost, stalled or erring, or whose link is narrow under load. */
export const deviceFault = frameDetector({
  code: 'device-fault',
  scope: 'machine',
  metrics: ['utilizationPercent', 'linkWidth'],
  start: (context) => new FaultRun(context),
});
