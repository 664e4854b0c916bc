import type { Coverage, MemoryCoverage } from '../../model/coverage.js';
import { GpuscopeError } from '../../model/errors.js';
import { FINDING_CODES } from '../../model/finding.js';
import {
  GATE_RULES,
  type GateFailure,
  gateRules,
  type Gates,
  INCREASE_FIGURES,
  type MemoryJudgement,
} from '../../model/gates.js';
import { checkOptions, checkValue } from '../../model/options.js';
import type { Report } from '../../model/report.js';
import * as words from '../../wording/coverage.js';
import { judgeIncrease } from './regression.js';
import { openReport } from './stored-report.js';

const WHOSE = { subject: 'subject', counter: 'subject', rise: 'device', device: 'device' } as const;

/** Throws unless the gates make sense for detectors with these codes. Gives their baseline, ready to use. */
export function checkGateOptions(gates: Gates, codes: readonly string[]): Report | undefined {
  checkOptions('gates', gates, gateRules(codes));
  const hasLimits = INCREASE_FIGURES.some((figure) => gates.maxIncreasePercent?.[figure] !== undefined);
  if (hasLimits === (gates.baseline !== undefined))
    return gates.baseline && openReport('The baseline', gates.baseline);
  throw new GpuscopeError(
    'BAD_OPTION',
    'A regression gate needs both baseline and maxIncreasePercent, such as { baseline: await analyze(file), maxIncreasePercent: { peak: 5 } }.',
  );
}

/** Lists why a report does not pass the gates; an empty list is a pass. */
export function checkGates(stored: Report, gates: Gates): GateFailure[] {
  const report = openReport('The report', stored);
  const ownCodes = [...report.coverage.detectors, ...report.findings].map(({ code }) => code);
  const baseline = checkGateOptions(gates, [...FINDING_CODES, ...ownCodes]);
  const failures = [...new Set(gates.failOn)].flatMap((code) => checkCode(report, code));
  if (gates.maxMemoryBytes !== undefined) {
    const evidence = judgeMemory(report.coverage, gates.maxMemoryBytes);
    const { verdict, message } = evidence;
    if (verdict !== 'within') failures.push({ gate: 'maxMemoryBytes', reason: verdict, message, evidence });
  }
  for (const figure of INCREASE_FIGURES) {
    const limitPercent = gates.maxIncreasePercent?.[figure];
    if (!baseline || limitPercent === undefined) continue;
    const evidence = judgeIncrease(figure, limitPercent, baseline, report);
    const { verdict, message } = evidence;
    if (verdict !== 'within')
      failures.push({ gate: 'maxIncreasePercent', reason: verdict, message, evidence });
  }
  return gates.allowUndecided ? failures.filter(({ reason }) => reason !== 'undecided') : failures;
}

function checkCode({ coverage, findings }: Report, code: string): GateFailure[] {
  const detectors = coverage.detectors.filter((detector) => detector.code === code);
  const strangers = detectors.flatMap(({ strangerFindingIds }) => strangerFindingIds);
  const found = findings.filter((finding) => finding.code === code && !strangers.includes(finding.id));
  if (found.length > 0) {
    return found.map((evidence) => ({
      gate: 'failOn',
      reason: 'found',
      code,
      message: words.found(evidence),
      evidence,
    }));
  }
  if (detectors.length > 0 && detectors.every(({ verdict }) => verdict === 'clear')) return [];
  const open = coverage.gaps.length > 0 ? coverage.gaps : detectors.flatMap(({ undecided }) => undecided);
  const reasons = detectors.length > 0 ? open : [{ message: words.DETECTOR_DID_NOT_RUN, devices: [] }];
  return reasons.map(({ message, devices }) => ({
    gate: 'failOn',
    reason: 'undecided',
    code,
    message: words.notRuledOut(code, message),
    evidence: { devices },
  }));
}

/** Holds the job's peak on each card against a limit. */
export function judgeMemory({ memory, gaps }: Coverage, limitBytes: number): MemoryJudgement {
  checkValue('The memory limit', limitBytes, GATE_RULES.maxMemoryBytes);
  const highestBy = (field: 'leastBytes' | 'mostBytes'): MemoryCoverage | undefined =>
    memory.filter((card) => card[field] !== null).sort((a, b) => Number(b[field]) - Number(a[field]))[0];
  const judged = (verdict: MemoryJudgement['verdict'], card: MemoryCoverage | undefined, message: string) => {
    const peakMemoryBytes = card?.leastBytes ?? null;
    const basis = card && peakMemoryBytes !== null ? WHOSE[card.basis] : null;
    return { verdict, basis, device: card?.device ?? null, peakMemoryBytes, limitBytes, message };
  };
  const [proven, possible] = [highestBy('leastBytes'), highestBy('mostBytes')];
  if (proven && Number(proven.leastBytes) > limitBytes)
    return judged('exceeded', proven, words.peak(proven, limitBytes));

  const [gap] = gaps;
  const unmeasured = memory.find(({ mostBytes }) => mostBytes === null);
  if (gap) return judged('undecided', unmeasured, words.peakNotCovered(gap.message, limitBytes));
  if (!proven || unmeasured)
    return judged('undecided', unmeasured, words.peakUnmeasured(proven && unmeasured?.device, limitBytes));
  if (possible && Number(possible.mostBytes) > limitBytes) {
    return judged('undecided', possible, words.peakUnexplained(possible, limitBytes));
  }
  return judged('within', proven, words.peak(proven, limitBytes));
}
