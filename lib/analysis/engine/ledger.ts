import type { Finding, FindingEvent, FindingOf, Severity } from '../../model/finding.js';
import {
  anObject,
  arrayOf,
  aString,
  checkOptions,
  integerBetween,
  numberBetween,
  oneOf,
  type Rules,
} from '../../model/options.js';
import type { DetectorContext, FindingDraft } from './detector.js';

/** What a ledger needs from the engine. */
export interface LedgerHost {
  /** The time of the data that is being judged. */
  nowMs: number;
  readonly updateEveryMs: number;
  /** The thresholds that the caller set. */
  readonly thresholds: object;
  uuidOf(device: number): string | null;
  isJob(pid: number): boolean;
  emit(event: FindingEvent): void;
}

interface OpenFinding {
  finding: FindingOf;
  /** As last emitted. */
  told: FindingOf;
  openedMs: number;
  toldMs: number;
  reportedMs: number;
}

export const SEVERITY_RANK: Record<Severity, number> = { info: 0, warning: 1, critical: 2 };

/** How many finished findings each detector keeps, so that a run of any length stays bounded. */
export const MOST_CLOSED = 200;

/** Beyond this many finished `info` findings, one that repeats what another says of its cards may go. */
const MOST_REMARKS = 4;

const DRAFT_RULES: Rules<FindingDraft> = {
  severity: oneOf(Object.keys(SEVERITY_RANK)),
  confidence: oneOf(['suspected', 'confirmed']),
  devices: arrayOf(integerBetween(0)),
  pids: arrayOf(integerBetween(0)),
  startMs: numberBetween(-Number.MAX_SAFE_INTEGER),
  summary: aString,
  evidence: anObject,
  advice: arrayOf(aString),
};

/** One detector's findings, through their life cycle. */
export class Ledger implements DetectorContext {
  /** How many finished findings were dropped to stay within `MOST_CLOSED`, and how many as repeats. */
  omitted = 0;
  repeats = 0;
  dropsRepeats = false;

  readonly #code: string;
  readonly #idPrefix: string;
  readonly #host: LedgerHost;
  readonly #open = new Map<string, OpenFinding>();
  readonly #closed: FindingOf[] = [];
  #opened = 0;

  constructor(code: string, idPrefix: string, host: LedgerHost) {
    this.#code = code;
    this.#idPrefix = idPrefix;
    this.#host = host;
  }

  get thresholdOverrides(): object {
    return this.#host.thresholds;
  }

  // Properties rather than methods, so that a detector may destructure its context.
  readonly isJob = (pid: number): boolean => this.#host.isJob(pid);

  readonly isDue = (key: string): boolean => {
    const entry = this.#open.get(key);
    return !entry || this.#host.nowMs - entry.reportedMs >= this.#restMs(entry);
  };

  readonly report = (key: string, draft: FindingDraft): void => {
    const { nowMs } = this.#host;
    const entry = this.#open.get(key);
    const finding = this.#complete(draft, entry?.finding);
    if (!entry) {
      this.#open.set(key, { finding, told: finding, openedMs: nowMs, toldMs: nowMs, reportedMs: nowMs });
      this.#emit('opened', finding);
      return;
    }
    entry.finding = finding;
    entry.reportedMs = nowMs;
    const urgent = finding.severity !== entry.told.severity || finding.confidence !== entry.told.confidence;
    if (urgent || nowMs - entry.toldMs >= this.#restMs(entry)) this.#tell(entry);
  };

  readonly close = (key: string, endMs: number = this.#host.nowMs): void => {
    const finding = this.#end(key, endMs);
    if (!finding) return;
    this.#emit('closed', finding);
    this.#closed.push(finding);
    if (this.dropsRepeats) this.#dropRepeat();
    if (this.#closed.length <= MOST_CLOSED) return;
    const mildest = Math.min(...this.#closed.map(({ severity }) => SEVERITY_RANK[severity]));
    const oldest = this.#closed.findIndex(({ severity }) => SEVERITY_RANK[severity] === mildest);
    this.#closed.splice(oldest, 1);
    this.omitted++;
  };

  readonly withdraw = (key: string): void => {
    const finding = this.#end(key, this.#host.nowMs);
    if (finding) this.#emit('withdrawn', finding);
  };

  /** Emits the updates that the rate limit held back. */
  flush(): void {
    for (const entry of this.#open.values()) this.#tell(entry);
  }

  findings(): Finding[] {
    return [...this.#closed, ...Array.from(this.#open.values(), ({ finding }) => finding)] as Finding[];
  }

  /** Drops the shortest finished remark whose cards all have another. */
  #dropRepeat(): void {
    const remarks = this.#closed.filter(({ severity }) => severity === 'info');
    if (remarks.length <= MOST_REMARKS) return;
    const lengthMs = ({ startMs, endMs }: FindingOf): number => (endMs ?? startMs) - startMs;
    const repeat = remarks
      .sort((a, b) => lengthMs(a) - lengthMs(b))
      .find((remark) =>
        remark.devices.every((card) =>
          remarks.some((other) => other !== remark && other.devices.includes(card)),
        ),
      );
    if (!repeat) return;
    this.#closed.splice(this.#closed.indexOf(repeat), 1);
    this.repeats++;
  }

  /** An old finding changes slowly, so it is restated ever more rarely: at worst 120 times less often. */
  #restMs(entry: OpenFinding): number {
    const { nowMs, updateEveryMs } = this.#host;
    return Math.min(Math.max(updateEveryMs, (nowMs - entry.openedMs) / 10), 120 * updateEveryMs);
  }

  #tell(entry: OpenFinding): void {
    if (entry.finding === entry.told || JSON.stringify(entry.finding) === JSON.stringify(entry.told)) return;
    entry.told = entry.finding;
    entry.toldMs = this.#host.nowMs;
    this.#emit('updated', entry.finding);
  }

  #end(key: string, endMs: number): FindingOf | undefined {
    const finding = this.#open.get(key)?.finding;
    if (!finding) return undefined;
    this.#open.delete(key);
    return {
      ...finding,
      endMs: Math.max(finding.startMs, Number.isFinite(endMs) ? endMs : this.#host.nowMs),
    };
  }

  #emit(type: FindingEvent['type'], finding: FindingOf): void {
    this.#host.emit({ type, finding: finding as Finding });
  }

  #complete(draft: FindingDraft, before: FindingOf | undefined): FindingOf {
    checkOptions('report', draft, DRAFT_RULES, ['severity', 'summary']);
    const devices = [...(draft.devices ?? [])];
    return {
      id: before?.id ?? `${this.#idPrefix}-${++this.#opened}`,
      code: this.#code,
      severity: draft.severity,
      confidence: draft.confidence ?? 'confirmed',
      devices,
      deviceUuids: devices.flatMap((device) => this.#host.uuidOf(device) ?? []),
      pids: [...(draft.pids ?? [])],
      startMs: draft.startMs ?? before?.startMs ?? this.#host.nowMs,
      endMs: null,
      summary: draft.summary,
      // Also parts the finding from state that the detector goes on changing.
      evidence: JSON.parse(JSON.stringify(draft.evidence ?? {})) as object,
      advice: [...(draft.advice ?? [])],
    };
  }
}
