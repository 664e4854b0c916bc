import type { Sign } from './format.js';

/** Their files look like a log that we read, and are not. A sign fits one of the first lines, with its terminal codes. */
export const UNREAD_TOOLS: Sign[] = [
  {
    sign: /^"?(?:os\W{1,3}cpu\W{1,3}gpu\W{1,3}ram\W{1,3}kernel|fps\W{1,3}frametime\W{1,3}cpu_load)\b/i,
    explanation: 'from MangoHud, which does not state its units',
  },
  {
    sign: /^"?00\W.{0,40}Hardware monitoring log v/i,
    explanation: 'from MSI Afterburner, which gpuscope does not read',
  },
  {
    sign: /^"?timestamp\W.{0,100}\bduration\W{1,3}emissions\W/i,
    explanation: 'from CodeCarbon, which writes one row for a whole run, and no samples',
  },
  {
    sign: /^[^=]{0,60}[\d:][^=]{0,3} =+NVSMI LOG/,
    explanation: 'from nvidia-smi -q, but has a time or a name before it, as its other lines may',
  },
  {
    // eslint-disable-next-line no-control-regex -- A screen is known by the codes that move its cursor.
    sign: /\x1b\[\?1049h|\x1b\[(?:\d*;?\d*H|2J).{0,40}Every \d|^Every \d.{0,200}\x1b\[[\d;]+[GHd]/,
    explanation:
      'from watch or another full-screen program, which writes only the characters that changed on the screen',
  },
];
