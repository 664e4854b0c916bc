import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';

export interface Sample {
  name: string;
  labels: Record<string, string>;
  value: number;
}

/** Parses the text format strictly, so that a label which broke out of its quotes fails the test. */
export function parse(text: string): Sample[] {
  const lines = text.split('\n').filter((line) => line !== '' && !line.startsWith('# '));
  return lines.map((line) => {
    const match = /^(\w+)(?:\{((?:\w+="(?:[^"\\]|\\["\\n])*",?)*)\})? (\S+)$/.exec(line);
    if (!match) throw new Error(`Not a sample: ${line}`);
    const pairs = [...(match[2] ?? '').matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)];
    const labels = Object.fromEntries(pairs.map(([, name, value]) => [name, JSON.parse(`"${value}"`)]));
    return { name: match[1], labels, value: Number(match[3]) };
  });
}

export function select(samples: Sample[], name: string, labels: Record<string, string> = {}): Sample[] {
  const wanted = Object.entries(labels);
  return samples.filter(
    (each) => each.name === name && wanted.every(([key, value]) => each.labels[key] === value),
  );
}

export function valueOf(samples: Sample[], name: string, labels: Record<string, string> = {}) {
  return select(samples, name, labels)[0]?.value;
}

/** Starts a server that is ended with the test, and waits until its log says where it listens. */
export async function startServer(command: string, args: string[], env: object, address: RegExp) {
  const child = spawn(command, args, {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const closed = once(child, 'close');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await closed;
  });
  let log = '';
  const found = await new Promise<string>((resolve, reject) => {
    child.stderr.on('data', (chunk) => {
      const match = address.exec((log += chunk));
      if (match) resolve(match[1]);
    });
    closed.then(() => reject(new Error(`${command} ended: ${log}`)), reject);
  });
  return { child, closed, address: found, log };
}

export async function serve(machine: { env: object }, args: string[] = [], nodeArgs: string[] = []) {
  const command = [...nodeArgs, 'dist/cli.js', 'serve', '--port', '0', ...args];
  const server = await startServer(process.execPath, command, machine.env, /http:\/\/(\S+)\/metrics\n/);
  const get = (path: string, init?: RequestInit) => fetch(`http://${server.address}${path}`, init);
  return { ...server, get, scrape: async () => parse(await (await get('/metrics')).text()) };
}

/** In place of a monitor: gives these batches, and then stays open. */
export function sourceOf(batches: unknown[]) {
  return {
    async *batches() {
      yield* batches;
      await new Promise(() => undefined);
    },
    async *findings() {},
  };
}
