import type { UnreadFormat } from './format.js';

export const UNREAD_TOOLS: UnreadFormat[] = [
  {
    kind: 'unread',
    sign: /^"?(?:os\W{1,3}cpu\W{1,3}gpu\W{1,3}ram\W{1,3}kernel|fps\W{1,3}frametime\W{1,3}cpu_load)\b/i,
    reason: 'MangoHud, which does not state its units',
  },
  {
    kind: 'unread',
    sign: /^"?00\W.{0,40}Hardware monitoring log v/i,
    reason: 'MSI Afterburner, which gpuscope does not read',
  },
  {
    kind: 'unread',
    sign: /^"?timestamp\W.{0,100}\bduration\W{1,3}emissions\W/i,
    reason: 'CodeCarbon, which writes one row for a whole run, and no samples',
  },
  {
    kind: 'unread',
    sign: /^[^=]{0,60}[\d:][^=]{0,3} =+NVSMI LOG/,
    reason: 'nvidia-smi -q, but has a time or a name before it, as its other lines may',
  },
  {
    kind: 'unread',
    // eslint-disable-next-line no-control-regex -- A screen is known by the codes that move its cursor.
    sign: /\x1b\[\?1049h|\x1b\[(?:\d*;?\d*H|2J).{0,40}Every \d|^Every \d.{0,200}\x1b\[[\d;]+[GHd]/,
    reason:
      'watch or another full-screen program, which writes only the characters that changed on the screen',
  },
];
