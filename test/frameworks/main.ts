// Runs real frameworks' jobs under gpuscope on simulated cards, and prints the scoreboard.
import { availableParallelism } from 'node:os';
import { join, relative, resolve } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { messageOf } from '../../lib/model/errors.js';
import { CACHE } from '../../scripts/conda.js';
import { FAMILIES } from './families.js';
import type { Family, Job } from './job.js';
import {
  differencesOf,
  isWorse,
  readKnownFailures,
  withDifferences,
  writeKnownFailures,
} from './known-failures.js';
import { formatOutside, type OutsideScore, scoreRecording } from './outside.js';
import { forEachPaced, type Pace } from './pool.js';
import { PYTHON } from './pytorch/install.js';
import { runJob, type Tools } from './run-job.js';
import { scoreReport, unexpectedEnding } from './score.js';
import { formatLine, formatScore, formatTotals, type ScoredJob } from './scoreboard.js';
import { simulateMachine } from './simulated-machine.js';
import { buildStandin } from './standin/build.js';

interface Options {
  install?: true;
  short?: true;
  update?: true;
  accept?: true;
  output: string;
  flag: string[];
  cli: string;
  parallel: number;
}

const ROOT = import.meta.dirname;

/** About the processor time that a job needs to start, with some to spare. */
const START_UP_MS = 7000;

const diesAtOnce = ({ truth }: Job) => truth.oomCause !== undefined && truth.oomCause !== 'leak';

async function scoreJobs(jobs: Job[], tools: Tools, pace: Pace<Job>, options: Options): Promise<ScoredJob[]> {
  const scored: ScoredJob[] = [];
  const settings = { outputFolder: resolve(options.output), flags: options.flag };
  await forEachPaced(jobs, pace, async (job) => {
    const machine = simulateMachine(job);
    const { report, ...ending } = await runJob(job, machine.env, tools, settings).finally(machine.close);
    const problem = unexpectedEnding(job.truth, ending);
    if (problem !== undefined || !report) {
      const lastLines = ending.output.trimEnd().split('\n').slice(-40).join('\n    ');
      console.log(formatLine('broken', job, `${problem ?? 'there is no report'}\n    ${lastLines}`));
      return;
    }
    const entry = { job, score: scoreReport(job, report, tools.root) };
    scored.push(entry);
    console.log(formatScore(entry));
  });
  return scored;
}

/** Holds a family's scores to its list of known failures, and gives what is amiss. */
function checkKnownFailures(family: Family, scored: ScoredJob[], { update, accept }: Options): string[] {
  const file = join(ROOT, family.folder, 'known-failures.json');
  const known = readKnownFailures(file);
  const differences = scored
    .filter(({ job }) => family.jobs.includes(job))
    .flatMap(({ job, score }) => differencesOf(known, job.name, score));
  const adopted = differences.filter((difference) => accept ?? (update && !isWorse(difference)));
  if (adopted.length > 0) {
    writeKnownFailures(file, withDifferences(known, adopted));
    console.log(`Changed ${adopted.length} grades in ${relative('.', file)}.`);
  }
  const strays = Object.keys(known).filter((name) => !family.jobs.some((job) => job.name === name));
  return [
    ...strays.map((name) => `${name} is not a job. Remove it from ${relative('.', file)}.`),
    ...differences
      .filter((difference) => !adopted.includes(difference))
      .map((difference) => {
        const { job, aspect, listed, found } = difference;
        const cure = isWorse(difference)
          ? 'Fix that, or list a new job with --accept'
          : 'Keep the gain with --update';
        return `${job}: its ${aspect} is ${found}, not ${listed}. ${cure}.`;
      }),
  ];
}

async function main(filters: string[], options: Options): Promise<void> {
  const isChosen = ({ name, fullRoundOnly }: Job) =>
    !(options.short && fullRoundOnly) &&
    (filters.length === 0 || filters.some((part) => name.includes(part)));
  const families = FAMILIES.filter(({ jobs }) => jobs.some(isChosen));
  if (families.length === 0) throw new Error(`No job has ${filters.join(' or ')} in its name.`);
  for (const family of families) await family.install();
  buildStandin();
  if (options.install) return;

  // The shortest jobs go last, and so run while the others finish.
  const jobs = families
    .flatMap((family) => family.jobs.filter(isChosen))
    .sort((a, b) => Number(diesAtOnce(a)) - Number(diesAtOnce(b)));
  const tools = { root: ROOT, python: PYTHON, cli: resolve(options.cli) };
  // A Node framework starts in about a third of PyTorch's time.
  const staggerMs = ({ file }: Job) => START_UP_MS / (file.endsWith('.py') ? 1 : 3) / availableParallelism();
  const pace = { parallel: options.parallel, staggerMs };
  const startMs = performance.now();
  console.log(
    `Running ${jobs.length} jobs. The frameworks and their allocators are real; the cards are simulated.\n`,
  );
  const scored = await scoreJobs(jobs, tools, pace, options);
  const seconds = Math.round((performance.now() - startMs) / 1000);
  console.log(
    `\n${formatTotals(scored)}\n\nThat took ${seconds} s. Reports, output and recordings are in ${options.output}.`,
  );

  const problems = families.flatMap((family) => checkKnownFailures(family, scored, options));
  const outside: OutsideScore[] = [];
  for (const { job } of scored)
    outside.push(await scoreRecording(job, join(options.output, `${job.name}.gpuscope`)));
  console.log(`\n${formatOutside(outside)}\n`);
  problems.push(
    ...outside.flatMap(({ job, faults }) => faults.map((fault) => `${job.name}, with no agent: ${fault}.`)),
  );
  if (scored.length < jobs.length)
    problems.push(`${jobs.length - scored.length} jobs are broken, and were not scored.`);
  if (problems.length > 0) throw new Error(`\nFAILED\n${problems.join('\n')}`);
  console.log('Every grade is as the lists of known failures have it.');
}

function wholeNumber(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number, from 1.');
}

await new Command('npm run test:frameworks --')
  .argument('[names...]', 'run only the jobs with one of these in their name')
  .option('--install', 'only install the frameworks, and build the stand-in')
  .option('--short', "CI's round: each PyTorch job under only one of the allocator's two modes")
  .option('--update', 'take what has improved off the lists of known failures')
  .option('--accept', 'also list what is worse, as for a new job')
  .option('--output <folder>', "where each job's report, output and recording go", join(CACHE, 'frameworks'))
  .option(
    '--flag <flag>',
    'pass a flag to gpuscope run, as in --flag=--interval=50',
    (flag, flags: string[]) => [...flags, flag],
    [],
  )
  .option('--cli <file>', 'score another build of gpuscope', join(ROOT, '../../dist/cli.js'))
  .option('--parallel <n>', 'the most jobs at once', wholeNumber, 5 * availableParallelism())
  .action(main)
  .parseAsync()
  .catch((error: unknown) => {
    console.error(messageOf(error));
    process.exitCode = 1;
  });
