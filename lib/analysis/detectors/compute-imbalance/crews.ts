import { areRanks, COARSEST_MS, LAUNCH_MS } from '../../state/ranks.js';
import type { OddOne } from './odd-one.js';
import { WORKING_PERCENT, type Worker } from './work.js';

/** Ranks hold the same model, so their memory differs by less than this share. */
const MEMORY_SPREAD = 0.25;

/** The cards that work for one job. */
export interface Crew {
  workers: Worker[];
  /** `certain`: their processes show it. `likely`: they start together, or hold alike. `unknown`: nothing tells. */
  bond: Bond;
}

const BONDS = ['unknown', 'likely', 'certain'] as const;
type Bond = (typeof BONDS)[number];

function bondBetween(a: Worker, b: Worker): Bond | undefined {
  const kin = a.lead && b.lead ? areRanks(a.lead, b.lead) : undefined;
  if (kin !== undefined) return kin ? 'certain' : undefined;
  if (a.readingMs > COARSEST_MS || Math.min(percentOf(a), percentOf(b)) < WORKING_PERCENT) return undefined;
  if (a.beganMs === -Infinity && b.beganMs === -Infinity) {
    return differ(a.bytes, b.bytes) ? 'unknown' : 'likely';
  }
  return Math.abs(a.beganMs - b.beganMs) <= Math.max(LAUNCH_MS, 1.1 * a.readingMs) ? 'likely' : undefined;
}

function percentOf(worker: Worker): number {
  return worker.window.utilization.value;
}

/** Ranks hold alike, so separate processes that do not are more likely separate jobs. */
function holdUnlike({ lead: a }: Worker, { lead: b }: Worker): boolean {
  return !!a && !!b && a.pid !== b.pid && !a.inJob && differ(a.memoryBytes, b.memoryBytes);
}

function differ(aBytes: number, bBytes: number): boolean {
  return Math.abs(aBytes - bBytes) > MEMORY_SPREAD * Math.max(aBytes, bBytes);
}

/**
 * How surely the odd card and the rest are one job. Ranks that spin show that they wait for it. Uneven
 * utilisation alone is also what separate jobs from one script look like, unless one process does it all.
 */
export function bondOf({ workers, bond }: Crew, { worker, pattern, byUtilization }: OddOne): Bond {
  if (!byUtilization || pattern === 'late' || bond === 'unknown') return bond;
  if (workers.every(({ lead }) => lead?.pid === worker.lead?.pid)) return bond;
  return workers.every((other) => other === worker || holdUnlike(worker, other)) ? 'unknown' : 'likely';
}

/** Groups cards by the job that they work for, leaving out any that work alone. */
export function crewsOf(workers: Worker[]): Crew[] {
  const crews: Crew[] = [];
  for (const worker of workers) {
    const joined = crews.some((crew) => {
      const bond = crew.workers[0] && bondBetween(crew.workers[0], worker);
      if (!bond) return false;
      crew.workers.push(worker);
      if (BONDS.indexOf(bond) < BONDS.indexOf(crew.bond)) crew.bond = bond;
      return true;
    });
    if (!joined) crews.push({ workers: [worker], bond: 'certain' });
  }
  return crews.filter((crew) => crew.workers.length > 1);
}
