import type { Command } from 'commander';
import { DEFAULT_DEMO, demoList, DEMOS } from '../demo/scenarios.js';
import { jsonFlag } from '../flags.js';

export function addDemo(program: Command): void {
  program
    .command('demo')
    .description('see the profiler at work on a simulated machine')
    .argument('[scenario]', 'the problem to simulate', DEFAULT_DEMO.name)
    .addOption(jsonFlag())
    .addHelpText('after', `\n${demoList()}`)
    .showHelpAfterError(`\n${demoList()}`)
    .action(async (name: string, { json }: { json?: true }, command: Command) => {
      const demo =
        DEMOS.find((each) => each.name === name) ?? command.error(`There is no scenario "${name}".`);
      const { play } = await import('../demo/play.js');
      await play(demo, json);
    });
}
