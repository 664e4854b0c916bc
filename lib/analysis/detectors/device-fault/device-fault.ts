import { type DeviceEvent, NOT_IN_LOG } from '../../../model/batch.js';
import type { DeviceFaultEvidence } from '../../../model/compute-evidence.js';
import type { RecoveryAction } from '../../../model/device.js';
import { boardIndex } from '../../../model/mig.js';
import * as words from '../../../wording/device-fault.js';
import { LASTING_STALL_MS } from '../../series/stalls.js';
import type { Card } from '../../state/card.js';
import type { RunState } from '../../state/run-state.js';
import { frameDetector } from '../frame-detector.js';
import { BuiltInRun } from '../shared/built-in-run.js';
import { LinkWidth } from './link-width.js';

/** One failed read is no fault: errors must last this long. */
const LASTING_ERROR_MS = 5000;
/** Stalls that are each too short to count are a fault when this many come within this time. */
const RECURRING_STALLS = 3;
const RECURRING_WITHIN_MS = 300_000;
/** Xids come in bursts, so the same one within this many recovery times is the same finding. */
const XID_RECOVERIES = 20;
/** Bounds the faults that are followed at once. No working driver reports so many different ones. */
const MOST_FAULTS = 1024;

/** After these the card needs a reset, or its results cannot be trusted. */
const CRITICAL_XIDS = [48, 62, 64, 74, 79, 95, 119, 120];

type Counted = Exclude<DeviceFaultEvidence, { fault: 'link' | 'reset-required' }>;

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
  readonly #stallsMs = new Map<number | null, number[]>();
  readonly #recoveries = new Map<number, RecoveryAction | undefined>();

  frame(run: RunState): void {
    for (const event of run.frame.events) this.#addEvent(event);
    for (const card of run.devices) {
      const link = (this.#links[card.place] ??= new LinkWidth());
      if (link.changes(run, card, this.thresholds)) this.#judgeLink(card.index, link);
      if (card.columns) this.#judgeRecovery(card.index, card.columns.recoveryAction);
    }
    if (this.#faults.size > 0) this.#review(run.timeMs, false);
  }

  /** Only gpuscope's own sampler reads the link, and it also listens for errors. Other sources would miss them. */
  lacks({ unavailable, linkWidth, info }: Card): string | undefined {
    if (info.mig) return words.NEEDED;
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
        if (fault && status === 'stalled') this.#addStall(fault, timeMs);
      }
    }
  }

  #addStall(fault: Fault, timeMs: number): void {
    const earlierMs = this.#stallsMs.get(fault.device) ?? [];
    const recentMs = [...earlierMs.filter((ms) => timeMs - ms <= RECURRING_WITHIN_MS), timeMs].slice(
      -RECURRING_STALLS,
    );
    this.#stallsMs.set(fault.device, recentMs);
    if (fault.reported) return;
    const recurs = recentMs.length === RECURRING_STALLS;
    fault.dueMs = recurs ? timeMs : timeMs + LASTING_STALL_MS;
    if (recurs) fault.evidence.count = Math.max(fault.evidence.count, RECURRING_STALLS);
  }

  /** Whether another finding says the same: that the card needs a reset, or that an instance's whole card failed. */
  #isExplained({ device, evidence: { fault } }: Fault): boolean {
    if (device === null) return false;
    const board = boardIndex(device);
    return (
      (fault === 'error' && this.#recoveries.get(board) !== undefined) ||
      (board !== device && this.#faults.has(keyOf(fault, board)))
    );
  }

  #judgeRecovery(device: number, action: RecoveryAction | undefined): void {
    const board = boardIndex(device);
    if (action === this.#recoveries.get(device)) return;
    this.#recoveries.set(device, action);
    if (board !== device && this.#recoveries.get(board)) return;
    const key = keyOf('reset-required', device);
    if (action) this.#report(key, device, this.run.timeMs, { fault: 'reset-required', action });
    else this.context.close(key);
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
      if (isDue && fault.changed && !this.#isExplained(fault) && (last || isOver || context.isDue(key))) {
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
      fault === 'xid'
        ? CRITICAL_XIDS.includes(evidence.xid)
        : fault === 'lost' || fault === 'ecc' || fault === 'reset-required';
    const devices = device === null ? [] : [device];
    const severity = isCritical ? 'critical' : 'warning';
    this.context.report(key, { severity, devices, startMs, evidence, ...words.finding(evidence, device) });
  }
}

function keyOf(name: string, device: number | null): string {
  return `${name} ${device ?? ''}`;
}

/** A card that is lost, stalled, erring or in need of a reset, or whose link is narrow under load. */
export const deviceFault = frameDetector({
  code: 'device-fault',
  scope: 'machine',
  metrics: ['utilizationPercent', 'linkWidth'],
  start: (context) => new FaultRun(context),
});
