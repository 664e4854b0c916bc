import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { open } from 'gpuscope';
import { PythonServer, runProgram } from './programs.js';
import { openPynvml, openSmi } from './references.js';

/**
 * @import { DeviceSnapshot, Monitor, OpenOptions, RecordOptions } from 'gpuscope'
 * @import { Judge } from './judge.js'
 *
 * @typedef {object} Machine what the first step learns for the others
 * @property {DeviceSnapshot} card as it was before any workload
 * @property {boolean} listsOurPids whether the references list a workload under its own PID, with its memory
 * @property {boolean} exclusive whether the card takes only one process at a time
 *
 * @typedef {object} Order what a step's process is told
 * @property {string} step
 * @property {string} python
 * @property {string[]} smi
 * @property {boolean} simulated
 * @property {boolean} quick
 * @property {string | undefined} device
 * @property {string[] | undefined} jobs
 * @property {Machine | undefined} machine
 * @property {string} recording where to record
 * @property {string} folder where to record instead, for a step with many recordings
 * @property {number} deadlineMs when the step will be killed, in Unix time
 *
 * @typedef {object} Step
 * @property {string} name
 * @property {number} limitSeconds
 * @property {(rig: Rig, judge: Judge) => Promise<void>} run
 */

export const CLI = join(
  dirname(createRequire(import.meta.url).resolve('gpuscope/package.json')),
  'dist/cli.js',
);

/** What a step works with. Whatever it hands out is closed when the step ends. */
export class Rig {
  /** @type {{ close: () => Promise<void> }[]} */
  #opened = [];

  /** @param {Order} order */
  constructor(order) {
    this.order = order;
  }

  get machine() {
    if (!this.order.machine) throw new Error('No card has been chosen.');
    return this.order.machine;
  }

  /** @param {OpenOptions} [options] */
  async monitor(options = {}) {
    const monitor = await open({ ...options, devices: options.devices ?? [this.machine.card.index] });
    this.#opened.push(monitor);
    return monitor;
  }

  /**
   * Starts the step's recording, whose job is whatever the step starts. The function that comes back ends it.
   * @param {Monitor} monitor
   * @param {RecordOptions} [options]
   */
  async record(monitor, options = {}) {
    const recorder = await monitor.record(this.order.recording, {
      pids: [process.pid],
      overwrite: true,
      ...options,
    });
    return () => recorder.stop();
  }

  /**
   * Starts a PyTorch process, with a context on the card.
   * @param {string[]} [runFlags] has `gpuscope run` wrap it
   */
  async workload(runFlags) {
    const wrapper = runFlags && this.#commandLine('run', [...runFlags, '--']);
    const server = new PythonServer(this.order.python, 'workloads.py', undefined, wrapper);
    this.#opened.push(server);
    const started = /** @type {{ pid: number, torch: string, python: string }} */ (
      await server.call('start')
    );
    return Object.assign(server, started);
  }

  async pynvml() {
    const reader = await openPynvml(this.order.python, this.machine.card, this.order.simulated);
    if ('server' in reader) this.#opened.push(reader.server);
    return reader;
  }

  /** pynvml, then nvidia-smi: those that work, and why the others do not. */
  async references() {
    const both = await Promise.all([this.pynvml(), openSmi(this.order.smi, this.machine.card)]);
    return {
      readers: both.filter((reference) => 'read' in reference),
      missing: both.filter((reference) => 'problem' in reference),
    };
  }

  /**
   * Runs gpuscope's command line on the chosen card.
   * @param {string} command
   * @param {string[]} args
   */
  gpuscope(command, ...args) {
    return runProgram(this.#commandLine(command, args));
  }

  /**
   * @param {string} command
   * @param {string[]} args
   */
  #commandLine(command, args) {
    return [process.execPath, CLI, command, '--devices', String(this.machine.card.index), ...args];
  }

  async close() {
    await Promise.all(this.#opened.map((opened) => opened.close()));
  }
}

/** @param {Monitor} monitor one that samples a single card */
export async function readCard(monitor) {
  const [card] = (await monitor.snapshot()).devices;
  if (!card) throw new Error('The snapshot has no card.');
  return card;
}

export const PIDS_HIDDEN =
  'neither pynvml nor nvidia-smi lists our processes with their memory; in a container, try --pid=host';
