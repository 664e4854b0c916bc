import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type {
  AgentStatus,
  AllocatorSites,
  AllocatorUsage,
  StepScaling,
} from '../../../lib/model/allocations.js';
import { pythonPathWithAgent } from '../../../lib/profiler/run/python-agent.js';

export const PROGRAMS = join(import.meta.dirname, 'programs');

/** A line of the protocol, as it was written. */
export interface Message {
  pid: number;
  allocator: string;
  uuid?: string;
  cudaIndex?: number;
  timeMs: number;
  agent?: Partial<AgentStatus>;
  usage?: Partial<AllocatorUsage>;
  sites?: AllocatorSites;
  scaling?: StepScaling;
}

export interface Ending {
  exitCode: number | string;
  stdout: string;
  stderr: string;
}

type Env = Record<string, string | undefined>;

export function runBare(python: string, args: string[], env: Env = {}): Promise<Ending> {
  return new Promise((resolve) => {
    execFile(python, args, { env: { ...process.env, ...env } }, (error, stdout, stderr) => {
      resolve({ exitCode: error?.code ?? error?.signal ?? 0, stdout, stderr });
    });
  });
}

/** Runs Python as `gpuscope run` would, and keeps all that its agents write. */
export async function runWithAgent(python: string, args: string[], env: Env = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'gpuscope-python-'));
  const events = join(folder, 'events');
  try {
    writeFileSync(events, '');
    const agent = { PYTHONPATH: pythonPathWithAgent(env.PYTHONPATH), GPUSCOPE_AGENT_EVENTS: events };
    const ending = await runBare(python, args, { ...env, ...agent });
    const lines = readFileSync(events, 'utf8').split('\n').filter(Boolean);
    return { ending, messages: lines.map((line) => JSON.parse(line) as Message) };
  } finally {
    rmSync(folder, { recursive: true });
  }
}
