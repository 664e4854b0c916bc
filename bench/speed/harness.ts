import { execFile } from 'node:child_process';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { type CardScenario, type Machine, type Scenario, simulate } from 'gpuscope/testing';
import { GIB, MIB } from '../../lib/model/units.js';

/** One line of the results. `met` is left out where there is no target. */
export interface Row {
  work: string;
  result: string;
  target?: string;
  met?: boolean;
}

export type Section = (scratchFolder: string) => AsyncGenerator<Row>;

// Either can multiply Node's start-up time, which would flatter whatever is measured against it.
delete process.env.NODE_EXTRA_CA_CERTS;
delete process.env.NODE_OPTIONS;

export function clientPath(name: string): string {
  return fileURLToPath(new URL(`clients/${name}`, import.meta.url));
}

/** Runs a program that prints one JSON object, and gives a way to read its numbers. */
export async function measure(program: string, args: (string | number)[], machine?: Machine) {
  // Peers know nothing of GPUSCOPE_NVML, and find the simulator by the driver's own file name.
  const env = machine
    ? { ...process.env, ...machine.env, LD_LIBRARY_PATH: dirname(machine.library) }
    : process.env;
  const { stdout } = await promisify(execFile)(program, args.map(String), { env });
  const figures = JSON.parse(stdout) as Record<string, number | undefined>;
  return (name: string): number => {
    const figure = figures[name];
    if (typeof figure !== 'number') throw new Error(`${program} ${args.join(' ')} gave no ${name}.`);
    return figure;
  };
}

export type Figures = Awaited<ReturnType<typeof measure>>;

export function measureNode(client: string, args: (string | number)[], machine?: Machine): Promise<Figures> {
  return measure(process.execPath, [clientPath(client), ...args], machine);
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;
}

/** Runs the contenders in turn, several times over, so that drift hits them alike; then gives medians. */
export async function interleave<Name extends string>(
  rounds: number,
  contenders: Record<Name, () => Promise<Figures>>,
): Promise<Record<Name, Figures>> {
  const runs = Object.entries<() => Promise<Figures>>(contenders).map(([name, run]) => ({
    name,
    run,
    results: [] as Figures[],
  }));
  for (let round = 0; round < rounds; round++) for (const { run, results } of runs) results.push(await run());
  const medians = runs.map(({ name, results }) => [
    name,
    (figure: string) => median(results.map((read) => read(figure))),
  ]);
  return Object.fromEntries(medians) as Record<Name, Figures>;
}

export async function onMachine<Result>(
  scenario: Scenario,
  work: (machine: Machine) => Promise<Result>,
): Promise<Result> {
  const machine = simulate(scenario);
  try {
    return await work(machine);
  } finally {
    await machine.close();
  }
}

/** Working cards, on each of which the first process changes size every 50 ms, by up to `swingBytes`. */
export function busyCards(cards: number, processesPerCard: number, swingBytes = 256 * MIB): CardScenario[] {
  return Array.from({ length: cards }, (_, card) => ({
    powerWatts: { shape: 'noise', from: 250, amplitude: 20, seed: card + 1 },
    processes: Array.from({ length: processesPerCard }, (_, place) => ({
      memoryBytes:
        place === 0 ? { shape: 'noise', from: 8 * GIB, amplitude: swingBytes, everyMs: 50 } : 300 * MIB,
      utilizationPercent: place === 0 ? 90 : 0,
    })),
  }));
}

export const digits = (value: number): string => String(Number(value.toPrecision(3)));
export const percent = (share: number): string => `${digits(100 * share)}%`;
export const times = (ratio: number): string => `${digits(ratio)}×`;
export const micros = (us: number): string => `${digits(us)} µs`;

/** Each sampling row is measured with both. */
export const COSTS = [
  { label: '', callCostsUs: undefined },
  { label: ', published call costs', callCostsUs: 'published' },
] as const;

/** For a target that is set only for calls that answer at once. */
export function targetFor(
  costs: (typeof COSTS)[number],
  target: string,
  met: boolean,
): Pick<Row, 'target' | 'met'> {
  return costs.callCostsUs ? {} : { target, met };
}
