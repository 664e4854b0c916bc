import type { Command } from 'commander';
import { noOomText, oomText } from '../../output/text/oom.js';
import { jsonFlag, wholeNumber } from '../flags.js';
import { printResult, tell } from '../terminal.js';

export function addExplain(program: Command): void {
  program
    .command('explain')
    .description('explain an out-of-memory error in a log')
    .argument('[file]', 'the log; - is standard input', '-')
    .option('--batch-size <n>', 'the batch size that failed, to be told the next one to try', wholeNumber(1))
    .addOption(jsonFlag())
    .action(async (file: string, { batchSize, json }: { batchSize?: number; json?: true }) => {
      if (file === '-' && process.stdin.isTTY) tell('paste the error, then press Ctrl-D');
      const { explainLog } = await import('../../profiler/explain-log.js');
      const { explanation, hint } = await explainLog(file, { batchSize });
      printResult(explanation, json, (found, options) =>
        found ? oomText(found, options) : noOomText(hint, options),
      );
      if (json && hint) tell(hint);
    });
}
