import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { interleave, measureNode, type Section, times } from './harness.js';

const SMALL_SAMPLES = 5000;

interface Format {
  header?: string;
  pattern?: string;
  sample: (time: string, usedMiB: number) => string;
}

const FORMATS: Record<string, Format> = {
  'training log': {
    sample: (time, used) => `${time} loss 0.2\n${time} allocated: 900 MB, reserved: ${used} MB`,
  },
  pattern: { pattern: 'mem (?<used_mb>\\d+)', sample: (time, used) => `${time} loss 0.2 mem ${used}` },
  gpustat: { sample: (time, used) => `box  ${time}  560.10\n[0] L4 | 40°C, 90 % | ${used} / 23034 MB |` },
  '-q': {
    sample: (time, used) =>
      `Timestamp : ${time}\nGPU 00000000:01:00.0\n  FB Memory Usage\n    Used : ${used} MiB`,
  },
  XML: {
    sample: (time, used) =>
      `<nvidia_smi_log><timestamp>${time}</timestamp>\n<gpu id="1"><fb_memory_usage><used>${used} MiB</used></fb_memory_usage></gpu></nvidia_smi_log>`,
  },
  'W&B lines': {
    sample: (time, used) =>
      `{"system.gpu.0.memoryAllocatedBytes": ${used * 2 ** 20}, "_timestamp": ${Date.parse(time) / 1000}}`,
  },
  'W&B CSV': {
    header: 'Wall Time,a - system/gpu.0.memoryAllocatedBytes',
    sample: (time, used) => `${Date.parse(time) / 1000},${used * 2 ** 20}`,
  },
  HWiNFO: {
    header: 'Date,Time,Physical Memory Used [MB],GPU Memory Allocated [MB]',
    sample: (time, used) => `${time.replace('T', ',')},30000,${used}`,
  },
  'GPU-Z': {
    header: 'Date,GPU Clock [MHz],GPU Load [%],Memory Used [MB]',
    sample: (time, used) => `${time},1800,90,${used}`,
  },
};

function writeLog(path: string, { header = '', sample }: Format, samples: number): string {
  const lines = Array.from({ length: samples }, (_, at) =>
    sample(new Date(Date.UTC(2025, 0, 1) + at * 1000).toISOString(), 4000 + ((at * 37) % 200)),
  );
  writeFileSync(path, `${header}\n${lines.join('\n')}\n`);
  return path;
}

export const logFormats: Section = async function* (scratchFolder) {
  const ratios = new Map<string, number>();
  for (const [name, format] of Object.entries(FORMATS)) {
    const analysis = (samples: number) => {
      const path = writeLog(join(scratchFolder, `${samples}.log`), format, samples);
      return () => measureNode('analyze.js', ['analyze', path, ...(format.pattern ? [format.pattern] : [])]);
    };
    const { small, large } = await interleave(1, {
      small: analysis(SMALL_SAMPLES),
      large: analysis(10 * SMALL_SAMPLES),
    });
    if (large('checksum') !== 10 * SMALL_SAMPLES)
      throw new Error(`Only ${large('checksum')} samples of ${name} were analysed.`);
    ratios.set(name, large('cpuMs') / small('cpuMs'));
  }
  yield {
    work: 'Analysing 50,000 samples in other formats, against 5,000',
    result: [...ratios].map(([name, ratio]) => `${name} ${times(ratio)}`).join(', '),
    target: 'at most 12× each',
    met: Math.max(...ratios.values()) <= 12,
  };
};
