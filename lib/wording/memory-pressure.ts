import type { MemoryPressureEvidence } from '../model/memory-evidence.js';
import { formatBytes } from '../model/units.js';
import { cardList, cardName, type OpenQuestion } from './cards.js';
import { adviseHolders, type NamedHolder, nameProcess, pidNames } from './holders.js';
import { counted, sentences, type Words } from './phrasing.js';

const ENDINGS: Record<MemoryPressureEvidence['cause'], string> = {
  grew: 'it grew there step by step, so the next larger allocation may fail',
  spikes: 'it keeps spiking there, so a slightly larger input may fail',
  shared: 'several processes share it, so any of them may fail on its next allocation',
  'live-bytes': "the job's live tensors fill it, so the next larger allocation may fail",
  leak: 'a leak filled it, so the next allocation may fail',
  cache: "the rest is the allocator's cache, which it gives up before it fails",
  churn: "the rest is the allocator's cache, in blocks that do not fit its requests",
  spill:
    'it reads as fully busy while it does little, as when Windows has moved some of its memory into system memory, which is many times slower',
  pool: 'it got there at once and stayed, which looks like a pool that took the card on purpose',
  brief: 'it got there quickly and has not been seen to stay, so the job may have needed more than there is',
  unknown: 'it was so from the first reading, so it may be a pool that took the card on purpose',
};

function advise(
  { cause, othersBytes, capacityBytes }: MemoryPressureEvidence,
  holders: readonly NamedHolder[],
): string[] {
  if (cause === 'leak') return ['Fix the leak: a smaller batch only puts off the crash.'];
  if (cause === 'churn') {
    return [
      'The job is not short of memory, so leave the batch size alone. But each time that the cache is emptied, the card waits: inputs of fewer different sizes help.',
      ...adviseHolders('defragment', holders),
    ];
  }
  if (cause === 'cache') {
    return [
      'The job is not short of memory. The cache matters only if something else needs the card.',
      ...adviseHolders('limit-pool', holders),
    ];
  }
  if (cause === 'brief') {
    return ['It had little room to spare, so a slightly larger input may fail.'];
  }
  if (cause === 'pool' || cause === 'unknown') {
    return [
      'A pool leaves no room for anything else on the card, and on Windows what does not fit spills into slow system memory. A job that needs it all from its first step looks the same; a liveBytes counter tells them apart.',
      ...adviseHolders('limit-pool', holders),
    ];
  }
  if (cause === 'spill') {
    return [
      'Look at "Shared GPU memory" in Task Manager to confirm. Then use less memory, until a few hundred MiB stay free.',
      'To get an error in place of a slowdown, set "CUDA - Sysmem Fallback Policy" to "Prefer No Sysmem Fallback" in the NVIDIA Control Panel.',
      ...adviseHolders('use-less-memory', holders),
    ];
  }
  if (cause === 'shared') {
    return sentences(
      othersBytes !== null &&
        othersBytes >= capacityBytes / 10 &&
        `${formatBytes(othersBytes)} of it is not the job's: free that before shrinking the job.`,
      'Give each process a card of its own with CUDA_VISIBLE_DEVICES, or cap their pools.',
      ...adviseHolders('limit-pool', holders),
    );
  }
  return [
    'Lower the batch size or the size of the largest input; do not raise either.',
    ...adviseHolders('use-less-memory', holders),
  ];
}

function withMeasures({ cause, liveBytes, retries }: MemoryPressureEvidence, ending: string): string {
  if (liveBytes === null || (cause !== 'cache' && cause !== 'churn')) return ending;
  const emptied = retries ? `, so that it had to be emptied ${counted(retries, 'time')}` : '';
  return `at most ${formatBytes(liveBytes)} was live, and ${ending}${emptied}`;
}

interface PressureFacts {
  mayLeak: boolean;
  /** The job died of running out of memory, whatever the readings made of it. */
  ranOut: boolean;
  /** Nothing says how the job ended. */
  mayHaveFailed: boolean;
}

export function finding(
  evidence: MemoryPressureEvidence,
  device: number,
  holders: readonly (NamedHolder & { bytes: number })[],
  { mayLeak, ranOut, mayHaveFailed }: PressureFacts,
): Words {
  const { cause, peakBytes, capacityBytes, peakPercent, freeBytes } = evidence;
  const pool = holders.find(({ bytes }) => bytes > capacityBytes - bytes)?.process;
  const others = holders.flatMap(({ process }) => (process && process !== pool ? process.pid : []));
  let ending =
    cause === 'shared' && pool && others.length > 0
      ? `${nameProcess(pool)} holds most of it, which leaves ${pidNames(others)} no room`
      : withMeasures(evidence, ENDINGS[cause]);
  if (evidence.spilledBytes)
    ending = `${formatBytes(evidence.spilledBytes)} more has spilled into system memory, which is many times slower`;
  const full = `${cardName(device)} reached ${Math.round(peakPercent)}% full (${formatBytes(peakBytes)} of ${formatBytes(capacityBytes)}, ${formatBytes(freeBytes)} free)`;
  if (ranOut) {
    return {
      summary: `${full}, and the job then ran out of memory.`,
      advice: ['Follow the advice for the out-of-memory error.'],
    };
  }
  const ifFailed = sentences(
    cause === 'brief' && mayHaveFailed && 'If it failed, `gpuscope explain` reads its error.',
  );
  return {
    summary: `${full}: ${ending}.`,
    advice:
      mayLeak && (cause === 'grew' || cause === 'spikes')
        ? [
            'It was still growing, so rule out a leak first: using less memory would only put off the crash.',
            ...adviseHolders('fix-leak', holders),
          ]
        : [...advise(evidence, holders), ...ifFailed],
  };
}

export function sizeUnknown(devices: number[]): string {
  return `The size of ${cardList(devices)} is unknown, so it may have been full. Record memory.total or memory.free.`;
}

export const maySpill: OpenQuestion = (cards) =>
  `The memory of ${cards} was full under load on Windows, where what does not fit spills into slow system memory. Record utilization.memory, power.draw and power.limit, or look at "Shared GPU memory" in Task Manager.`;
