import type { DeviceSnapshot, ProcessSample } from '../../model/device.js';
import { deviceLabel } from '../../model/mig.js';
import { printable } from '../../model/printable.js';
import { counted } from '../../wording/phrasing.js';
import { bytes, percent } from '../text/figures.js';
import type { Style } from '../text/style.js';
import { UNKNOWN } from '../text/table.js';
import { fit, truncate } from '../text/width.js';

const WIDEST_NAME = 28;
const FIGURES_WIDTH = 24;
const LEAST_WIDTH_FOR_LOAD = 50;

/** A heading and the largest processes, in at most `rows` lines. Its columns keep still as the figures change. */
export function processLines(cards: DeviceSnapshot[], { width, paint }: Style, rows: number): string[] {
  const processes = cards
    .flatMap(({ index, processes }) => (processes ?? []).map((process) => ({ ...process, index })))
    .sort((a, b) => (b.memoryBytes ?? -1) - (a.memoryBytes ?? -1));
  if (processes.length === 0) {
    const reason = cards.some((card) => card.processes) ? undefined : cards[0]?.unavailable.processes;
    const text = reason ? `Processes are unknown: ${printable(reason)}` : 'The driver lists no processes.';
    return rows < 1 ? [] : [paint.dim(truncate(text, width))];
  }
  if (rows < 2) return [];

  const withLoad = width >= LEAST_WIDTH_FOR_LOAD;
  const nameWidth = Math.min(WIDEST_NAME, width - FIGURES_WIDTH - (withLoad ? 13 : 0));
  const line = (gpu: string, pid: string, name: string, memory: string, util: string, cpu: string) =>
    `${gpu.padStart(3)} ${pid.padStart(8)}  ${fit(name, nameWidth)}${memory.padStart(10)}` +
    (withLoad ? util.padStart(6) + cpu.padStart(7) : '');
  const row = (each: ProcessSample & { index: number }) =>
    line(
      deviceLabel(each.index),
      String(each.pid),
      printable(each.name ?? UNKNOWN),
      bytes(each.memoryBytes) ?? UNKNOWN,
      percent(each.utilizationPercent) ?? UNKNOWN,
      percent(each.cpuPercent) ?? UNKNOWN,
    );
  const shown = processes.slice(0, rows - 1);
  const title =
    shown.length < processes.length
      ? `${shown.length} of ${counted(processes.length, 'process', 'processes')}`
      : 'Process';
  return [paint.dim(line('GPU', 'PID', title, 'Memory', 'Util', 'CPU')), ...shown.map(row)];
}
