import type { CallCheck, Checkup } from '../model/checkup.js';
import { formatBytes, formatDuration } from '../model/units.js';
import { cardList, cardName } from '../wording/cards.js';
import { rounded } from './text/figures.js';
import { type Style, styleOf, type TextOptions } from './text/style.js';
import { type Column, fillColumns, table } from './text/table.js';
import { SIMULATED_NOTICE } from './text/verdict.js';
import { joinBlocks, wrap } from './text/wrap.js';

function cost(ms: number): string {
  return ms < 1 ? `${rounded(ms * 1000)} µs` : formatDuration(ms);
}

function cardLines(device: Checkup['devices'][number], style: Style): string[] {
  const { index, name, uuid, status, memoryTotalBytes, cudaIndex, powerSource, unavailable, calls } = device;
  const { width, paint } = style;
  const size = memoryTotalBytes === null ? '' : `, ${formatBytes(memoryTotalBytes)}`;
  const heading = wrap(`${cardName(index)}: ${name ?? 'unnamed'}${size}, ${status}`, width).map(paint.bold);
  if (status !== 'ok')
    return [...heading, ...wrap(`Nothing can be read: ${calls[0]?.problem ?? status}.`, width, '  ')];
  const facts = [
    uuid ?? 'No UUID',
    cudaIndex === null
      ? `No CUDA ordinal: ${unavailable.cudaIndex ?? ''}.`
      : `CUDA calls it device ${cudaIndex}.`,
    ...(device.mig ? [`A MIG instance of ${cardList([device.mig.parent])}, with index ${index}.`] : []),
    ...(powerSource === 'average'
      ? ['It has no instant power reading, so power may be averaged over a second.']
      : []),
  ];
  const columns: Column<CallCheck>[] = [
    { title: 'Call', align: 'left', cell: ({ call }) => call },
    { title: 'Cost', cell: ({ costMs, problem }) => (costMs === null || problem ? null : cost(costMs)) },
    {
      title: 'Result',
      align: 'left',
      cell: ({ problem }) => problem ?? 'works',
      paint: ({ problem }) => (problem ? paint.warning : paint.good),
    },
  ];
  return [
    ...heading,
    ...facts.flatMap((fact) => wrap(fact, width, '  ')),
    ...table(fillColumns(columns, calls), style, '  '),
  ];
}

export function checkupText(checkup: Checkup, options: TextOptions = {}): string {
  const style = styleOf('checkupText', options);
  const { width, paint } = style;
  const place = checkup.inContainer ? ', inside a container' : '';
  return joinBlocks([
    checkup.simulated ? wrap(SIMULATED_NOTICE, width).map(paint.warning) : [],
    [
      ...wrap(checkup.library, width, 'Library: '),
      ...wrap(
        `${checkup.driverVersion ?? 'unknown'}, started in ${formatDuration(checkup.startUpMs)}${place}`,
        width,
        'Driver:  ',
      ),
    ],
    checkup.devices.length === 0 ? wrap('The driver lists no cards.', width) : [],
    ...checkup.devices.map((device) => cardLines(device, style)),
    ...checkup.notes.map(({ message }) => wrap(message, width, 'Note: ')),
  ]);
}
