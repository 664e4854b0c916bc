import type { Command } from 'commander';
import { analyze, compare, type Report } from '../../index.js';
import { GpuscopeError } from '../../model/errors.js';
import { comparisonText } from '../../output/text/comparison.js';
import { EXIT } from '../exit-codes.js';
import { jsonFlag } from '../flags.js';
import { allowUndecidedFlag, type IncreaseLimit, limitsOf, maxIncreaseFlag, passesGates } from '../gates.js';
import { printResult } from '../terminal.js';

interface CompareFlags {
  maxIncrease?: IncreaseLimit[];
  allowUndecided?: true;
  json?: true;
}

/** With two inputs, an error must say which. */
function reportOn(path: string): Promise<Report> {
  return analyze(path).catch((error: unknown) => {
    if (!(error instanceof GpuscopeError) || error.message.includes(path)) throw error;
    throw new GpuscopeError(error.code, `${path}: ${error.message}`, { cause: error });
  });
}

async function compareFiles(before: string, after: string, flags: CompareFlags): Promise<void> {
  const { maxIncrease, allowUndecided, json } = flags;
  const [baseline, report] = [await reportOn(before), await reportOn(after)];
  printResult(compare(baseline, report), json, comparisonText);
  if (
    maxIncrease &&
    !passesGates(report, { baseline, maxIncreasePercent: limitsOf(maxIncrease), allowUndecided })
  )
    process.exitCode = EXIT.gateFailed;
}

export function addCompare(program: Command): void {
  program
    .command('compare')
    .description('put two runs side by side')
    .argument('<before>', 'a report, recording or log')
    .argument('<after>', 'another')
    .addOption(maxIncreaseFlag())
    .addOption(allowUndecidedFlag())
    .addOption(jsonFlag())
    .action(compareFiles);
}
