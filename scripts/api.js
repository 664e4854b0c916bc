// Writes the reports of the public types and of the command line (api/) from a built dist/.
// With --check it changes nothing, and fails when what is committed is out of date.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Extractor, ExtractorConfig, ExtractorLogLevel } from '@microsoft/api-extractor';
import { ENTRY_POINTS } from './entry-points.js';

const WORK = '.cache/api';
const DRAFT = join(WORK, 'api');

/** One report, in which each entry point is a namespace, so that a type which they share stands once. */
function writeTypeReport() {
  const entry = resolve(WORK, 'entry-points.d.ts');
  const namespaces = Object.entries(ENTRY_POINTS).map(([name, source]) => {
    const module = `../../dist/types/${source.replace(/\.ts$/, '.js')}`;
    return `import * as ${name} from '${module}';\nexport { ${name} };\n`;
  });
  writeFileSync(entry, namespaces.join(''));
  const silent = { default: { logLevel: ExtractorLogLevel.None, addToApiReportFile: false } };
  const config = ExtractorConfig.prepare({
    configObjectFullPath: undefined,
    packageJsonFullPath: resolve('package.json'),
    configObject: {
      projectFolder: resolve(),
      mainEntryPointFilePath: entry,
      newlineKind: 'lf',
      compiler: {
        overrideTsconfig: {
          compilerOptions: { module: 'NodeNext', target: 'ESNext', types: ['node'], skipLibCheck: true },
          files: [entry],
        },
      },
      apiReport: {
        enabled: true,
        reportFileName: 'gpuscope',
        reportFolder: resolve(DRAFT),
        reportTempFolder: resolve(WORK, 'temporary'),
        includeForgottenExports: true,
      },
      messages: { extractorMessageReporting: silent, tsdocMessageReporting: silent },
    },
  });
  Extractor.invoke(config, { localBuild: true, messageCallback: (message) => void (message.handled = true) });
}

/** @param {string} path */
function writeCommandReport(path) {
  /** @param {string[]} words */
  const help = (...words) =>
    execFileSync(process.execPath, ['dist/cli.js', ...words, '--help'], { encoding: 'utf8' });
  const overview = help();
  const commands = [...overview.slice(overview.indexOf('Commands:')).matchAll(/^ {2}(?!help)([a-z]+)/gm)].map(
    ([, name = '']) => name,
  );
  const sections = commands.map((name) => `## ${name}\n\n\`\`\`text\n${help(name)}\`\`\`\n`);
  writeFileSync(path, [`# Command line\n\n\`\`\`text\n${overview}\`\`\`\n`, ...sections].join('\n'));
}

/** @param {string} folder */
function contentsOf(folder) {
  return JSON.stringify(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')]));
}

rmSync(WORK, { recursive: true, force: true });
mkdirSync(DRAFT, { recursive: true });
writeTypeReport();
writeCommandReport(join(DRAFT, 'command-line.md'));

if (!process.argv.includes('--check')) {
  rmSync('api', { recursive: true, force: true });
  cpSync(DRAFT, 'api', { recursive: true });
} else if (contentsOf('api') !== contentsOf(DRAFT)) {
  console.error('api/ is out of date. Run `npm run api`, and read the diff for anything that breaks a user.');
  process.exitCode = 1;
}
