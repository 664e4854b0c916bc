import { basename } from 'node:path';
import type { Command } from 'commander';
import { messageOf } from '../../model/errors.js';
import { printable } from '../../model/printable.js';
import { toText } from '../../output/text/report.js';
import { wrap } from '../../output/text/wrap.js';
import { ExportFiles } from '../../profiler/export-files.js';
import { jobInputs } from '../../profiler/run/job-inputs.js';
import type { JobExit } from '../../profiler/run/job-process.js';
import type { RunOptions, RunResult } from '../../profiler/run/options.js';
import { runJob } from '../../profiler/run/run-job.js';
import { StartError } from '../../profiler/run/start-job.js';
import { writeFully } from '../../profiler/run/write-fully.js';
import { EXIT } from '../exit-codes.js';
import {
  devicesFlag,
  durationFlag,
  intervalFlag,
  type LiveFlags,
  verboseFlag,
  wholeNumber,
} from '../flags.js';
import {
  allowUndecidedFlag,
  failOnFlag,
  type GateFlags,
  gateRemarks,
  gatesOf,
  maxMemoryFlag,
} from '../gates.js';
import { inheritedDescriptors } from '../inherited-descriptors.js';
import { dieOf, JobSignals } from '../job-signals.js';
import { tell, textOptionsFor } from '../terminal.js';

interface RunFlags extends LiveFlags, GateFlags {
  report?: string;
  html?: string;
  pprof?: string;
  output?: string;
  overwrite?: true;
  interval?: number;
  timeout?: number;
  batchSize?: number;
  agent: boolean;
  allocations?: true;
  verbose?: true;
}

// As shells have them.
const NOT_EXECUTABLE = 126;
const NOT_FOUND = 127;

async function runAndExport(
  command: string,
  args: string[],
  flags: RunFlags,
  descriptors: number[],
  onExit: (exit: JobExit) => void,
): Promise<RunResult & { problems: string[] }> {
  const { devices, interval: intervalMs, output: recordTo, overwrite, batchSize, agent, allocations } = flags;
  const options: RunOptions = {
    devices,
    intervalMs,
    recordTo,
    overwrite,
    batchSize,
    agent,
    allocations,
    timeoutMs: flags.timeout,
    gates: gatesOf(flags),
  };
  const files = new ExportFiles();
  const signals = new JobSignals((signal) => {
    files.close();
    dieOf(signal);
  });
  try {
    await files.open(flags, { title: basename(command), overwrite, inputs: jobInputs(command, args) });
    const result = await runJob(command, args, options, {
      onUnmeasured: ({ message }) => tell(message),
      commandLine: {
        descriptors,
        ignoresHangup: signals.ignoresHangup,
        onLaunch: (target) => signals.forwardTo(target),
      },
      onExit(exit) {
        signals.jobEnded();
        onExit(exit);
      },
      onState: files.follow,
      onBatch: files.push,
    });
    const unrecorded = result.report.warnings.filter(({ code }) => code === 'recording-failed');
    return {
      ...result,
      problems: [...unrecorded.map(({ message }) => message), ...files.finish(result.report)],
    };
  } finally {
    files.close();
  }
}

async function run(command: string, args: string[], flags: RunFlags): Promise<void> {
  const descriptors = inheritedDescriptors();
  // Before the job starts: the first use of process.stderr changes the mode of a pipe that the job may share.
  const textOptions = textOptionsFor(process.stderr.on('error', () => undefined));
  let job: JobExit | undefined;
  try {
    const { exitCode, timedOut, report, gateFailures, problems } = await runAndExport(
      command,
      args,
      flags,
      descriptors,
      (exit) => (job = exit),
    );
    const lines = [
      '',
      toText(report, { ...textOptions, verbose: flags.verbose }),
      // Not wrapped, since they name files.
      ...problems.map((text) => `gpuscope: ${printable(text)}`),
      ...gateRemarks(gateFailures, true).flatMap((text) => wrap(text, textOptions.width, 'gpuscope: ')),
    ];
    await writeFully(2, Buffer.from(`${lines.join('\n')}\n`));
    process.exitCode = problems.length > 0 && job?.exitCode === 0 && !timedOut ? EXIT.badUsage : exitCode;
    if (timedOut) return;
  } catch (error) {
    if (error instanceof StartError) {
      tell(error.message);
      process.exitCode = error.notFound ? NOT_FOUND : NOT_EXECUTABLE;
    } else if (job?.exitCode) {
      // The job's own failure outranks ours.
      tell(`the report could not be made: ${messageOf(error)}`);
      process.exitCode = job.exitCode;
    } else throw error;
  }
  if (job?.signal && process.platform !== 'win32') dieOf(job.signal);
}

export function addRun(program: Command): void {
  program
    .command('run')
    .description('profile a command and all that it starts; the report follows on standard error')
    .usage('[options] -- <command> [args...]')
    .argument('<command>', 'the program, which is run with no shell')
    .argument('[args...]', 'its arguments')
    .passThroughOptions()
    .option('--report <file>', 'also write the report as JSON')
    .option('--html <file>', 'also write a report with charts')
    .option(
      '--pprof <file>',
      "also write the allocators' sites for go tool pprof; add --allocations for all stacks",
    )
    .option('-o, --output <file>', 'also write a recording')
    .option('--overwrite', 'replace a recording, or files that are not earlier outputs of the same kind')
    .option('--allocations', "keep every allocation's stack from the start, to see what the peak was made of")
    .option('--no-agent', "attach nothing to the job, and judge it from the driver's figures alone")
    .addOption(intervalFlag())
    .addOption(
      durationFlag('end the job and all that it started after this long, and exit with 124', 'timeout'),
    )
    .addOption(devicesFlag())
    .option('--batch-size <n>', "the job's batch size, to be told the largest that fits", wholeNumber(1))
    .addOption(failOnFlag())
    .addOption(maxMemoryFlag())
    .addOption(allowUndecidedFlag())
    .addOption(verboseFlag())
    .addHelpText(
      'after',
      "\nThe exit code or signal is the command's; after a success, 1 if a gate failed.\n127 means that the command was not found, and 126 that it could not be run.",
    )
    .action(run);
}
