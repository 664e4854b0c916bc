import { isDesktop } from '../model/desktop.js';
import type { OtherProcessEvidence } from '../model/memory-evidence.js';
import { formatBytes } from '../model/units.js';
import { cardList, cardName } from './cards.js';
import { DESKTOP_ADVICE, MOST_NAMED, nameProcess } from './holders.js';
import { joinList, type Words } from './phrasing.js';

export const NO_JOB_NAMED = 'a job to tell others from';
export const HOST_PIDS =
  "The driver lists the host's PIDs, so the job cannot be told from strangers. Run the container with --pid=host.";

function summarise(
  device: number,
  { basis, heldBytes, capacityBytes, processes }: OtherProcessEvidence,
): string {
  const share = capacityBytes ? ` (${Math.round((100 * heldBytes) / capacityBytes)}% of the card)` : '';
  const held = `${formatBytes(heldBytes)}${share}`;
  const names = joinList(
    processes.map((process) => nameProcess(process)),
    MOST_NAMED,
  );
  if (basis === 'before-job') {
    return `${cardName(device)} already held ${held} before the job started${names ? `; also on it: ${names}` : ''}.`;
  }
  const busyPercent = Math.min(
    100,
    processes.reduce((sum, { utilizationPercent }) => sum + (utilizationPercent ?? 0), 0),
  );
  const time = busyPercent >= 5 ? ` and ${Math.round(busyPercent)}% of its time` : '';
  return `${names}, not part of the job, ${processes.length === 1 ? 'takes' : 'take'} ${held} on ${cardName(device)}${time}.`;
}

function firstStep({ basis, processes }: OtherProcessEvidence): string {
  if (basis === 'before-job') {
    return "The driver does not say who holds it. On Windows, Task Manager's Details tab has a Dedicated GPU memory column; close browsers, games and old Python sessions first. In a container, run `gpuscope snapshot` on the host.";
  }
  return processes.every(({ name }) => isDesktop(name))
    ? DESKTOP_ADVICE
    : 'Stop what is yours and no longer needed, or ask its owner. A smaller batch treats only the symptom.';
}

export function finding(evidence: OtherProcessEvidence, device: number): Words {
  return {
    summary: summarise(device, evidence),
    advice: [
      firstStep(evidence),
      'Or run on another card: set CUDA_VISIBLE_DEVICES, or wait for room with monitor.waitForMemory().',
    ],
  };
}

export function othersUnknown(devices: number[]): string {
  return `The driver does not say what others hold on ${cardList(devices)}, and the job was there from the first reading. Start measuring before the job, as \`gpuscope run\` does.`;
}
