import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { machineOf, scratchFolder, startProgram } from '../live/support.js';

const rows = Array.from({ length: 120 }, (_, second) => {
  const clock = new Date(second * 1000).toISOString().slice(11, 23);
  return `2025/03/01 ${clock}, 0, ${2000 + 100 * second} MiB, 24576 MiB, 90 %\n`;
});
export const LEAKING_LOG = `timestamp, index, memory.used [MiB], memory.total [MiB], utilization.gpu [%]\n${rows.join('')}`;

/** A folder with `log` and `rec` in it, and a shell there in which `gpuscope` and `$CLI` use a simulated machine. */
export function shellFolder(scenario = {}) {
  const folder = scratchFolder();
  const path = (name) => join(folder, name);
  writeFileSync(path('log'), LEAKING_LOG);
  writeFileSync(path('rec'), readFileSync('test/fixtures/version-1.gpuscope'));
  const env = {
    ...machineOf(scenario).env,
    NODE: process.execPath,
    CLI: resolve('dist/cli.js'),
    FOLDER: folder,
  };
  const start = (script) =>
    startProgram('sh', ['-c', `cd "$FOLDER"; gpuscope() { "$NODE" "$CLI" "$@"; }; ${script}`], env);
  return {
    path,
    start,
    sh(script) {
      const { child, ended } = start(script);
      child.stdin.end();
      return ended;
    },
    read: (name) => readFileSync(path(name), 'latin1'),
    names: () => readdirSync(folder),
  };
}
