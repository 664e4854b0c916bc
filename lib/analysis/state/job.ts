import type { Maybe } from '../../model/metrics.js';
import { type CardProcess, sameStart } from './process.js';

type Identity = Pick<CardProcess, 'pid' | 'parentPid' | 'startMs'>;

const MOST_REMEMBERED = 16_384;
/** A process that is still listed after this long has not merely exited before the system could say whose it was. */
const UNIDENTIFIED_MS = 1500;

function forgetOldest(remembered: Map<number, unknown> | Set<number>): void {
  const [oldest] = remembered.size > MOST_REMEMBERED ? remembered.keys() : [];
  if (oldest !== undefined) remembered.delete(oldest);
}

/** Which processes are the job: those named by the caller or the source, and their listed descendants. */
export class Job {
  /** The PIDs that the caller named. */
  readonly roots: readonly number[];
  /** There is a job, listed or not. When that is learnt depends on batching, so use it only in notes. */
  named: boolean;
  /** The cards on which it has been listed. */
  readonly devices = new Set<number>();
  /** The driver lists the host's PIDs, so one that equals the job's is a coincidence. */
  pidsForeign = false;
  /** The driver lists only this container's processes, so unlisted memory proves nothing. */
  pidsHidden = false;

  #subjects: ReadonlySet<number> = new Set();
  #subjectList: readonly number[] = [];
  /** When each member started, so that a stranger who inherits its PID stays a stranger. */
  readonly #members = new Map<number, Maybe>();
  #admitted = 0;
  readonly #strangers = new Set<number>();
  /** Whether the source can tell whose a process is: it is the system itself, or has done so before. */
  #identified = false;

  /** @internal */
  constructor(roots: readonly number[]) {
    this.roots = roots;
    this.named = roots.length > 0;
  }

  /** The process that the job began with, and ends with. Sources name it first. */
  get mainPid(): number | undefined {
    return this.#subjectList[0];
  }

  /** Whether a PID is the job's, as far as is known. */
  has(pid: number): boolean {
    return (
      !this.pidsForeign && (this.#subjects.has(pid) || this.#members.has(pid) || this.roots.includes(pid))
    );
  }

  /** Whether a PID was listed, and is known not to be the job's. */
  isStranger(pid: number): boolean {
    return !this.pidsForeign && this.#strangers.has(pid) && !this.has(pid);
  }

  /**
   * gpuscope itself measures the job, so there is one, and processes are looked up in the system.
   * @internal
   */
  begin(): void {
    this.named = this.#identified = true;
  }

  /** @internal */
  setSubjects(pids: readonly number[]): void {
    const before = this.#subjectList;
    if (pids.length === 0) return;
    if (pids.length === before.length && pids.every((pid, place) => pid === before[place])) return;
    this.#subjectList = [...pids];
    this.#subjects = new Set(pids);
    this.named = true;
  }

  /**
   * Takes in those of the samples that are the job's, in whatever order parents and children come, and says if any was new.
   * @internal
   */
  admit(samples: readonly Identity[]): boolean {
    if (samples.every(({ pid, startMs }) => this.#isMember(pid, startMs))) return false;
    const admittedBefore = this.#admitted;
    for (let left = samples, before = Infinity; left.length < before;) {
      before = left.length;
      left = left.filter((sample) => !this.#takeIn(sample));
    }
    return this.#admitted > admittedBefore;
  }

  /**
   * Says whose a listed process is.
   * @internal
   */
  classify(process: CardProcess, device: number, timeMs: number): void {
    if (process.inJob && !this.pidsForeign) return;
    const { pid, startMs, parentPid, preexisting, firstSeenMs } = process;
    process.inJob = !this.pidsForeign && this.#isMember(pid, startMs);
    if (process.inJob) this.devices.add(device);
    const isAnonymous = this.#identified && startMs === null && parentPid === null && !preexisting;
    process.unidentified = isAnonymous && !process.inJob && timeMs - firstSeenMs < UNIDENTIFIED_MS;
    process.stranger = this.named && !this.pidsForeign && !process.inJob && !process.unidentified;
    if (!process.stranger || this.#strangers.has(pid)) return;
    this.#strangers.add(pid);
    forgetOldest(this.#strangers);
  }

  #takeIn({ pid, parentPid, startMs }: Identity): boolean {
    if (this.#isMember(pid, startMs)) return true;
    const isChild = parentPid !== null && this.has(parentPid);
    if (!isChild && (this.#members.has(pid) || !this.has(pid))) return false;
    this.#members.set(pid, startMs);
    this.#identified ||= startMs !== null;
    this.#admitted++;
    forgetOldest(this.#members);
    return true;
  }

  #isMember(pid: number, startMs: Maybe): boolean {
    const memberStartMs = this.#members.get(pid);
    return memberStartMs !== undefined && sameStart(memberStartMs, startMs);
  }
}
