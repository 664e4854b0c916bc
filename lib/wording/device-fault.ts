import type { DeviceFaultEvidence } from '../model/compute-evidence.js';
import type { RecoveryAction } from '../model/device.js';
import type { Maybe } from '../model/metrics.js';
import { isInstance } from '../model/mig.js';
import { cardName } from './cards.js';
import { counted, type Words } from './phrasing.js';

const READ_LOG = "Read the kernel's log (dmesg | grep -i xid), and keep the output of nvidia-bug-report.sh.";
const HOW_TO_RESET =
  'Stop the jobs on the card, and every monitor of it, gpuscope included: an open handle blocks a reset. Then reset it (nvidia-smi --gpu-reset, as root) or reboot.';
const PROGRAM = [
  'This is usually a fault in the program, such as an index out of range. Run it with CUDA_LAUNCH_BLOCKING=1, or under compute-sanitizer.',
  'If other programs fail on the same card, suspect the card.',
];
const MEMORY = [
  `Distrust results since the last checkpoint. ${HOW_TO_RESET}`,
  'See nvidia-smi -q -d ECC,ROW_REMAPPER; a card that keeps doing this needs replacing.',
];
const RESET = [HOW_TO_RESET, READ_LOG];
const BUS = ["Reboot, then check the card's power cables, its seating or riser, and its cooling.", READ_LOG];

const INSTANCE_GONE = [
  'was lost: this MIG instance was destroyed, or its card failed',
  'See nvidia-smi -L. Instances that were made since need a new monitor.',
  READ_LOG,
];

export const NEEDED = 'errors and the link width';

// The meanings are those of NVIDIA's Xid catalogue.
const XIDS: Record<number, [meaning: string, ...advice: string[]]> = {
  13: ['a graphics engine exception', ...PROGRAM],
  31: ['a memory page fault', ...PROGRAM],
  43: ["a program's work was stopped after a fault", ...PROGRAM],
  45: ["a program's work was cleaned up early", 'This follows a killed program, or another Xid.', READ_LOG],
  48: ['a double-bit ECC error', ...MEMORY],
  62: ['an internal microcontroller halted', ...RESET],
  63: [
    'faulty memory was marked for retirement',
    'Reset the card when it is next free, to finish the repair. Stop its monitors first, gpuscope included.',
  ],
  64: ['faulty memory could not be retired', ...MEMORY],
  74: ['an NVLink error', ...RESET],
  79: ['the card fell off the bus', ...BUS],
  92: ['a high rate of single-bit ECC errors', 'Watch nvidia-smi -q -d ECC: the memory may be wearing out.'],
  94: [
    'an ECC error contained to one program',
    'Restart that program, and reset the card when it is next free. Stop its monitors first, gpuscope included.',
  ],
  95: ['an uncontained ECC error', ...MEMORY],
  119: ["the card's system processor timed out", ...RESET],
  120: ["an error in the card's system processor", ...RESET],
};

const RECOVERIES: Record<RecoveryAction, [needed: string, ...advice: string[]]> = {
  reset: ['needs a reset', ...RESET],
  'drain-and-reset': [
    'needs a reset once its running jobs have ended',
    `Start no new job on it. ${HOW_TO_RESET}`,
    READ_LOG,
  ],
  reboot: ['needs more than a reset: the machine must be rebooted', 'Stop the jobs, and reboot.', READ_LOG],
  'drain-p2p': [
    'needs its traffic with other cards stopped, and may then need a reset',
    'Stop the jobs that use it together with other cards, and run gpuscope doctor again.',
    READ_LOG,
  ],
};

/** What happened, to follow the card's name, and the advice. */
function describe(evidence: DeviceFaultEvidence): [happened: string, ...advice: string[]] {
  if (evidence.fault === 'link') {
    return [
      `runs its PCIe link at x${evidence.linkWidth} under load, of a possible x${evidence.maxLinkWidth}, which slows copies to and from it`,
      "Check the board's manual: slots often share lanes with each other or with an M.2 drive.",
      'If the slot should be wider, reseat the card and any riser. A job that copies little loses little.',
    ];
  }
  if (evidence.fault === 'reset-required') {
    const [needed, ...advice] = RECOVERIES[evidence.action];
    return [`${needed}, says the driver`, ...advice];
  }
  const times = evidence.count > 1 ? ` ${evidence.count} times` : '';
  switch (evidence.fault) {
    case 'lost':
      return [`was lost${times}: the driver could no longer reach it`, ...BUS];
    case 'stalled':
      return [
        `stopped answering${times}: a call to the driver did not return`,
        'If it recovers, look for a process that was pinning or freeing much memory, which holds the driver up. If not, reboot.',
        READ_LOG,
      ];
    case 'error':
      return [
        `could not be read${times}: the driver kept returning errors`,
        'Run gpuscope doctor. In a container, access to the card may have been revoked: start a new one.',
        READ_LOG,
      ];
    case 'ecc':
      return [
        `had ${counted(evidence.count, 'uncorrected ECC error')}, so data in its memory was corrupted`,
        ...MEMORY,
      ];
    case 'xid': {
      const [meaning, ...advice] = XIDS[evidence.xid] ?? [
        'an error from the driver',
        "Look the number up in NVIDIA's Xid catalogue.",
        READ_LOG,
      ];
      return [`reported Xid ${evidence.xid}${times}: ${meaning}`, ...advice];
    }
  }
}

export function finding(evidence: DeviceFaultEvidence, device: Maybe): Words {
  const isGone = evidence.fault === 'lost' && isInstance(device ?? 0);
  const [happened, ...advice] = isGone ? INSTANCE_GONE : describe(evidence);
  return { summary: `${device === null ? 'A card' : cardName(device)} ${happened}.`, advice };
}
