import { Analysis } from '../../lib/analysis/analysis.js';
import { type Finding, type FindingCode, isAlarm } from '../../lib/model/finding.js';
import type { Baseline, Case, CaseFamily, RealLogs } from './case.js';
import { Random } from './random.js';
import { cutAt, START_MS } from './synthetic.js';

/** Counts of right and wrong answers on the cases that the data can decide. */
export class Tally {
  found = 0;
  missed = 0;
  falseAlarms = 0;

  add(isFault: boolean, flagged: boolean): void {
    if (isFault && flagged) this.found++;
    else if (isFault) this.missed++;
    else if (flagged) this.falseAlarms++;
  }

  get precision(): number {
    return this.found / (this.found + this.falseAlarms) || 0;
  }

  get recall(): number {
    return this.found / (this.found + this.missed) || 0;
  }

  get f1(): number {
    return (2 * this.found) / (2 * this.found + this.missed + this.falseAlarms) || 0;
  }
}

export interface CodeScore {
  code: FindingCode;
  cases: number;
  tally: Tally;
  /** Cases with no finding, but a note under the code that the data cannot tell. */
  undecided: number;
  /** Healthy cases in which the finding opened, and was withdrawn by the end. */
  withdrawn: number;
  healthy: number;
  /** Cases that the data cannot decide, and those of them that got a confirmed finding all the same. */
  undecidable: number;
  overconfident: number;
  secondsToDetect: number[];
  /** Each found leak's rate over the true one. */
  rateRatios: number[];
  baselines: { name: string; tally: Tally }[];
  /** The family and seed of each wrong answer. */
  mistakes: { family: string; seed: number }[];
}

/** Half of a code's decidable cases are faults, and half healthy look-alikes. */
const CASES_OF_EACH_TRUTH = { fault: 100, healthy: 100, undecidable: 20 };

/** The time to detect is known to within one of these, which grow by 6% each from the onset. */
function cutsAfter(onsetSeconds: number, endSeconds: number): number[] {
  const cuts: number[] = [];
  for (
    let seconds = 1;
    onsetSeconds + seconds < endSeconds;
    seconds = Math.max(seconds + 1, seconds * 1.06)
  ) {
    cuts.push(onsetSeconds + seconds);
  }
  return cuts;
}

function runCase(family: CaseFamily, { batch, onsetSeconds = 0, device, pid }: Case) {
  const isFault = family.truth === 'fault';
  const counts = (finding: Finding): boolean =>
    finding.code === family.code &&
    (family.counts === 'any' || isAlarm(finding)) &&
    (!isFault || device === undefined || finding.devices.includes(device)) &&
    (!isFault || pid === undefined || finding.pids.includes(pid));

  const endSeconds = ((batch.timeMs.at(-1) ?? START_MS) - START_MS) / 1000;
  const cuts = isFault ? cutsAfter(onsetSeconds, endSeconds) : [];
  const engine = new Analysis();
  const raisedSeconds = new Map<string, number>();
  for (const [place, part] of [...cutAt(batch, cuts), null].entries()) {
    for (const { finding } of part ? engine.push(part) : engine.finish()) {
      if (counts(finding) && !raisedSeconds.has(finding.id))
        raisedSeconds.set(finding.id, cuts[place] ?? endSeconds);
    }
  }
  const finding = engine.verdicts().findings.find(counts);
  return {
    finding,
    raised: raisedSeconds.size > 0,
    undecided: !finding && engine.verdicts().undecided.some(({ code }) => code === family.code),
    secondsToDetect: Math.max(0, (raisedSeconds.get(finding?.id ?? '') ?? NaN) - onsetSeconds),
  };
}

/** Scores one code on cases drawn evenly from its families, with seeds counted from `firstSeed`. */
export function scoreCode(
  code: FindingCode,
  families: CaseFamily[],
  baselines: Baseline[],
  logs: RealLogs,
  firstSeed: number,
): CodeScore {
  const rules = baselines
    .filter((baseline) => baseline.code === code)
    .map((rule) => ({ ...rule, tally: new Tally() }));
  const score: CodeScore = {
    code,
    cases: 0,
    tally: new Tally(),
    undecided: 0,
    withdrawn: 0,
    healthy: 0,
    undecidable: 0,
    overconfident: 0,
    secondsToDetect: [],
    rateRatios: [],
    baselines: rules,
    mistakes: [],
  };
  for (const [truth, count] of Object.entries(CASES_OF_EACH_TRUTH)) {
    const drawn = families.filter((family) => family.code === code && family.truth === truth);
    for (let draw = 0; draw < count; draw++) {
      const family = drawn[draw % drawn.length];
      if (!family) break;
      const seed = firstSeed + score.cases++;
      const built = family.build(new Random(seed), logs);
      const { finding, raised, undecided, secondsToDetect } = runCase(family, built);
      if (undecided) score.undecided++;
      if (truth === 'undecidable') {
        score.undecidable++;
        if (finding?.confidence === 'confirmed') score.overconfident++;
        continue;
      }
      const isFault = truth === 'fault';
      score.tally.add(isFault, finding !== undefined);
      for (const { alarms, tally } of rules) tally.add(isFault, alarms(built.batch));
      if (isFault !== (finding !== undefined)) score.mistakes.push({ family: family.name, seed });
      if (!isFault) score.healthy++;
      if (!isFault && raised && !finding) score.withdrawn++;
      if (isFault && finding) score.secondsToDetect.push(secondsToDetect);
      if (finding?.code === 'leak' && built.bytesPerSecond) {
        score.rateRatios.push(finding.evidence.bytesPerSecond / built.bytesPerSecond);
      }
    }
  }
  return score;
}
