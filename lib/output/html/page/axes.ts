import type uPlot from 'uplot';
import { MIB } from '../../../model/units.js';
import * as figures from '../../text/figures.js';
import { colour, font } from './canvas.js';

export const TIME_AXIS_HEIGHT_PX = 24;
/** About the width of one in a label. A time that the chart's edge would cut is left out. */
const CHARACTER_PX = 6.5;

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const TIME_STEPS_MS = [
  ...[0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit)),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500, 2000, 10_000].map((count) => count * DAY),
];
const MIB_STEPS = Array.from({ length: 40 }, (_, power) => 2 ** (power - 10));

export const mebibytes: figures.Format = (mib) => figures.bytes(mib === null ? null : mib * MIB);

/** The room to the left and right of a plot, in a chart of this width. */
export function marginsPx(widthPx: number): [left: number, right: number] {
  return widthPx < 480 ? [60, 8] : [72, 24];
}

function axisStyle(): uPlot.Axis {
  return {
    stroke: colour('muted'),
    font: font(11),
    ticks: { show: false },
    grid: { stroke: colour('grid'), width: 1 },
  };
}

/** Every chart has its grid lines; `labelled` ones have the times beneath. */
export function timeAxis(labelled: boolean): uPlot.Axis {
  return {
    ...axisStyle(),
    incrs: TIME_STEPS_MS,
    // Times of a minute or more have longer labels.
    space: (_plot, _axis, _fromMs, toMs) => (toMs < MINUTE ? 56 : toMs < HOUR ? 80 : 112),
    size: labelled ? TIME_AXIS_HEIGHT_PX : 0,
    values: (plot, ticks, _axis, _space, stepMs) =>
      ticks.map((ms) => {
        const label = figures.elapsed(ms, stepMs);
        const roomPx = plot.width - plot.valToPos(ms, 'x', true) / devicePixelRatio;
        return labelled && roomPx >= (label.length * CHARACTER_PX) / 2 ? label : '';
      }),
  };
}

export function valueAxis(format: figures.Format, widthPx: number): uPlot.Axis {
  return {
    ...axisStyle(),
    size: widthPx,
    space: format === mebibytes ? 28 : 22,
    ...(format === mebibytes && { incrs: MIB_STEPS }),
    values: (_plot, ticks) => {
      const labels = ticks.map((value) => (value === 0 ? '0' : format(value)));
      // Three digits cannot tell close ticks apart.
      const areAlike = new Set(labels).size < labels.length;
      return areAlike && format === mebibytes ? ticks.map((mib) => `${mib} MiB`) : labels;
    },
  };
}
