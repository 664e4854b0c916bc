// The two readers that gpuscope is compared with.
import { dirname } from 'node:path';
import { messageOf, PythonServer, runProgram } from './programs.js';
import { findPynvml } from './pynvml-file.js';
import { MIB } from './units.js';

/**
 * @import { DeviceInfo } from 'gpuscope'
 *
 * @typedef {object} Reading
 * @property {number | null} memoryTotalBytes
 * @property {number | null} memoryUsedBytes
 * @property {number | null} utilizationPercent
 * @property {number | null} powerWatts
 * @property {number | null} [energyJoules]
 * @property {{ pid: number, memoryBytes: number | null }[] | null} processes
 *
 * @typedef {{ name: string, read: () => Promise<Reading> }} Reader
 * @typedef {{ name: string, problem: string }} Missing
 */

const SMI_TIMEOUT_MS = 15_000;

/**
 * @param {string | undefined} cell such as `1024` or `[N/A]`
 * @param {number} [scale]
 */
function numberIn(cell, scale = 1) {
  const value = Number.parseFloat(cell ?? '');
  return Number.isNaN(value) ? null : value * scale;
}

/**
 * @param {string[]} command
 * @param {DeviceInfo} card
 * @returns {Promise<Reader | Missing>}
 */
export async function openSmi(command, card) {
  const name = 'nvidia-smi';
  /** @param {string} query */
  const ask = async (query) => {
    const args = [`--id=${card.uuid ?? card.index}`, query, '--format=csv,noheader,nounits'];
    const { exitCode, stdout, stderr } = await runProgram([...command, ...args], SMI_TIMEOUT_MS);
    if (exitCode !== 0) throw new Error(`${name} ${query} failed: ${(stdout + stderr).trim()}`);
    return stdout.split('\n').flatMap((line) => (line.includes(',') ? [line.split(',')] : []));
  };
  const fields = '--query-gpu=memory.total,memory.used,utilization.gpu,';
  let problem = '';
  // Older versions refuse the instant field.
  for (const power of [...(card.powerSource === 'instant' ? ['power.draw.instant'] : []), 'power.draw']) {
    const read = async () => {
      const [[[total, used, utilization, watts] = []], apps] = await Promise.all([
        ask(fields + power),
        ask('--query-compute-apps=pid,used_memory').catch(() => null),
      ]);
      return {
        memoryTotalBytes: numberIn(total, MIB),
        memoryUsedBytes: numberIn(used, MIB),
        utilizationPercent: numberIn(utilization),
        powerWatts: numberIn(watts),
        processes: apps?.map(([pid, mib]) => ({ pid: Number(pid), memoryBytes: numberIn(mib, MIB) })) ?? null,
      };
    };
    try {
      await ask(fields + power);
      return { name, read };
    } catch (error) {
      problem = messageOf(error);
    }
  }
  return { name, problem };
}

/**
 * @param {string} python
 * @param {DeviceInfo} card
 * @param {boolean} simulated
 * @returns {Promise<(Reader & { server: PythonServer, exclusive: boolean }) | Missing>}
 */
export async function openPynvml(python, card, simulated) {
  const name = 'pynvml';
  // It would otherwise find the little of NVML that the CUDA stand-in has for PyTorch.
  const env = simulated ? { LD_LIBRARY_PATH: dirname(process.env.GPUSCOPE_NVML ?? '') } : {};
  const server = new PythonServer(python, 'witness.py', env);
  const read = async () =>
    /** @type {Reading} */ (await server.call('read', { instant_power: card.powerSource === 'instant' }));
  try {
    const started = await server.call('start', { uuid: card.uuid, module_path: findPynvml() });
    return { name, read, server, .../** @type {{ exclusive: boolean }} */ (started) };
  } catch (error) {
    await server.close();
    const reason = messageOf(error).trim().split('\n').at(-1) ?? '';
    return { name, problem: `pynvml did not start (${reason}). It comes with \`pip install nvidia-ml-py\`.` };
  }
}

/**
 * What a reading lists for a process; null where the driver hides it or its memory.
 * @param {Pick<Reading, 'processes'>} reading
 * @param {number | undefined} pid
 */
export function memoryOf({ processes }, pid) {
  const bytes = processes?.find((listed) => listed.pid === pid)?.memoryBytes ?? null;
  return bytes === 0 ? null : bytes;
}

/**
 * The PID under which a process that started between two readings is listed: in a container, perhaps the host's.
 * @param {number} pid
 * @param {Reading} before
 * @param {Reading} after
 */
export function listedPid(pid, before, after) {
  const known = new Set(before.processes?.map((listed) => listed.pid));
  const newcomers = (after.processes ?? []).map((listed) => listed.pid).filter((other) => !known.has(other));
  if (newcomers.includes(pid)) return pid;
  return newcomers.length === 1 ? newcomers[0] : undefined;
}
