// Public reports that were found after the rules were written. Times and loads that they omit are our guess.
import { type Finding, type FindingCode, isAlarm } from '../../lib/model/finding.js';
import { GIB, MIB } from '../../lib/model/units.js';
import type { FieldCase } from './case.js';
import { type Curve, JOB_PID, observe, type Tenant, type View } from './memory/machine.js';
import { Random } from './random.js';

function rebuild(
  seconds: number,
  cardGib: number,
  view: View,
  ...tenants: (Partial<Tenant> & { bytes: Curve })[]
) {
  return () =>
    observe(new Random(1), {
      seconds,
      intervalMs: seconds > 1000 ? 5000 : 1000,
      view,
      capacities: [cardGib * GIB],
      tenants: tenants.map((tenant, place) => ({ pid: JOB_PID + place, from: 3, ...tenant })),
    });
}

const alarms = (code: FindingCode) => (findings: Finding[]) =>
  findings.some((finding) => finding.code === code && isAlarm(finding));
const isQuiet = (findings: Finding[]): boolean => !findings.some(isAlarm);

/** Each level, in MiB, from its second on. */
const levels =
  (...steps: [seconds: number, mib: number][]): Curve =>
  (at) =>
    (steps.findLast(([seconds]) => seconds <= at)?.[1] ?? 300) * MIB;

/** Bursts at a level, for a share of each period. The periods differ by up to `jitter` of their length. */
function bursts(seconds: number, period: number, share: number, level: number, jitter: number): Curve {
  const random = new Random(2);
  const starts = [0];
  while ((starts.at(-1) ?? 0) < seconds)
    starts.push((starts.at(-1) ?? 0) + period * random.between(1 - jitter, 1 + jitter));
  return (at) => (starts.some((start) => at >= start && at < start + share * period) ? level : 0);
}

const RUN_PEAKS_GIB = [31.46, 35.39, 39.33, 43.27, 46.14];

export const laterReports: FieldCase[] = [
  {
    id: 'perseval-BLR/DLSS5-NeuralScreen#48',
    expected: 'a leak of 420 MiB with each of 30 rebuilds, in half a minute',
    build: rebuild(55, 16, 'windows', {
      until: 51,
      bytes: (at) => (1500 + 420 * Math.max(0, Math.floor(at - 20))) * MIB,
    }),
    isRight: alarms('leak'),
  },
  {
    id: 'invoke-ai/InvokeAI#3633',
    expected: 'a leak of 160 MiB with each image',
    build: rebuild(240, 12, 'processes', {
      bytes: (at) => (3000 + 160 * Math.floor(at / 20) + (at % 20 > 10 ? 2000 : 0)) * MIB,
      utilization: (at) => (at % 20 > 10 ? 98 : 0),
    }),
    isRight: alarms('leak'),
  },
  {
    id: 'numz/ComfyUI-SeedVR2_VideoUpscaler#20',
    expected: 'a leak of 3.9 GiB with each of five queued runs',
    build: rebuild(560, 48, 'card', {
      until: 550,
      bytes: (at) => ((RUN_PEAKS_GIB[Math.floor(at / 120)] ?? 0) - (at % 120 < 15 ? 28 : 0)) * GIB,
      utilization: (at) => (at % 120 < 15 ? 5 : 99),
    }),
    isRight: alarms('leak'),
  },
  {
    id: 'pytorch/pytorch#1509',
    expected: 'a cache that fills in the first four steps',
    build: rebuild(100, 12, 'processes', { bytes: levels([5, 2934], [6, 4413], [7, 4433], [8, 4537]) }),
    isRight: isQuiet,
  },
  {
    id: 'open-mmlab/mmskeleton#94',
    expected: 'one step of 148 MiB, at the first evaluation',
    build: rebuild(3600, 11, 'processes', { bytes: levels([10, 2697], [3000, 2845]) }),
    isRight: isQuiet,
  },
  {
    id: 'speechbrain/speechbrain#68',
    expected: 'a cache that climbs from 3 to 12 GiB, and is emptied, over and over',
    build: rebuild(1000, 12.5, 'card', { bytes: (at) => (3 + (9 * (at % 180)) / 180) * GIB }),
    isRight: (findings) => !alarms('leak')(findings),
  },
  {
    id: 'facebookresearch/detectron2#163',
    expected: 'a cache under images of many sizes',
    build: rebuild(2000, 12, 'processes', { bytes: levels([10, 3200], [66, 7000], [1560, 10_240]) }),
    isRight: isQuiet,
  },
  {
    id: 'vllm-project/vllm-omni#2317',
    expected: 'two workers that outlive their container, with 22 GiB',
    build: rebuild(
      240,
      48,
      'processes',
      ...[12, 10].map((gib) => ({
        name: 'VLLM::Worker',
        bytes: () => gib * GIB,
        parentPid: (at: number) => (at < 90 ? 900 : 1),
        utilization: (at: number) => (at > 30 && at < 80 && at % 10 < 4 ? 45 : 0),
      })),
    ),
    isRight: alarms('not-released'),
  },
  {
    id: 'facebookresearch/mmf#1166',
    expected: 'a loader that takes 60% of the time',
    build: rebuild(180, 24, 'card', { bytes: () => 9 * GIB, utilization: bursts(180, 4, 0.4, 90, 0.2) }),
    isRight: alarms('starvation'),
  },
  {
    id: 'runa91/barc_release#9',
    expected: 'a card that mostly waits for data, between bursts of 90%',
    staysUndecided: true,
    build: rebuild(180, 24, 'card', { bytes: () => 13 * GIB, utilization: bursts(180, 3.2, 0.2, 90, 0.3) }),
    isRight: (findings, undecided) => [...findings, ...undecided].some(({ code }) => code === 'starvation'),
  },
];
