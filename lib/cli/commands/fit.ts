import type { Command } from 'commander';
import { GpuscopeError } from '../../model/errors.js';
import type { FitResult } from '../../model/fit.js';
import { printable } from '../../model/printable.js';
import type { TextOptions } from '../../output/text/style.js';
import { SIMULATED_NOTICE } from '../../output/text/verdict.js';
import { wrap } from '../../output/text/wrap.js';
import { fit } from '../../profiler/fit/fit.js';
import * as words from '../../wording/fit.js';
import { EXIT } from '../exit-codes.js';
import { devicesFlag, durationFlag, jsonFlag, type LiveFlags, wholeNumber } from '../flags.js';
import { untilStopped } from '../stop-signal.js';
import { printError, printResult, tell } from '../terminal.js';

interface FitFlags extends LiveFlags {
  min?: number;
  max?: number;
  step?: number;
  margin?: number;
  trial?: number;
  confirm?: number;
  agent: boolean;
  json?: true;
}

function fitText({ summary, simulated }: FitResult, { width = 80 }: TextOptions): string {
  return [summary, ...(simulated ? [SIMULATED_NOTICE] : [])].flatMap((text) => wrap(text, width)).join('\n');
}

function findSize(command: string, args: string[], flags: FitFlags): Promise<void> {
  const { json, margin: marginPercent, trial: trialMs, confirm: confirmMs, ...same } = flags;
  return untilStopped(async (signal) => {
    try {
      const result = await fit(command, args, {
        ...{ ...same, marginPercent, trialMs, confirmMs, signal },
        onTrialStart: (trial) => tell(words.trialStart(trial)),
        onTrial: (trial) => tell(words.trialEnd(trial)),
      });
      printResult(result, json, fitText);
      if (result.recommended === null) process.exitCode = EXIT.gateFailed;
    } catch (error) {
      if (signal.aborted) process.exitCode = EXIT.interrupted;
      else if (error instanceof GpuscopeError && error.code === 'JOB_FAILED') {
        // The job's own last lines follow the first.
        printError(`gpuscope: ${error.message.split('\n').map(printable).join('\n  ')}\n`);
        process.exitCode = EXIT.gateFailed;
      } else throw error;
    }
  });
}

export function addFit(program: Command): void {
  program
    .command('fit')
    .description('find the largest batch size at which a command runs')
    .usage('[options] -- <command> [args with {}...]')
    .argument('<command>', 'the program, which is run with no shell, several times')
    .argument('[args...]', 'its arguments, with {} where the size goes')
    .passThroughOptions()
    .option('--min <n>', 'the smallest size to try (default: 1)', wholeNumber(1))
    .option('--max <n>', 'the largest size to try (default: 65536)', wholeNumber(1))
    .option('--step <n>', 'try only multiples of this', wholeNumber(1))
    .option(
      '--margin <percent>',
      'recommend a size this far below the largest (default: 10)',
      wholeNumber(0, 90),
    )
    .addOption(durationFlag('the longest that a search trial runs (default: 5min)', 'trial'))
    .addOption(durationFlag('how long the confirming trial runs (default: at least 30s)', 'confirm'))
    .option('--no-agent', 'attach nothing to the job')
    .addOption(devicesFlag())
    .addOption(jsonFlag())
    .addHelpText('after', '\nThe exit code is 1 if no size fits, or the command fails of something else.')
    .action(findSize);
}
