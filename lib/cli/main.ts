#!/usr/bin/env node
import { closeSync, readFileSync } from 'node:fs';
import { isatty } from 'node:tty';
import { Command, CommanderError } from 'commander';
import { GpuscopeError } from '../model/errors.js';
import { packageFile } from '../model/package-files.js';
import { printable } from '../model/printable.js';
import { addAnalyze } from './commands/analyze.js';
import { addCompare } from './commands/compare.js';
import { addDemo } from './commands/demo.js';
import { addDoctor } from './commands/doctor.js';
import { addExplain } from './commands/explain.js';
import { addFit } from './commands/fit.js';
import { addRecord } from './commands/record.js';
import { addRun } from './commands/run.js';
import { addServe } from './commands/serve.js';
import { addSnapshot } from './commands/snapshot.js';
import { addStart } from './commands/start.js';
import { addWatch } from './commands/watch.js';
import { EXIT, exitCodeOf } from './exit-codes.js';
import { keepRepeatedFlags } from './flags.js';
import { print, printError, tell } from './terminal.js';

const { version } = JSON.parse(readFileSync(packageFile('package.json'), 'utf8')) as { version: string };

const program = new Command('gpuscope')
  .description('Profile GPU memory, and find out why it is full, leaking or idle.')
  .version(version)
  .enablePositionalOptions()
  .exitOverride()
  .configureOutput({
    writeOut: print,
    writeErr: printError,
    // Commander echoes what was typed. Its only line break of its own comes before a suggestion.
    outputError: (text, write) => write(`${printable(text.trimEnd().replace('\n(Did you', ' (Did you'))}\n`),
  })
  .showHelpAfterError('Add --help to see how it is used.')
  .addHelpText('after', '\nExit codes: 0 done, 1 a gate failed, 2 bad usage or input, 3 no usable driver.');

const COMMANDS = [
  addSnapshot,
  addWatch,
  addRecord,
  addRun,
  addFit,
  addAnalyze,
  addExplain,
  addCompare,
  addServe,
  addDoctor,
  addDemo,
  addStart,
];
for (const add of COMMANDS) add(program);
program.commands.forEach(keepRepeatedFlags);

// Node aborts at exit if it cannot restore the modes of a terminal that has hung up.
const terminals = [0, 1, 2].filter(isatty);
process.on('exit', () => {
  for (const descriptor of terminals) if (!isatty(descriptor)) closeSync(descriptor);
});

program.parseAsync().catch((error: unknown) => {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.badUsage;
  } else if (error instanceof GpuscopeError) {
    tell(`${error.message} [${error.code}]`);
    process.exitCode = exitCodeOf(error);
  } else {
    // Not 1, which a pipeline would take for a failed gate.
    console.error(error);
    process.exitCode = EXIT.internalError;
  }
});
