import type { DeviceSnapshot } from '../../model/device.js';
import { printable } from '../../model/printable.js';
import { deviceCount } from '../../wording/cards.js';
import { counted } from '../../wording/phrasing.js';
import { palette, type Style } from '../text/style.js';
import { displayWidth, truncate } from '../text/width.js';
import { wrap } from '../text/wrap.js';
import { cardLines, cardName } from './cards.js';
import { openFindingLines } from './findings.js';
import { processLines } from './processes.js';
import type { WatchState } from './state.js';

export interface FrameOptions {
  columns: number;
  rows: number;
  color: boolean;
  /** A sentence under the top line. */
  caption?: string;
}

const LEAST_COLUMNS = 32;
const WIDEST_PROSE = 110;
const QUIT_HINT = 'q quits';
/** A heading and the three largest. */
const ROWS_KEPT_FOR_PROCESSES = 4;

function topLine(
  cards: DeviceSnapshot[],
  simulated: boolean,
  name: string | null,
  { width, paint }: Style,
): string {
  const [first] = cards;
  const label = simulated ? 'SIMULATED  ' : '';
  const what = name === null ? deviceCount(cards) : `${cards.length} × ${name}`;
  const driver = first?.driverVersion ? `, driver ${printable(first.driverVersion)}` : '';
  const room = width - 'gpuscope  '.length - label.length - QUIT_HINT.length;
  const about = truncate(what + driver, room - 2);
  const padding = ' '.repeat(room - displayWidth(about));
  return `${paint.bold('gpuscope')}  ${paint.warning(label)}${about}${padding}${paint.dim(QUIT_HINT)}`;
}

/** One screenful, within `columns` by `rows`. Cards come first, then findings, then processes. */
export function frameLines(state: WatchState, { columns, rows, color, caption }: FrameOptions): string[] {
  const { snapshot, findings } = state;
  if (columns < LEAST_COLUMNS) return [truncate('Too narrow. q quits.', columns)];
  if (!snapshot) return ['Waiting for the first reading.'];
  const style = { width: columns, paint: palette(color) };
  const prose = { ...style, width: Math.min(columns, WIDEST_PROSE) };
  const { devices, simulated } = snapshot;
  // A failed card may have no name, and its line shows none.
  const names = new Set(devices.filter(({ name }) => name !== null).map(cardName));
  const sharedName = names.size === 1 ? [...names].join() : null;

  const lines = [
    topLine(devices, simulated, sharedName, style),
    ...(caption ? wrap(caption, prose.width) : []),
  ];
  const table = cardLines(devices, state, style, names.size > 1);
  // However many cards there are, the worst finding keeps a line.
  const room = Math.max(2, rows - lines.length - 1);
  if (table.length > room) {
    const hidden = table.splice(room - 1).length;
    table.push(
      style.paint.dim(truncate(`and ${counted(hidden, 'more card')}: choose with --devices`, columns)),
    );
  }
  const gap = rows - lines.length - table.length >= 8 ? [''] : [];
  lines.push(...gap, ...table, ...gap);

  const left = rows - lines.length - gap.length;
  const kept = processLines(devices, style, ROWS_KEPT_FOR_PROCESSES).length;
  lines.push(
    ...openFindingLines(findings, prose, Math.max(left - kept, Math.min(left, findings.length, 3), 1)),
    ...gap,
  );
  return [...lines, ...processLines(devices, style, rows - lines.length)].slice(0, rows);
}
