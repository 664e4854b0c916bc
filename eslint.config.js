import { dirname, join, relative } from 'node:path';
import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import typescript from 'typescript-eslint';

// Imports run one way: each folder of lib/ may use only those listed for it.
const layers = {
  model: [],
  agents: ['model'],
  live: ['model'],
  files: ['model'],
  wording: ['model'],
  'analysis/state': ['model'],
  'analysis/series': ['model'],
  'analysis/detectors': ['model', 'wording', 'analysis/state', 'analysis/series'],
  'analysis/report': ['model', 'wording', 'analysis/state', 'analysis/series', 'analysis/detectors'],
  output: ['model', 'wording', 'analysis/state'],
  profiler: ['model', 'wording', 'agents', 'live', 'files', 'analysis', 'output'],
  testing: ['model', 'output', 'profiler'],
  cli: ['model', 'wording', 'profiler', 'output', 'testing'],
};

const LIB = join(import.meta.dirname, 'lib');
const isWithin = (path, folder) => path === folder || path.startsWith(`${folder}/`);

const layering = {
  create(context) {
    const { filename } = context;
    const layer = Object.keys(layers).find((folder) => isWithin(relative(LIB, filename), folder));
    if (!layer) return {};
    const check = ({ source }) => {
      if (!String(source?.value).startsWith('.')) return;
      const target = relative(LIB, join(dirname(filename), source.value));
      // The package's own entry point is for whoever may use the profiler.
      const isEntry = target === 'index.js' && layers[layer].includes('profiler');
      if (isEntry || [layer, ...layers[layer]].some((folder) => isWithin(target, folder))) return;
      context.report({
        node: source,
        message: `lib/${layer} may import only from: ${layers[layer].join(', ') || 'itself'}.`,
      });
    };
    return { 'ImportDeclaration, ImportExpression, ExportNamedDeclaration, ExportAllDeclaration': check };
  },
};

export default defineConfig(
  { ignores: ['dist', 'build', 'build-*', 'prebuilds', '.cache'] },
  js.configs.recommended,
  typescript.configs.strictTypeChecked,
  {
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      'no-undef': 'off',
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/no-unnecessary-condition': ['error', { allowConstantLoopConditions: true }],
    },
  },
  { files: ['test/**', '*.config.*'], extends: [typescript.configs.disableTypeChecked] },
  {
    files: ['lib/**'],
    plugins: { gpuscope: { rules: { layering } } },
    rules: { 'gpuscope/layering': 'error' },
  },
  {
    // The same data must give the same report, so these have no I/O and no clock.
    files: ['lib/analysis/**', 'lib/wording/**'],
    rules: {
      'no-restricted-imports': ['error', { patterns: [{ regex: '^node:(?!util$)' }] }],
      'no-restricted-globals': ['error', 'Date', 'performance', 'process'],
    },
  },
);
