// What a regression gate says.
import type { IncreaseFigure, IncreaseJudgement } from '../model/gates.js';
import { formatBytes, formatDuration, rounded } from '../model/units.js';
import { sentences } from './phrasing.js';
import { nameFrame } from './sites.js';

type Figures = Omit<IncreaseJudgement, 'verdict' | 'message'>;

const NAMES: Record<IncreaseFigure, string> = {
  peak: 'peak memory',
  live: 'peak live memory',
  retained: 'retained memory',
  energy: 'energy',
  duration: 'duration',
};

const CURES: Record<IncreaseFigure, string> = {
  peak: 'Measure both runs in the same way, with the job on a card that is watched.',
  live: 'It needs an agent: use gpuscope run, or monitor.track.',
  retained: 'Measure both runs in the same way, with the job on a card that is watched.',
  energy: "It needs the power of each of the job's cards.",
  duration: 'It needs a clock.',
};

export const RISE_UNEXPLAINED =
  "In one of the runs the card rose by more than its process lists explain, and that may have been the job's. Measure both on a card of their own.";

export function cardShared(where: 'this run' | 'the baseline'): string {
  return `The figure is for the whole card, which another process shared only in ${where}. Measure it again on a card of its own.`;
}

export function jobFailed(exitCode: number): string {
  return `The job ended with exit code ${exitCode}, perhaps before it had done its work.`;
}

export function ofBaseline(why: string): string {
  return `The baseline is not whole. ${why}`;
}

export function notComparable(figure: IncreaseFigure, inBaseline: boolean, inRun: boolean): string {
  const lacks = inBaseline ? 'This run lacks it.' : inRun ? 'The baseline lacks it.' : 'Neither run has it.';
  return `Could not compare ${NAMES[figure]}. ${inBaseline && inRun ? 'The runs measured different things.' : lacks} ${CURES[figure]}`;
}

function movement({ figure, basis, change: { before, after, percent }, limitPercent }: Figures): string {
  const joules = (value: number) => `${rounded(value)} J`;
  const format = figure === 'energy' ? joules : figure === 'duration' ? formatDuration : formatBytes;
  const whose = basis === 'device' ? "The whole card's" : "The job's";
  const name = basis === 'live' && figure !== 'live' ? NAMES[figure].replace(' ', ' live ') : NAMES[figure];
  const share = percent === null ? '' : `${percent > 0 ? '+' : ''}${rounded(percent)}%, `;
  return `${whose} ${name} went from ${format(Number(before))} to ${format(Number(after))} (${share}against a limit of +${limitPercent}%).`;
}

export const within = movement;

export function undecided(figures: Figures, why: string): string {
  return `Could not rule out an increase. ${movement(figures)} ${why}`;
}

export function exceeded(figures: Figures): string {
  const { phase, site } = figures;
  return sentences(
    movement(figures),
    phase !== null && `It grew most in the phase ${JSON.stringify(phase)}.`,
    site?.frame && `${nameFrame(site.frame)} holds ${formatBytes(Number(site.liveBytes.difference))} more.`,
  ).join(' ');
}
