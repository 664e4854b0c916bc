import { spawnSync } from 'node:child_process';
import { closeSync, copyFileSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fetchFromConda } from '../../scripts/conda.js';
import { run, USER_ENV } from '../package/projects.js';

/** Runs the scenario in Windows Node, by its own name and by another, and then the search for nvml.dll. */
export function tryUnderWine(project: string): string[] {
  // A new prefix each time, because the search plants libraries in it.
  const env = { WINEPREFIX: join(project, 'wine'), WINEDEBUG: '-all', WINEDLLOVERRIDES: 'mscoree,mshtml=' };
  const wine = (...args: string[]) => {
    // Node under wine cannot write to a pipe.
    const log = join(project, 'wine.log');
    const output = openSync(log, 'w');
    const { error, status } = spawnSync('wine', args, {
      cwd: project,
      env: { ...USER_ENV, ...env },
      stdio: ['ignore', output, output],
      timeout: 300_000,
    });
    closeSync(output);
    const text = readFileSync(log, 'utf8');
    if (error || status !== 0)
      throw new Error(`wine ${args.join(' ')}: ${error?.message ?? status}\n${text}`);
    return text;
  };

  const node = join(fetchFromConda('node-win32', 'nodejs=22', { platform: 'win-64' }), 'node.exe');
  mkdirSync(join(project, 'bin'));
  for (const name of ['node.exe', 'renamed.exe']) copyFileSync(node, join(project, 'bin', name));
  wine('winecfg', '-v', 'win10');
  try {
    return [
      wine('bin/node.exe', 'scenario.js', 'node.exe'),
      wine('bin/renamed.exe', 'scenario.js', 'renamed.exe'),
      wine('bin/node.exe', 'windows-search.js'),
    ];
  } finally {
    run(project, ['wineserver', '--wait'], { env });
  }
}
