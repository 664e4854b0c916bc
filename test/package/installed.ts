import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { ROOT, run } from './projects.js';

export const SAMPLED = { peakBytes: 2 ** 30, hasCharts: true };
const tscOf = (name: string) => ['node', join(ROOT, 'node_modules', name, 'bin/tsc'), '--noEmit', '--strict'];
export const TSC_6 = tscOf('typescript');
export const TSC_7 = tscOf('@typescript/native');

const CORE_TYPES = `
import { analyze, GpuscopeError, open, type Monitor, type Report } from 'gpuscope';
import { simulate } from 'gpuscope/testing';
export const monitors: Promise<Monitor>[] = [open({ timeoutMs: 5 }), simulate({ cards: 2 }).open()];
export const report: Promise<Report> = analyze('gpu.csv');
export const code: string = new GpuscopeError('TIMEOUT', '').code;
// @ts-expect-error: were the types missing, this would pass
void open({ timeoutMs: 'soon' });
`;

const PEER_TYPES = `
import { createNoopMeter } from '@opentelemetry/api';
import { observeMetrics } from 'gpuscope/otel';
import { registerMetrics } from 'gpuscope/prometheus';
import { Registry } from 'prom-client';
void open().then((monitor) => {
  registerMetrics(monitor, new Registry());
  observeMetrics(monitor, createNoopMeter());
  // @ts-expect-error: a registry is no meter
  observeMetrics(monitor, new Registry());
});
`;

/** Copies in the programs of user/. */
export function addUserPrograms(project: string): void {
  cpSync(join(ROOT, 'test/package/user'), project, { recursive: true });
}

/** Compiles the source as an ES module and as CommonJS, with gpuscope's own declarations checked too. */
function typeCheck(tsc: string[], project: string, source: string): string {
  for (const file of ['user.mts', 'user.cts']) writeFileSync(join(project, file), source);
  const flags = ['--module', 'node16', '--lib', 'es2022', '--skipDefaultLibCheck', '--types', 'node'];
  return run(project, [...tsc, ...flags, 'user.mts', 'user.cts']).stdout;
}

/** What must hold in a project that has gpuscope, however it got there. The last test adds the peers. */
export function itWorksIn(project: () => string, tsc: string[]): void {
  const node = (...args: string[]) => run(project(), ['node', ...args]);
  const add = (...names: (keyof typeof manifest.devDependencies)[]) => {
    const specs = names.map((name) => `${name}@${manifest.devDependencies[name]}`);
    run(project(), ['npm', 'install', '--prefer-offline', '--no-audit', '--ignore-scripts', ...specs]);
  };

  it('samples, records and makes a page, with nothing on standard error', () => {
    const { stdout, stderr } = node('sample.js');
    expect(JSON.parse(stdout)).toEqual(SAMPLED);
    expect(stderr).toBe('');
  });

  it('has a command line', () => {
    expect(node('command-line.js', '--version').stdout).toBe(`${manifest.version}\n`);
    const snapshot = JSON.parse(node('command-line.js', 'snapshot', '--json').stdout);
    expect(snapshot).toMatchObject({ simulated: true, devices: [{ memoryUsedBytes: 2 ** 30 }] });
  });

  it('runs a job under its supervisor', () => {
    const job = ['sh', '-c', 'cat /proc/$PPID/comm'];
    expect(node('command-line.js', 'run', '--', ...job).stdout).toBe('job-supervisor\n');
  });

  it('gives import and require the same exports, with no peer installed', () => {
    const { stdout, stderr } = node('entry-points.js', 'gpuscope', 'gpuscope/testing', 'gpuscope/otel');
    expect(JSON.parse(stdout)).toEqual(expect.arrayContaining(['open', 'simulate', 'observeMetrics']));
    expect(stderr).toBe('');
  });

  it('names prom-client when that is needed and missing', () => {
    const { stderr } = run(project(), ['node', 'entry-points.js', 'gpuscope/prometheus'], { exitCode: 1 });
    expect(stderr).toContain("'prom-client'");
  });

  it('has types that need no peer', () => {
    add('@types/node');
    expect(typeCheck(tsc, project(), CORE_TYPES)).toBe('');
  });

  it('serves metrics, with types, once the peers are there', () => {
    add('prom-client', '@opentelemetry/api');
    expect(JSON.parse(node('entry-points.js', 'gpuscope/prometheus').stdout)).toContain('registerMetrics');
    expect(node('metrics.js').stdout).toContain(` ${2 ** 30}\n`);
    expect(typeCheck(tsc, project(), CORE_TYPES + PEER_TYPES)).toBe('');
  });
}
