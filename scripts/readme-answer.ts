// Puts a real answer into README.md: it runs a leaking job of the framework suite on real PyTorch, and a simulated card.
// Run `npm run build` first.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { toText } from '../lib/index.js';
import { installPyTorch, PYTHON } from '../test/frameworks/pytorch/install.js';
import { pytorchJobs } from '../test/frameworks/pytorch/jobs.js';
import { runJob } from '../test/frameworks/run-job.js';
import { simulateMachine } from '../test/frameworks/simulated-machine.js';

const JOB = 'pytorch/small-leak';
const ANSWER = /(?<=```text\n)[^`]*(?=```)/;

const job = pytorchJobs.find(({ name }) => name === JOB);
if (!job) throw new Error(`The suite has no job ${JOB}.`);
installPyTorch();
const machine = simulateMachine(job);
const outputFolder = mkdtempSync(join(tmpdir(), 'gpuscope-readme-'));
try {
  const root = join(import.meta.dirname, '../test/frameworks');
  const tools = { root, python: PYTHON, cli: join(import.meta.dirname, '../dist/cli.js') };
  const { report, output } = await runJob(job, machine.env, tools, { outputFolder });
  if (!report) throw new Error(`The job gave no report:\n${output}`);
  const readme = join(import.meta.dirname, '../README.md');
  // Paths are shown from the reader's folder.
  process.chdir(join(root, 'pytorch/programs'));
  const blocks = toText(report, { width: 100 }).split('\n\n');
  const answer = blocks.filter((block) => /^([A-Z]+ leak |Where the memory was)/.test(block)).join('\n\n');
  if (!answer.includes('held by')) throw new Error(`The report names no holder:\n${blocks.join('\n\n')}`);
  writeFileSync(
    readme,
    readFileSync(readme, 'utf8').replace(ANSWER, () => `${answer}\n`),
  );
} finally {
  await machine.close();
  rmSync(outputFolder, { recursive: true });
}
