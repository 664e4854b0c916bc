// Writes what other monitors, nvidia-smi -q and a training script would print for a made-up run.
import { MIB } from '../../lib/model/units.js';
import { dateLine } from './tools.js';

const isoTime = (timeMs) => new Date(timeMs).toISOString().slice(0, 19).replace('T', ' ');

export function gpustatLines(run, host = 'box') {
  return run.flatMap(({ timeMs, cards }) => [
    `${host}       ${dateLine(timeMs)}  560.10`,
    ...cards.map(
      ({ index, celsius, utilization, watts, usedMiB }) =>
        `[${index}] NVIDIA L40S | ${celsius}°C,  30 %, ${utilization} % (E:   1 %  D:   2 %),  ${Math.round(watts)} / 350 W | ${usedMiB} / 46068 MB | me:node/${900 + index}(${usedMiB - 9}M)`,
    ),
  ]);
}

export function queryTextLines(run) {
  return run.flatMap(({ timeMs, cards }) => [
    '==============NVSMI LOG==============',
    `Timestamp                : ${dateLine(timeMs)}`,
    'Driver Version           : 560.10',
    ...cards.flatMap(({ index, usedMiB, utilization }) => [
      `GPU 00000000:1${index}:00.0`,
      '    Product Name         : NVIDIA L40S',
      '    Clocks Event Reasons',
      '        Idle             : Not Active',
      '        SW Power Cap     : Active',
      '    FB Memory Usage',
      '        Total            : 46068 MiB',
      `        Used             : ${usedMiB} MiB`,
      '    BAR1 Memory Usage',
      '        Total            : 256 MiB',
      '        Used             : 5 MiB',
      '    Utilization',
      `        Gpu              : ${utilization} %`,
      '        Memory           : 7 %',
      '    Processes',
      `        Process ID       : ${900 + index}`,
      '            Name         : /usr/bin/node --token x',
      `            Used GPU Memory : ${usedMiB - 9} MiB`,
    ]),
  ]);
}

export function queryXmlLines(run) {
  return run.flatMap(({ timeMs, cards }) => [
    '<?xml version="1.0" ?>',
    '<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">',
    '<nvidia_smi_log>',
    `<timestamp>${dateLine(timeMs)}</timestamp>`,
    ...cards.flatMap(({ index, usedMiB, utilization }) => [
      `<gpu id="00000000:1${index}:00.0"><product_name>NVIDIA L40S</product_name>`,
      '<clocks_event_reasons><clocks_event_reason_sw_power_cap>Active</clocks_event_reason_sw_power_cap></clocks_event_reasons>',
      `<fb_memory_usage><total>46068 MiB</total><used>${usedMiB} MiB</used></fb_memory_usage>`,
      '<bar1_memory_usage><total>256 MiB</total><used>5 MiB</used></bar1_memory_usage>',
      `<utilization><gpu_util>${utilization} %</gpu_util><memory_util>7 %</memory_util></utilization>`,
      `<processes><process_info><pid>${900 + index}</pid><process_name>/usr/bin/node</process_name>`,
      `<used_memory>${usedMiB - 9} MiB</used_memory></process_info></processes></gpu>`,
    ]),
    '</nvidia_smi_log>',
  ]);
}

export function wandbEventLines(run) {
  return run.map(({ timeMs, cards }) => {
    const entries = cards.flatMap(({ index, usedMiB, utilization }) => [
      [`system.gpu.${index}.gpu`, utilization],
      [`system.gpu.${index}.memory`, 7],
      [`system.gpu.${index}.memoryAllocated`, usedMiB / 460.68],
      [`system.gpu.${index}.memoryAllocatedBytes`, usedMiB * MIB],
    ]);
    return JSON.stringify({ ...Object.fromEntries(entries), 'system.memory': 40, _timestamp: timeMs / 1000 });
  });
}

export function wandbArrayLines(run) {
  return JSON.stringify(
    wandbEventLines(run).map((line) => JSON.parse(line)),
    null,
    2,
  ).split('\n');
}

export function wandbExportLines(run) {
  const names = run[0].cards.flatMap(({ index }) =>
    ['memoryAllocatedBytes', 'memoryAllocatedBytes__MIN', 'memoryAllocatedBytes__MAX', 'gpu'].map(
      (metric) => `calm-river-7 - system/gpu.${index}.${metric}`,
    ),
  );
  const rows = run.map(({ timeMs, cards }) => [
    (timeMs - run[0].timeMs) / 1000,
    ...cards.flatMap(({ usedMiB, utilization }) => [usedMiB * MIB, 1, 2, utilization]),
  ]);
  return [['Relative Time (Process)', ...names], ...rows].map((cells) => `"${cells.join('","')}"`);
}

export function hwinfoLines(run) {
  const sensors = [
    'Temperature [°C]',
    'Clock [MHz]',
    'Memory Usage [%]',
    'Core Load [%]',
    'Memory Allocated [MB]',
  ];
  const names = run[0].cards.flatMap(() => sensors.map((sensor) => `"GPU ${sensor}"`));
  return [
    `Date,Time,"Physical Memory Used [MB]","Memory Clock [MHz]",${names.join()},`,
    ...run.map(({ timeMs, cards }) => {
      const stamp = isoTime(timeMs).replace(/(\d+)-(\d+)-(\d+) /, '$3.$2.$1,');
      const cells = cards.flatMap(({ celsius, utilization, usedMiB }) => [
        celsius,
        1800,
        9,
        utilization,
        usedMiB,
      ]);
      return `${stamp}.000,30000,1600,${cells.join()},`;
    }),
  ];
}

/** GPU-Z logs one card. */
export function gpuZLines(run) {
  return [
    '   Date   , GPU Clock [MHz] , Memory Used [MB] , GPU Load [%] , System Memory Used [MB] ,',
    ...run.map(
      ({ timeMs, cards: [card] }) =>
        `${isoTime(timeMs)} ,  1800.0 ,  ${card.usedMiB} ,  ${card.utilization} ,  9000 ,`,
    ),
  ];
}

export function trainingLines(run) {
  return run.flatMap(({ timeMs, cards }, step) => [
    `${isoTime(timeMs)},000 - INFO - step ${step}, loss 0.25, RAM used: 30000 MB`,
    ...cards.map(
      ({ index, usedMiB, utilization }) =>
        `${isoTime(timeMs)},000 - INFO - GPU ${index} (NVIDIA L40S-48GB): Utilization: ${utilization}%, Memory: ${usedMiB}MB / 46068MB`,
    ),
  ]);
}

/** As `gpustat --json` prints it. */
export function nestedJsonLines(run) {
  return run.flatMap(({ timeMs, cards }) => {
    const gpus = cards.map(({ index, usedMiB, utilization }) => ({
      index,
      'utilization.gpu': utilization,
      'memory.used': usedMiB,
      processes: [{ command: 'node', gpu_memory_usage: 9, pid: 900 }],
    }));
    return JSON.stringify({ query_time: isoTime(timeMs), gpus }, null, 4).split('\n');
  });
}

export const OTHER_FORMATS = {
  gpustatLines,
  queryTextLines,
  queryXmlLines,
  wandbEventLines,
  wandbArrayLines,
  wandbExportLines,
  nestedJsonLines,
  hwinfoLines,
  trainingLines,
};
