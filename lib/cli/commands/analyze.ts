import { type Command, Option } from 'commander';
import { analyzeInto, type AnalyzeOptions } from '../../profiler/analyze.js';
import { ExportFiles } from '../../profiler/export-files.js';
import { titleOf } from '../../profiler/exports.js';
import { EXIT } from '../exit-codes.js';
import { commaList, intervalFlag, jsonFlag, verboseFlag, wholeNumber } from '../flags.js';
import {
  allowUndecidedFlag,
  failOnFlag,
  type GateFlags,
  gatesOf,
  maxMemoryFlag,
  passesGates,
} from '../gates.js';
import { ProgressLine } from '../progress.js';
import { untilStopped } from '../stop-signal.js';
import { printReport, type ReportFlags, tell } from '../terminal.js';

interface AnalyzeFlags
  extends GateFlags, ReportFlags, Pick<AnalyzeOptions, 'columns' | 'cards' | 'dateOrder' | 'pattern'> {
  interval?: number;
  html?: string;
  trace?: string;
  csv?: string;
  pprof?: string;
  overwrite?: true;
}

async function analyze(input: string, flags: AnalyzeFlags): Promise<void> {
  const { columns, cards, dateOrder, pattern, interval: intervalMs, overwrite } = flags;
  const progress = new ProgressLine();
  const files = new ExportFiles();
  try {
    const inputs = [input === '-' ? 0 : (input.startsWith('file://') && URL.parse(input)) || input];
    await files.open(flags, { title: titleOf(input), overwrite, inputs });
    // Ctrl-C is how `nvidia-smi -l | gpuscope analyze -` ends, so it still gives the report.
    await untilStopped(async (signal) => {
      const options = { columns, cards, dateOrder, pattern, intervalMs, signal, onProgress: progress.update };
      const needsSamples = (flags.csv ?? flags.trace) !== undefined;
      const outputs = { onState: files.follow, onBatch: files.push, needsSamples };
      const report = await analyzeInto(input, options, outputs).finally(() => progress.clear());
      const problems = files.finish(report);
      for (const problem of problems) tell(`${problem} [WRITE_FAILED]`);
      printReport(report, flags);
      if (!passesGates(report, gatesOf(flags), !flags.json)) process.exitCode = EXIT.gateFailed;
      if (problems.length > 0) process.exitCode = EXIT.badUsage;
      if (!signal.aborted) return;
      tell('interrupted: the report covers only what had been read.');
      process.exitCode = EXIT.interrupted;
    });
  } finally {
    files.close();
  }
}

export function addAnalyze(program: Command): void {
  program
    .command('analyze')
    .description(
      'report on a recording, a stored report, a PyTorch memory snapshot, or a log from nvidia-smi, another monitor or a training script',
    )
    .argument('<file>', 'the recording, report, snapshot or log; - is standard input')
    .option(
      '--columns <names>',
      'name the columns that a header does not, such as timestamp,memory.used',
      commaList,
    )
    .option('--pattern <regex>', "read free text by named groups, such as 'mem (?<used>\\d+ MB)'")
    .addOption(intervalFlag('time between samples, for a log without a clock'))
    .option('--cards <count>', 'how many cards take turns in rows that do not name theirs', wholeNumber(1))
    .addOption(new Option('--date-order <order>', 'how to read 01/02/2025').choices(['dmy', 'mdy']))
    .option('--html <file>', 'also write a report with charts')
    .option('--trace <file>', 'also write a trace for Perfetto')
    .option('--csv <file>', 'also write the samples as a tidy table')
    .option('--pprof <file>', "also write the allocators' sites for go tool pprof")
    .option('--overwrite', 'replace files that are not earlier outputs of the same kind')
    .addOption(failOnFlag())
    .addOption(maxMemoryFlag())
    .addOption(allowUndecidedFlag())
    .addOption(verboseFlag())
    .addOption(jsonFlag())
    .action(analyze);
}
