import type { Command } from 'commander';
import { compare } from '../../index.js';
import { comparisonText } from '../../output/text/comparison.js';
import { jsonFlag } from '../flags.js';
import { printResult } from '../terminal.js';

export function addCompare(program: Command): void {
  program
    .command('compare')
    .description('put two runs side by side')
    .argument('<before>', 'a report, recording or log')
    .argument('<after>', 'another')
    .addOption(jsonFlag())
    .action(async (before: string, after: string, { json }: { json?: true }) => {
      const { loadReport } = await import('../../profiler/load-report.js');
      printResult(compare(await loadReport(before), await loadReport(after)), json, comparisonText);
    });
}
