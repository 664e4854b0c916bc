import { run, type RunOptions } from 'gpuscope';
import {
  clientPath,
  digits,
  type Figures,
  interleave,
  measure,
  micros,
  onMachine,
  type Section,
  times,
} from './harness.js';

const ROUNDS = 5;
const LONGEST_PAUSE_MS = 250;
/** Each takes a deep stack of its own, so a million would take minutes. */
const VARIETY = 100_000;

/** The job's own figures under `run`. With stacks expected, it must have been given a line. */
function underRun(mode: string, options: RunOptions, hasStacks = false): Promise<Figures> {
  return onMachine({}, async (machine) => {
    const env = { ...process.env, ...machine.env };
    const { stdout, report } = await run(process.execPath, [clientPath('tfjs-job.js'), mode], {
      ...options,
      env,
      stdio: 'pipe',
    });
    const sites = [...(report.allocations?.end ?? []), ...(report.allocations?.peak ?? [])];
    if (
      (report.allocations === null) !== (options.agent === false) ||
      sites.some(({ frame }) => frame) !== hasStacks
    )
      throw new Error(`The agent did not do what the row for ${mode} says.`);
    const figures = JSON.parse(stdout ?? '') as Record<string, number>;
    return (name) => figures[name] ?? NaN;
  });
}

export const nodeAgent: Section = async function* () {
  const cost = await interleave(ROUNDS, {
    bare: () => underRun('healthy', { agent: false }),
    counters: () => underRun('healthy', {}),
    everyStack: () => underRun('healthy', { allocations: true }, true),
    bareLeaking: () => underRun('leaking', { agent: false }),
    automatic: () => underRun('leaking', {}, true),
  });
  const ratio = (ours: Figures, bare = cost.bare) => ours('relativeCost') / bare('relativeCost');
  const [counters, automatic] = [ratio(cost.counters), ratio(cost.automatic, cost.bareLeaking)];
  yield { work: 'A small tfjs network, bare: CPU a call', result: micros(cost.bare('callUs')) };
  yield {
    work: '… with the default agent',
    result: times(counters),
    target: 'at most 1.05×',
    met: counters <= 1.05,
  };
  yield {
    work: '… leaking, while stacks are on by themselves',
    result: times(automatic),
    target: 'at most 1.5×',
    met: automatic <= 1.5,
  };
  yield { work: "… with every tensor's stack", result: times(ratio(cost.everyStack)) };

  const pause = await interleave(3, {
    bare: () => underRun('pauses', { agent: false }),
    automatic: () => underRun('pauses', {}, true),
    everyStack: () => underRun('pauses', { allocations: true }, true),
  });
  const [bareMs, automaticMs, everyMs] = [
    pause.bare('longestMs'),
    pause.automatic('longestMs'),
    pause.everyStack('longestMs'),
  ];
  yield {
    work: 'Longest pause with 50,000 live tensors: automatic stacks / every stack',
    result: `${digits(automaticMs)} / ${digits(everyMs)} ms (bare: ${digits(bareMs)} ms)`,
    target: `at most ${LONGEST_PAUSE_MS} ms`,
    met: Math.max(automaticMs, everyMs) <= LONGEST_PAUSE_MS,
  };

  const search = await interleave(3, { ours: () => underRun('holder', {}, true) });
  yield {
    work: "… and while a leak's holder is looked for",
    result: `${digits(search.ours('longestMs'))} ms`,
    target: `at most ${LONGEST_PAUSE_MS} ms`,
    met: search.ours('longestMs') <= LONGEST_PAUSE_MS,
  };

  const grownMb = (count: number) =>
    onMachine({}, async (machine) => {
      const figures = await measure(
        process.execPath,
        ['--expose-gc', clientPath('tfjs-variety.js'), count],
        machine,
      );
      return figures('grownBytes') / 1e6;
    });
  const [fewMb, manyMb] = [await grownMb(VARIETY / 10), await grownMb(VARIETY)];
  yield {
    work: "The job's heap after 100,000 distinct tags and stacks",
    result: `${digits(manyMb)} MB more (after 10,000: ${digits(fewMb)} MB)`,
    target: 'bounded',
    met: manyMb < 2 * fewMb,
  };
};
