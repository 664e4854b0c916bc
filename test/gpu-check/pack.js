// Packs the hardware check for a Linux x64 machine that has a driver and PyTorch, and nothing else.
//   npm run pack:gpu-check -- [--out FILE] [--no-build]
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { buildSync } from 'esbuild';
import { buildStandin } from '../frameworks/standin/build.js';
import { messageOf, parseJson } from './programs.js';
import { findPynvml, NVIDIA_PREFIX, PACKED_PYNVML } from './pynvml-file.js';
import { PACKED_STANDIN } from './rehearsal/standin.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const FOLDER = 'gpu-check';
const MOST_BYTES = 50e6;
/** The archive is laid out as the package is, so the check finds `gpuscope` there as it does in a checkout. */
const PARTS = [
  'package.json',
  'LICENSE',
  'dist',
  'prebuilds/linux-x64',
  'test/gpu-check',
  'test/frameworks',
  'scripts/conda.js',
  'docs/hardware-check.md',
];
const LEFT_OUT = /__pycache__$|\.(test|check)\.ts$|frameworks\/node\/node_modules$/;
const ON_EVERY_LINUX = /^(linux-vdso|ld-linux-x86-64|lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s))\.so/;

/** The running Node, if it can run elsewhere: a distribution's own is split over libraries that would stay behind. */
function portableNode() {
  if (process.platform !== 'linux' || process.arch !== 'x64') throw new Error('Pack on Linux x64.');
  const linked =
    execFileSync('ldd', [process.execPath], { encoding: 'utf8' }).match(/[\w+.-]+\.so\S*(?= =>)/g) ?? [];
  const extra = linked.filter((library) => !ON_EVERY_LINUX.test(library));
  if (extra.length > 0)
    throw new Error(`This Node needs ${extra.join(', ')}. Pack with one from nodejs.org.`);
  const prefix = dirname(dirname(process.execPath));
  const licence = [join(prefix, 'LICENSE'), join(prefix, 'share/doc/nodejs/LICENSE')].find(existsSync);
  if (!licence) throw new Error(`Node's LICENSE is not under ${prefix}. Pack with a Node from nodejs.org.`);
  return { program: process.execPath, licence };
}

/** NVIDIA's module, and its licence, which is the comment at its head. */
function nvidiaBindings() {
  const module = findPynvml();
  if (!module) {
    throw new Error(
      `pynvml.py is not in ${NVIDIA_PREFIX}. Set GPUSCOPE_NVIDIA_PREFIX, or run: ` +
        `micromamba create -p ${NVIDIA_PREFIX} -c conda-forge nvidia-ml-py`,
    );
  }
  const [head = ''] = /^(#.*\n)+/.exec(readFileSync(module, 'utf8')) ?? [];
  if (!head.includes('Redistribution')) throw new Error(`${module} does not start with its licence.`);
  return { module, licence: head.replace(/^#+ ?/gm, '').trim() + '\n' };
}

/**
 * The folders of what a package needs at run time.
 * @param {string} folder
 * @returns {string[]}
 */
function dependenciesOf(folder) {
  const manifest = parseJson(readFileSync(join(ROOT, folder, 'package.json'), 'utf8'));
  const { dependencies = {} } = /** @type {{ dependencies?: object }} */ (manifest);
  return Object.keys(dependencies).flatMap((name) => [
    `node_modules/${name}`,
    ...dependenciesOf(`node_modules/${name}`),
  ]);
}

/**
 * Writes each TypeScript file's JavaScript beside it, so that every path stays as it is in a checkout.
 * @param {string} folder
 */
function transpile(folder) {
  const entryPoints = [join(folder, '**/*.ts')];
  buildSync({
    entryPoints,
    outbase: folder,
    outdir: folder,
    format: 'esm',
    target: 'node20',
    logLevel: 'error',
  });
}

/**
 * @param {string} archive
 * @param {boolean} build
 */
function pack(archive, build) {
  const [node, bindings] = [portableNode(), nvidiaBindings()];
  if (build) {
    for (const args of [
      ['scripts/build.js', '--no-native', '--no-types'],
      ['scripts/prebuild.js', 'linux-x64'],
    ]) {
      execFileSync(process.execPath, args, { cwd: ROOT, stdio: ['ignore', 2, 2] });
    }
  }
  const absent = PARTS.filter((part) => !existsSync(join(ROOT, part)));
  if (absent.length > 0) throw new Error(`There is no ${absent.join(' or ')}. Pack without --no-build.`);

  const stage = mkdtempSync(join(tmpdir(), 'gpuscope-pack-'));
  /** @type {(from: string, to: string) => void} */
  const copy = (from, to) =>
    cpSync(resolve(ROOT, from), join(stage, FOLDER, to), {
      recursive: true,
      dereference: true,
      filter: (path) => !LEFT_OUT.test(path),
    });
  try {
    for (const part of [...PARTS, ...dependenciesOf('.')]) copy(part, part);
    transpile(join(stage, FOLDER, 'test'));
    // Its other names must stay links, or a process would load it twice.
    cpSync(dirname(buildStandin()), join(stage, FOLDER, PACKED_STANDIN), {
      recursive: true,
      verbatimSymlinks: true,
    });
    copy('test/gpu-check/gpu-check.sh', 'run');
    copy(node.program, 'node/node');
    copy(node.licence, 'node/LICENSE');
    copy(bindings.module, PACKED_PYNVML);
    writeFileSync(join(stage, FOLDER, dirname(PACKED_PYNVML), 'LICENSE'), bindings.licence);
    // gzip, because a bare container may have no xz.
    execFileSync('tar', ['-czf', archive, '--owner=0', '--group=0', '-C', stage, FOLDER]);
  } finally {
    rmSync(stage, { recursive: true });
  }
  const { size } = statSync(archive);
  if (size >= MOST_BYTES) throw new Error(`${archive} has ${size} bytes, and must have under ${MOST_BYTES}.`);
  console.log(`${archive} (${(size / 1e6).toFixed(1)} MB). Unpack it, and run ${FOLDER}/run`);
}

try {
  const { values } = parseArgs({ options: { out: { type: 'string' }, 'no-build': { type: 'boolean' } } });
  pack(resolve(values.out ?? join(ROOT, 'gpu-check-linux-x64.tgz')), !values['no-build']);
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
