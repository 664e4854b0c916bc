import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { ENTRY_POINTS } from './entry-points.js';
import { zipPythonAgent } from './zip-python-agent.js';

const PROGRAMS = { cli: 'cli/main.ts', 'record-worker': 'profiler/record-worker.ts' };
/** Packages that go into dist/, with their licence files. They load several times faster that way. */
const BUNDLED = {
  valibot: 'LICENSE.md',
  'encoding-sniffer': 'LICENSE',
  '@exodus/bytes': 'LICENSE',
  'pprof-format': 'LICENSE',
  sax: 'LICENSE.md',
};

/**
 * Leaves alone what has not changed, so that a build does not disturb whatever is running from dist/.
 * @param {Map<string, string | Uint8Array>} files
 */
function updateDist(files) {
  mkdirSync('dist', { recursive: true });
  for (const [name, content] of files) {
    const path = join('dist', name);
    const bytes = Buffer.from(content);
    if (existsSync(path) && readFileSync(path).equals(bytes)) continue;
    writeFileSync(path, bytes, { mode: bytes.toString('utf8', 0, 2) === '#!' ? 0o755 : 0o644 });
  }
  for (const entry of readdirSync('dist', { withFileTypes: true })) {
    if (entry.isFile() && !files.has(entry.name)) rmSync(join('dist', entry.name));
  }
}

/**
 * esbuild gives a chunk to each distinct set of entry points, which would cut the library into twenty files,
 * and Node takes longer to find a file than to parse it. When every entry reaches all of it, it stays whole.
 * @type {import('esbuild').Plugin}
 */
const keepLibraryWhole = {
  name: 'keep-library-whole',
  setup(bundler) {
    const library = resolve('lib/index.ts');
    /** @type {Set<string>} */
    const entries = new Set();
    bundler.onResolve({ filter: /\.[jt]s$/ }, ({ kind, path, resolveDir }) => {
      if (kind === 'entry-point' || kind === 'dynamic-import')
        entries.add(resolve(resolveDir, path).replace(/\.js$/, '.ts'));
      return undefined;
    });
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
      if (!entries.has(path) || path === library) return undefined;
      return { loader: 'ts', contents: `${readFileSync(path, 'utf8')}\nimport ${JSON.stringify(library)};` };
    });
  },
};

/** @type {import('esbuild').Plugin} */
const bundlePackages = {
  name: 'bundle-packages',
  setup(bundler) {
    const filter = new RegExp(`^(${Object.keys(BUNDLED).join('|')})(/|$)`);
    bundler.onResolve({ filter }, ({ path }) => ({ path: fileURLToPath(import.meta.resolve(path)) }));
  },
};

/** Bundles lib/ into dist/. A few shared chunks load several times faster than one module per file. */
export async function bundle() {
  const common = /** @type {const} */ ({ outdir: 'dist', bundle: true, write: false, logLevel: 'warning' });
  const preloaded = /** @type {const} */ ({
    ...common,
    format: 'cjs',
    platform: 'node',
    outExtension: { '.js': '.cjs' },
  });
  const results = await Promise.all([
    build({
      ...common,
      entryPoints: Object.entries({ ...ENTRY_POINTS, ...PROGRAMS }).map(([out, source]) => ({
        out,
        in: join('lib', source),
      })),
      splitting: true,
      format: 'esm',
      platform: 'node',
      target: 'node20.19',
      packages: 'external',
      plugins: [bundlePackages, keepLibraryWhole],
      // Less to scan at each start. Names stay, so that stack traces can be read.
      minifyWhitespace: true,
      minifySyntax: true,
      lineLimit: 160,
    }),
    build({
      ...common,
      entryPoints: { 'report-page': 'lib/output/html/page/main.ts' },
      minify: true,
      format: 'iife',
      target: 'es2022',
      banner: {
        js: `/*! The charts are drawn with uPlot (https://github.com/leeoniya/uPlot).\n\n${readFileSync('node_modules/uplot/LICENSE', 'utf8')}*/`,
      },
    }),
    // What `run` preloads into a job: CommonJS, since `--require` is the one flag that every Node knows.
    build({
      ...preloaded,
      entryPoints: { 'node-preload': 'lib/agents/preload.ts' },
      target: 'es2015',
      external: ['./node-agent.cjs'],
    }),
    build({ ...preloaded, entryPoints: { 'node-agent': 'lib/agents/attach.ts' }, target: 'node18' }),
  ]);
  const outputs = results.flatMap(({ outputFiles }) => outputFiles);
  /** @type {Map<string, string | Uint8Array>} */
  const files = new Map(outputs.map(({ path, text }) => [basename(path), text]));
  // `require` gets the very module that `import` does, so state and `instanceof` are never split.
  for (const name of Object.keys(ENTRY_POINTS)) {
    files.set(`${name}.cjs`, `module.exports = require('./${name}.js');\n`);
  }
  const licences = Object.entries(BUNDLED).map(
    ([name, file]) => `${name}\n\n${readFileSync(join('node_modules', name, file), 'utf8')}`,
  );
  files.set('THIRD-PARTY-LICENSES.txt', licences.join('\n\n'));
  files.set('python-agent.zip', zipPythonAgent());
  updateDist(files);
}
