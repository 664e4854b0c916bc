import type { Command } from 'commander';
import { DEFAULT_DEMO, demoList, DEMOS } from '../demo/scenarios.js';
import { jsonFlag, verboseFlag } from '../flags.js';
import type { ReportFlags } from '../terminal.js';

export function addDemo(program: Command): void {
  program
    .command('demo')
    .description('see the profiler at work on a simulated machine')
    .argument('[scenario]', 'the problem to simulate', DEFAULT_DEMO.name)
    .addOption(verboseFlag())
    .addOption(jsonFlag())
    .addHelpText('after', `\n${demoList()}`)
    .showHelpAfterError(`\n${demoList()}`)
    .action(async (name: string, flags: ReportFlags, command: Command) => {
      const demo =
        DEMOS.find((each) => each.name === name) ?? command.error(`There is no scenario "${name}".`);
      const { play } = await import('../demo/play.js');
      await play(demo, flags);
    });
}
