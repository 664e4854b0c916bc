import type { JobEnd } from '../model/batch.js';
import type { FindingOf } from '../model/finding.js';
import type { NotReleasedEvidence } from '../model/memory-evidence.js';
import type { Maybe } from '../model/metrics.js';
import { formatBytes, formatDuration } from '../model/units.js';
import { cardName } from './cards.js';
import { adviseHolder, nameHolder, nameProcess, type PlacedHolder } from './holders.js';
import type { Words } from './phrasing.js';
import { nameAllocator } from './sites.js';

interface IdleFacts extends Pick<FindingOf, 'severity' | 'confidence'> {
  /** For a log with no clock: for how many readings it has been idle. */
  readings: Maybe;
}

export function finding(evidence: NotReleasedEvidence, holder: PlacedHolder, facts: IdleFacts): Words {
  const held = formatBytes(evidence.heldBytes);
  const idle = `idle for ${facts.readings === null ? formatDuration(evidence.idleMs) : `${facts.readings} readings`}`;
  const { process } = holder;
  const who = nameHolder(holder);
  if (evidence.holder === 'unlisted') {
    return {
      summary: `${who} has held ${held} that no listed process accounts for, ${idle}.`,
      advice: [
        'Find the holder from the host with `fuser -v /dev/nvidia*`: it may be a worker that survived its job, or a process in another container.',
        'Managed (unified) memory is not listed either. If nothing has the device open, an administrator can reset the card.',
      ],
    };
  }
  if (evidence.holder === 'orphan' && process) {
    const isIdle = facts.severity !== 'info';
    const how = isIdle && facts.confidence === 'suspected' ? 'seems to have outlived' : 'outlived';
    return {
      summary: `${who} ${how} its parent and still holds ${held}${isIdle ? `, ${idle}` : ''}.`,
      advice: [
        `Unless ${nameProcess(process)} was meant to run on, it is a leftover: end it with \`kill ${process.pid}\`. A smaller batch will not help the next job.`,
        'Start the job in a process group of its own, and stop the whole group, so that its workers go with it.',
      ],
    };
  }
  const { liveBytes, cachedBytes } = evidence;
  const live = liveBytes === null ? '' : `, of which ${formatBytes(liveBytes)} is live,`;
  if (cachedBytes !== null && cachedBytes > Number(liveBytes)) {
    const [allocator] = process?.allocators ?? [];
    const whose = allocator === undefined ? "its allocator's" : `${nameAllocator(allocator)}'s`;
    return {
      summary: `${who} holds ${held}${live} and has been ${idle}: ${formatBytes(cachedBytes)} is ${whose} cache.`,
      advice: [
        'The job has freed that memory, but its allocator keeps it for reuse. Empty the cache when the work is done, or end the process.',
        ...adviseHolder('limit-pool', holder),
      ],
    };
  }
  return {
    summary: `${who} holds ${held}${live} and has been ${idle}.`,
    advice: [
      'That is as it should be for a server that waits for requests. If the work is done, end the process or restart its notebook kernel: only that frees its context too.',
      ...adviseHolder('release-model', holder),
    ],
  };
}

/** A process that was still on a card when the job had ended. */
export function outlivedJob(orphan: JobEnd['orphans'][number]): Words {
  const { pid, name, device, memoryBytes } = orphan;
  const held = memoryBytes === null ? 'memory' : formatBytes(memoryBytes);
  const kill = name?.toLowerCase().endsWith('.exe') ? `taskkill /PID ${pid}` : `kill ${pid}`;
  return {
    summary: `${nameProcess(orphan)} outlived the job and still holds ${held} on ${cardName(device)}.`,
    advice: [
      `If it is not meant to stay, end it with \`${kill}\`.`,
      'Have the job stop its workers and wait for them before it exits, on errors too.',
    ],
  };
}

export function unlisted(index: number, bytes: number, pidsHidden: boolean): string {
  const why = pidsHidden
    ? "Only this container's processes are listed"
    : 'It may belong to a hidden process, or be managed memory';
  return `${cardName(index)} holds ${formatBytes(bytes)} that no listed process accounts for. ${why}: list the processes from the host to see whose it is.`;
}
