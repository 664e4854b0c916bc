import type { JobEnd } from '../../../model/batch.js';
import type { NotReleasedEvidence } from '../../../model/memory-evidence.js';
import { note, type Note } from '../../../model/note.js';
import { formatBytes } from '../../../model/units.js';
import { nameProcess } from '../../../wording/holders.js';
import type { FindingDraft } from '../detector.js';

export type Orphan = JobEnd['orphans'][number];

function words(orphan: Orphan, held: string): { summary: string; advice: string[] } {
  const { pid, name, device } = orphan;
  const kill = name?.toLowerCase().endsWith('.exe') ? `taskkill /PID ${pid}` : `kill ${pid}`;
  return {
    summary: `${nameProcess(orphan)} outlived the job and still holds ${held} on GPU ${device}.`,
    advice: [
      `If it is not meant to stay, end it with \`${kill}\`.`,
      'Have the job stop its workers and wait for them before it exits, on errors too.',
    ],
  };
}

export function describeOrphan(orphan: Orphan, heldBytes: number): FindingDraft<NotReleasedEvidence> {
  return {
    severity: 'warning',
    devices: [orphan.device],
    pids: [orphan.pid],
    evidence: { holder: 'orphan', heldBytes, idleMs: 0, worked: (orphan.utilizationPercent ?? 0) > 0 },
    ...words(orphan, formatBytes(heldBytes)),
  };
}

/** For an orphan whose memory the driver hides. */
export function orphanNote(orphan: Orphan): Note {
  const { summary, advice } = words(orphan, 'memory');
  return note('not-released', [summary, ...advice].join(' '), [orphan.device], [orphan.pid]);
}
