import type { SiteComparison } from '../../model/comparison.js';
import type { IncreaseFigure, IncreaseJudgement } from '../../model/gates.js';
import { JOB_STOPPED, NOT_MEASURED } from '../../model/note.js';
import type { Report } from '../../model/report.js';
import * as words from '../../wording/regression.js';
import { change } from './change.js';
import { compareAllocations } from './compare-allocations.js';
import { type Measured, type Measurement, MEASURES } from './gated-figures.js';

type Verdict = IncreaseJudgement['verdict'];
const WORST_FIRST: Verdict[] = ['exceeded', 'undecided', 'within'];

function total(values: readonly Measured[]): Measured {
  const sum = (field: keyof Measured) => values.reduce((all, value) => all + value[field], 0);
  return { least: sum('least'), most: sum('most'), resolution: sum('resolution') };
}

function verdictOn(before: Measured, after: Measured, limitPercent: number): Verdict {
  const resolution = Math.max(before.resolution, after.resolution);
  const allowed = (base: number) => base + Math.max((Math.abs(base) * limitPercent) / 100, resolution);
  if (after.least > allowed(before.most)) return 'exceeded';
  return after.most > allowed(before.least) ? 'undecided' : 'within';
}

/** The worst of the cards, each against the baseline's of the same rank, and of their total. */
function worstOf(before: Measurement, after: Measurement, limitPercent: number) {
  const cards = after.values.flatMap((value, rank) => {
    const earlier = before.values[rank];
    return earlier ? { before: earlier, after: value } : [];
  });
  const all = { before: total(before.values), after: total(after.values) };
  const judged = (pair: typeof all) => ({
    ...pair,
    verdict: verdictOn(pair.before, pair.after, limitPercent),
  });
  const rank = ({ verdict }: { verdict: Verdict }) => WORST_FIRST.indexOf(verdict);
  return cards.map(judged).reduce((worst, next) => (rank(next) < rank(worst) ? next : worst), judged(all));
}

/** Why a run may have stopped short of its true figures. Live bytes and time need no card. */
function shortfallOf({ coverage, job, warnings }: Report, { basis }: Measurement): string | undefined {
  const needsCard = basis !== 'live' && basis !== 'time';
  const gap = coverage.gaps.find(({ code }) => needsCard || code !== NOT_MEASURED);
  // A job that is asked to end may well exit with 0.
  const stop = warnings.find(({ code }) => code === JOB_STOPPED);
  return (gap ?? stop)?.message ?? (job?.exitCode ? words.jobFailed(job.exitCode) : undefined);
}

const isShared = ({ disturbances }: Report) => disturbances.some(({ code }) => code === 'other-process');

/** The first, where several grew alike: what an early phase takes shows in all that follow. */
function phaseThatGrew(before: Measurement, after: Measurement): string | null {
  const gains = [...after.byPhase].flatMap(([name, value]) => {
    const gain = value - (before.byPhase.get(name) ?? 0);
    return gain > 0 ? { name, gain, isNew: !before.byPhase.has(name) } : [];
  });
  const known = gains.some(({ isNew }) => !isNew) ? gains.filter(({ isNew }) => !isNew) : gains;
  return known.sort((a, b) => b.gain - a.gain)[0]?.name ?? null;
}

function siteThatGrew(figure: IncreaseFigure, baseline: Report, report: Report): SiteComparison | null {
  if (figure === 'energy' || figure === 'duration') return null;
  const sites = compareAllocations([], baseline.allocations, report.allocations)?.[
    figure === 'retained' ? 'end' : 'peak'
  ];
  return sites?.find(({ frame, liveBytes }) => frame && Number(liveBytes.difference) > 0) ?? null;
}

/** Holds one figure of a run against the baseline's. */
export function judgeIncrease(
  figure: IncreaseFigure,
  limitPercent: number,
  baseline: Report,
  report: Report,
): IncreaseJudgement {
  const [earlier, later] = [MEASURES[figure](baseline), MEASURES[figure](report)];
  const has = (way: Measurement | undefined) => way !== undefined && way.values.length > 0;
  const way = earlier.findIndex((each, place) => has(each) && has(later[place]));
  const [before, after] = [earlier[way], later[way]];
  const unnamed = { figure, limitPercent, phase: null, site: null };
  if (!before || !after) {
    const message = words.notComparable(figure, earlier.some(has), later.some(has));
    return { ...unnamed, verdict: 'undecided', basis: null, change: change(), message };
  }
  const worst = worstOf(before, after, limitPercent);
  const figures = { ...unnamed, basis: after.basis, change: change(worst.before.least, worst.after.least) };
  const undecided = (why: string): IncreaseJudgement => ({
    ...figures,
    verdict: 'undecided',
    message: words.undecided(figures, why),
  });

  const baselineShortfall = shortfallOf(baseline, before);
  if (baselineShortfall) return undecided(words.ofBaseline(baselineShortfall));
  const doubt = before.doubt ?? after.doubt;
  if (doubt) return undecided(doubt);
  const isOnlySharedIn = (run: Report, other: Report) =>
    after.basis === 'device' && isShared(run) && !isShared(other);
  if (worst.verdict === 'exceeded') {
    if (isOnlySharedIn(report, baseline)) return undecided(words.cardShared('this run'));
    const named = {
      ...figures,
      phase: phaseThatGrew(before, after),
      site: siteThatGrew(figure, baseline, report),
    };
    return { ...named, verdict: 'exceeded', message: words.exceeded(named) };
  }
  if (isOnlySharedIn(baseline, report)) return undecided(words.cardShared('the baseline'));
  const shortfall =
    shortfallOf(report, after) ?? (worst.verdict === 'undecided' ? words.RISE_UNEXPLAINED : undefined);
  return shortfall ? undecided(shortfall) : { ...figures, verdict: 'within', message: words.within(figures) };
}
