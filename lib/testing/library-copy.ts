import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { GpuscopeError, messageOf } from '../model/errors.js';
import { packageFile } from '../model/package-files.js';
import type { NvmlFunction } from './calls.js';

const ON_WINDOWS = process.platform === 'win32';
const BUILT_NAME = `gpuscope_nvml_simulator.${ON_WINDOWS ? 'dll' : 'so'}`;
// Linux's real name lets LD_LIBRARY_PATH lead any NVML client here. On Windows the real name would make
// the copy stand in for the true library in later loads, unasked.
const COPY_NAME = ON_WINDOWS ? BUILT_NAME : 'libnvidia-ml.so.1';

const librariesInUse = new Set<string>();

function findBuiltLibrary(): string {
  const chosen = process.env.GPUSCOPE_BUILD_DIR;
  const folders = chosen
    ? [resolve(chosen)]
    : [packageFile('build', 'Release'), packageFile('prebuilds', `${process.platform}-${process.arch}`)];
  const library = folders.map((folder) => join(folder, BUILT_NAME)).find((path) => existsSync(path));
  if (library) return library;
  throw new GpuscopeError(
    'NO_ADDON',
    `The simulator, ${BUILT_NAME}, is not in ${folders.join(' or ')}. It runs on Linux and Windows; ` +
      'in a checkout, `npm run build` makes it.',
  );
}

/** Misspells an export, so that looking it up fails as it does on an older driver. */
function hideExport(binary: Buffer, name: NvmlFunction): void {
  const last = name.length - 1;
  // Windows finds exports by binary search, so the names must stay in order.
  const misspelt = name.charCodeAt(last) + (name.endsWith('_v3') ? 1 : -1);
  for (let at = binary.indexOf(`${name}\0`); at !== -1; at = binary.indexOf(`${name}\0`, at)) {
    binary[at + last] = misspelt;
  }
}

function removeAllCopies(): void {
  for (const library of librariesInUse) removeLibraryCopy(library);
}

/** Makes a folder with a copy of the simulator. The copy finds its machine's files beside itself. */
export function createLibraryCopy(missing: readonly NvmlFunction[]): string {
  const binary = readFileSync(findBuiltLibrary());
  for (const name of missing) hideExport(binary, name);
  try {
    const library = join(mkdtempSync(join(tmpdir(), 'gpuscope-simulator-')), COPY_NAME);
    if (librariesInUse.size === 0) process.on('exit', removeAllCopies);
    librariesInUse.add(library);
    writeFileSync(library, binary, { mode: 0o700 });
    writeFileSync(join(dirname(library), 'state'), '');
    return library;
  } catch (error) {
    throw new GpuscopeError(
      'WRITE_FAILED',
      `Cannot make the simulator's folder: ${messageOf(error)}. Point TMPDIR at a folder with room.`,
      { cause: error },
    );
  }
}

/** Describes the cards beside the library, as the kernel module does in /proc/driver/nvidia/gpus. */
export function writeCardListing(library: string, cards: readonly { name: string; uuid: string }[]): void {
  cards.forEach(({ name, uuid }, index) => {
    const folder = join(dirname(library), 'gpus', String(index).padStart(2, '0'));
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, 'information'), `Model: \t\t ${name}\nGPU UUID: \t ${uuid}\n`);
  });
}

export function removeLibraryCopy(library: string): void {
  librariesInUse.delete(library);
  if (librariesInUse.size === 0) process.off('exit', removeAllCopies);
  try {
    rmSync(dirname(library), { recursive: true, force: true, maxRetries: ON_WINDOWS ? 0 : 2 });
  } catch (error) {
    // Windows cannot delete a library that is loaded, and NVML is never unloaded.
    if (!ON_WINDOWS) throw error;
  }
}
