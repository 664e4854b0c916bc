import { cutAt, START_MS, synthesize } from '../../../bench/accuracy/synthetic.js';
import { Analysis } from '../../../lib/analysis/analysis.js';
import { checkGates } from '../../../lib/analysis/report/gates.js';
import { GIB, MIB } from '../../../lib/model/units.js';
import { cardOf } from './memory-runs.js';

export const CONTEXT_BYTES = 300 * MIB;

const UNKNOWN_USAGE = {
  ...{ liveBytes: null, liveCount: null, reservedBytes: null, atBoundary: false, steps: null, tags: [] },
  ...{ peakLiveBytes: null, peakReservedBytes: null, retries: null, failures: null, dataWaitMs: null },
  ...{ parameterBytes: null, gradientBytes: null, optimizerBytes: null },
};

/** A site at one line of train.py, beneath a library's frame. */
export function siteAt(line, liveBytes, count, more = {}) {
  const inner = { file: '/env/site-packages/torch/nn/functional.py', line: more.via ?? 1, name: 'linear' };
  const stack = [inner, { file: '/work/train.py', line, name: 'evaluate' }];
  return { stack, liveBytes, count, tag: more.tag ?? null, heldBy: more.heldBy ?? null };
}

/**
 * A run of one job with an agent, as a batch. `usage(tick)` is read ten times a second, and may give null for no
 * reading; `sites(tick)` once a second. `card` is false for none; otherwise its process holds the pool and a context,
 * until the second `card.until`.
 */
export function agentRun({
  seconds,
  usage,
  sites,
  card = {},
  allocator = 'pytorch',
  jobEnd = {},
  marks,
  stacksSinceMs,
  problem,
}) {
  const readings = Array.from({ length: seconds * 10 }, (_, tick) => usage(tick));
  const origin = (tick) => ({
    timeMs: START_MS + tick * 100 + 50,
    pid: 7,
    device: card ? 0 : null,
    allocator,
  });
  const allocations = readings.flatMap((reading, tick) => {
    if (!reading) return [];
    const { liveBytes, steps = null } = reading;
    const list = tick % 10 === 0 && sites?.(tick);
    const common = { kind: 'sites', moment: 'sample', sampledOneIn: 1, liveBytes: liveBytes ?? 0, steps };
    return [
      { ...origin(tick), kind: 'usage', ...UNKNOWN_USAGE, ...reading },
      ...(list ? [{ ...origin(tick), ...common, sites: list, stacksSinceMs: stacksSinceMs?.(tick) }] : []),
    ];
  });
  if (problem) {
    const status = { kind: 'agent', framework: allocator, version: null, problem: problem.text };
    allocations.push({ ...origin(problem.tick), ...status });
    allocations.sort((a, b) => a.timeMs - b.timeMs);
  }
  let poolBytes = 0;
  const processAt = (second) => {
    if (second >= card.until) return [];
    const reading = readings[Math.round(second * 10)];
    poolBytes = reading?.reservedBytes ?? reading?.liveBytes ?? poolBytes;
    return [
      { memoryBytes: poolBytes + CONTEXT_BYTES + (card.outside?.(second) ?? 0), ...card.process?.(second) },
    ];
  };
  const cards = card
    ? [cardOf(processAt, { memoryTotalBytes: card.bytes ?? 24 * GIB, view: card.view })]
    : [];
  const batch = synthesize({ seconds, intervalMs: 200, cards, subjectPids: [7], marks });
  const endMs = START_MS + seconds * 1000;
  return {
    ...batch,
    allocations,
    jobStart: { spawned: true, agent: true },
    jobEnd: { startMs: START_MS, endMs, exitCode: 0, signal: null, oom: null, orphans: [], ...jobEnd },
  };
}

/** A training job's reading at a step's boundary. Its pool follows what is live, unless `more` says otherwise. */
export function stepOf(steps, liveBytes, liveCount, more = {}) {
  const model = { parameterBytes: 100 * MIB, gradientBytes: 100 * MIB, optimizerBytes: 200 * MIB };
  return { atBoundary: true, steps, liveBytes, liveCount, reservedBytes: liveBytes + GIB, ...model, ...more };
}

/** The report on a run, with what it says under one code. `cutSeconds` splits the run into batches. */
export function verdictOn(code, run, cutSeconds = []) {
  const batch = agentRun(run);
  const parts = cutAt(batch, cutSeconds);
  const edges = [-Infinity, ...cutSeconds.map((second) => START_MS + second * 1000), Infinity];
  const analysis = new Analysis();
  const live = parts.flatMap((part, at) =>
    analysis.push({
      ...part,
      allocations: batch.allocations.filter(({ timeMs }) => timeMs >= edges[at] && timeMs < edges[at + 1]),
      jobEnd: at === parts.length - 1 ? batch.jobEnd : undefined,
    }),
  );
  const events = [...live, ...analysis.finish()];
  const report = analysis.report();
  const findings = report.findings.filter((finding) => finding.code === code);
  const lifeOf = (all) =>
    all.filter(({ type, finding }) => finding.code === code && type !== 'updated').map(({ type }) => type);
  return {
    report,
    findings,
    finding: findings[0],
    life: lifeOf(events),
    liveLife: lifeOf(live),
    verdict: report.coverage.detectors.find((detector) => detector.code === code).verdict,
    passes: checkGates(report, { failOn: [code] }).length === 0,
    undecided: report.undecided.flatMap((open) => (open.code === code ? open.message : [])).join('\n'),
  };
}
