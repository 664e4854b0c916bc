import { readdirSync, readFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import { zipSync } from 'fflate';

const SOURCES = 'lib/agents/python';

/**
 * Python imports from an archive as from a folder, but never writes bytecode beside it, so a job leaves the install
 * as it was. It is not compressed, since a Python may lack zlib, and its date is fixed so that builds repeat.
 */
export function zipPythonAgent() {
  const names = readdirSync(SOURCES, { recursive: true, encoding: 'utf8' }).filter((name) =>
    name.endsWith('.py'),
  );
  const files = names
    .sort()
    .map((name) => /** @type {const} */ ([name.replaceAll(sep, '/'), readFileSync(join(SOURCES, name))]));
  return zipSync(Object.fromEntries(files), { level: 0, mtime: new Date(2020, 0) });
}
