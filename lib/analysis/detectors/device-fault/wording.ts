import type { DeviceFaultEvidence } from '../../../model/compute-evidence.js';
import type { Severity } from '../../../model/finding.js';

interface Wording {
  severity: Severity;
  /** Follows the card's name. */
  happened: string;
  advice: string[];
}

const READ_LOG = "Read the kernel's log (dmesg | grep -i xid), and keep the output of nvidia-bug-report.sh.";
const PROGRAM = [
  'This is usually a fault in the program, such as an index out of range. Run it with CUDA_LAUNCH_BLOCKING=1, or under compute-sanitizer.',
  'If other programs fail on the same card, suspect the card.',
];
const MEMORY = [
  'Distrust results since the last checkpoint. Stop the jobs on the card, and reset it or reboot.',
  'See nvidia-smi -q -d ECC,ROW_REMAPPER; a card that keeps doing this needs replacing.',
];
const RESET = ['Stop the jobs on the card, and reset it or reboot.', READ_LOG];
const BUS = ["Reboot, then check the card's power cables, its seating or riser, and its cooling.", READ_LOG];

// The meanings are those of NVIDIA's Xid catalogue.
const XIDS = new Map<number, [meaning: string, severity: Severity, advice: string[]]>([
  [13, ['a graphics engine exception', 'warning', PROGRAM]],
  [31, ['a memory page fault', 'warning', PROGRAM]],
  [43, ["a program's work was stopped after a fault", 'warning', PROGRAM]],
  [
    45,
    [
      "a program's work was cleaned up early",
      'warning',
      ['This follows a killed program, or another Xid.', READ_LOG],
    ],
  ],
  [48, ['a double-bit ECC error', 'critical', MEMORY]],
  [62, ['an internal microcontroller halted', 'critical', RESET]],
  [
    63,
    [
      'faulty memory was marked for retirement',
      'warning',
      ['Reset the card when it is next free, to finish the repair.'],
    ],
  ],
  [64, ['faulty memory could not be retired', 'critical', MEMORY]],
  [74, ['an NVLink error', 'critical', RESET]],
  [79, ['the card fell off the bus', 'critical', BUS]],
  [
    92,
    [
      'a high rate of single-bit ECC errors',
      'warning',
      ['Watch nvidia-smi -q -d ECC: the memory may be wearing out.'],
    ],
  ],
  [
    94,
    [
      'an ECC error contained to one program',
      'warning',
      ['Restart that program, and reset the card when it is next free.'],
    ],
  ],
  [95, ['an uncontained ECC error', 'critical', MEMORY]],
  [119, ["the card's system processor timed out", 'critical', RESET]],
  [120, ["an error in the card's system processor", 'critical', RESET]],
]);

export function faultWording(evidence: DeviceFaultEvidence): Wording {
  if (evidence.fault === 'link') {
    return {
      severity: 'warning',
      happened: `runs its PCIe link at x${evidence.linkWidth} under load, of a possible x${evidence.maxLinkWidth}, which slows copies to and from it`,
      advice: [
        "Check the board's manual: slots often share lanes with each other or with an M.2 drive.",
        'If the slot should be wider, reseat the card and any riser. A job that copies little loses little.',
      ],
    };
  }
  const times = evidence.count > 1 ? ` ${evidence.count} times` : '';
  switch (evidence.fault) {
    case 'lost':
      return {
        severity: 'critical',
        happened: `was lost${times}: the driver could no longer reach it`,
        advice: BUS,
      };
    case 'stalled':
      return {
        severity: 'warning',
        happened: `stopped answering${times}: a call to the driver did not return`,
        advice: [
          'If it recovers, look for a process that was pinning or freeing much memory, which holds the driver up. If not, reboot.',
          READ_LOG,
        ],
      };
    case 'error':
      return {
        severity: 'warning',
        happened: `could not be read${times}: the driver kept returning errors`,
        advice: [
          'Run gpuscope doctor. In a container, access to the card may have been revoked: start a new one.',
          READ_LOG,
        ],
      };
    case 'ecc':
      return {
        severity: 'critical',
        happened: `had ${evidence.count} uncorrected ECC ${evidence.count === 1 ? 'error' : 'errors'}, so data in its memory was corrupted`,
        advice: MEMORY,
      };
    case 'xid': {
      const [meaning, severity, advice] = XIDS.get(evidence.xid) ?? [
        'an error from the driver',
        'warning',
        ["Look the number up in NVIDIA's Xid catalogue.", READ_LOG],
      ];
      return { severity, happened: `reported Xid ${evidence.xid}${times}: ${meaning}`, advice };
    }
  }
}
