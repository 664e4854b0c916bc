import { GIB, MIB } from '../../../lib/model/units.js';
import type { Case, CaseFamily, RealLogs } from '../case.js';
import { editCard, excerpt } from '../compute/edit-log.js';
import type { Random } from '../random.js';
import { train } from './allocator.js';
import {
  anyInterval,
  anyView,
  counted,
  type Curve,
  familiesOf,
  JOB_PID,
  type Machine,
  observe,
  perStep,
  startUp,
} from './machine.js';

const family = familiesOf('leak');

/** A job that starts up and then adds `extra` to its memory. */
export function job(random: Random, seconds: number, extra: Curve, more: Partial<Machine> = {}): Case {
  const { view = anyView(random), tenants = [] } = more;
  const from = random.pick([-60, 1]);
  const base = startUp(random, from, random.logBetween(1, 12) * GIB);
  const tenant = { pid: JOB_PID, from, bytes: (at: number) => base(at) + extra(at) };
  const intervalMs = anyInterval(random, seconds, 100);
  const batch = observe(random, { seconds, intervalMs, ...more, view, tenants: [tenant, ...tenants] });
  return { batch, device: 0, pid: view === 'processes' ? JOB_PID : undefined };
}

/** A leak of 0.4 to 20 GiB in all, whose shape is given its rate and length, and timed from its onset. */
function leaking(
  random: Random,
  seconds: number,
  onsetShare: number,
  shape: (rate: number, length: number) => Curve,
  more?: Partial<Machine>,
): Case {
  const onsetSeconds = Math.max(12, seconds * onsetShare);
  const length = seconds - onsetSeconds;
  const bytesPerSecond = (random.logBetween(0.4, 20) * GIB) / length;
  const curve = shape(bytesPerSecond, length);
  return {
    ...job(random, seconds, (at) => (at < onsetSeconds ? 0 : curve(at - onsetSeconds)), more),
    onsetSeconds,
    bytesPerSecond,
  };
}

function sawtooth(random: Random, periodSeconds: number): Curve {
  const bytes = random.logBetween(0.2, 6) * GIB;
  const duty = random.between(0.3, 0.8);
  const square = random.chance(0.5);
  return (at) => {
    const phase = (at / periodSeconds) % 1;
    return phase > duty ? 0 : square ? bytes : (bytes * phase) / duty;
  };
}

/** Stretches of real logs without a leak, in which one job runs throughout: file, from and to in seconds. */
const REAL_STRETCHES = [
  ['keras-vgg16-desktop.csv', 60, 5000],
  ['keras-resnet50-desktop.csv', 60, 1800],
  ['8gpu-gpt2-noindex.log', 60, 420],
  ['8xa100-ddp.csv', 60, 300],
  ['win-local-llm-table.txt', 600, 21_000],
  ['win-mask-vae-utf16.csv', 0, 120],
  ['laptop-conv3d.csv', 20, 280],
] as const;

function realStretch(random: Random, logs: RealLogs) {
  const [file, first, last] = random.pick(REAL_STRETCHES);
  const seconds = Math.min(
    random.between(0.6, 1) * (last - first),
    file.startsWith('keras') ? 900 : Infinity,
  );
  const from = random.between(first, last - seconds);
  return { batch: excerpt(logs, file, from, from + seconds), seconds };
}

export function varyingInputs(random: Random, seconds: number, leakBytes = 0) {
  const steps = random.integer(300, 900);
  const tail = random.pick([1, 2, 4]);
  const activationBytes = random.logBetween(0.3, 3) * GIB;
  const { reserved, live } = train(random, {
    steps,
    activationBytes,
    leakBytes: leakBytes / steps,
    inputShare: () => 0.1 + 0.9 * random.next() ** tail,
  });
  const stepSeconds = (seconds - 12) / steps;
  return { reserved: perStep(reserved, 12, stepSeconds), live: perStep(live, 12, stepSeconds) };
}

export const anyLength = (random: Random): number => random.logBetween(90, 7200);

export const leakCases: CaseFamily[] = [
  family('fault', 'a ramp', (random) => leaking(random, anyLength(random), 0, (rate) => (at) => rate * at)),
  family('fault', 'even steps', (random) =>
    leaking(random, anyLength(random), 0.05, (rate, length) => {
      const period = length / random.logBetween(7, 60);
      return (at) => rate * period * Math.floor(at / period + 1);
    }),
  ),
  family('fault', 'steps of random size at random times', (random) =>
    leaking(random, anyLength(random), 0.05, (rate, length) => {
      const steps = Array.from(
        { length: random.integer(15, 90) },
        () => [random.between(0, length), random.between(0.2, 1.8)] as const,
      );
      const total = steps.reduce((sum, [, size]) => sum + size, 0);
      return (at) =>
        steps.reduce((sum, [time, size]) => sum + (time <= at ? (size * rate * length) / total : 0), 0);
    }),
  ),
  family('fault', 'under a sawtooth', (random) =>
    leaking(random, anyLength(random), 0, (rate, length) => {
      const teeth = sawtooth(random, length / random.between(8, 20));
      return (at) => rate * at + teeth(at);
    }),
  ),
  family('fault', 'starting late', (random) =>
    leaking(random, random.logBetween(300, 20_000), random.between(0.6, 0.88), (rate) => (at) => rate * at),
  ),
  family('fault', 'very slow', (random) => {
    const bytesPerSecond = (random.logBetween(40, 200) * MIB) / 3600;
    const grown: Curve = (at) => Math.floor((bytesPerSecond * at) / (2 * MIB)) * 2 * MIB;
    return { ...job(random, random.between(6, 12) * 3600, grown), bytesPerSecond };
  }),
  family('fault', 'with a validation phase in the middle', (random) =>
    leaking(random, anyLength(random), 0, (rate, length) => {
      const [when, bytes] = [random.between(0.2, 0.7) * length, random.between(0.5, 3) * GIB];
      return (at) => rate * at + (at > when ? bytes : 0);
    }),
  ),
  family('fault', 'through a caching allocator, with inputs of one size', (random) => {
    const [seconds, steps, total] = [
      anyLength(random),
      random.integer(200, 800),
      random.logBetween(1, 10) * GIB,
    ];
    const { reserved } = train(random, {
      steps,
      activationBytes: random.logBetween(0.1, 1) * GIB,
      leakBytes: total / steps,
      inputShare: () => 1,
    });
    return {
      ...job(random, seconds, perStep(reserved, 12, (seconds - 12) / steps)),
      onsetSeconds: 12,
      bytesPerSecond: total / (seconds - 12),
    };
  }),
  family('fault', 'through a caching allocator, with varying inputs and a counter', (random) => {
    const [seconds, total] = [anyLength(random), random.logBetween(0.5, 10) * GIB];
    const { reserved, live } = varyingInputs(random, seconds, total);
    return {
      ...job(random, seconds, reserved, { marks: counted(live, seconds) }),
      onsetSeconds: 12,
      bytesPerSecond: total / (seconds - 12),
    };
  }),
  family('fault', 'inside a pool, with a counter', (random) => {
    const seconds = anyLength(random);
    const bytesPerSecond = (random.logBetween(0.05, 20) * GIB) / seconds;
    const marks = counted(
      (at) => GIB + bytesPerSecond * at + random.between(0, 0.02) * bytesPerSecond * seconds,
      seconds,
    );
    return { ...job(random, seconds, () => 60 * GIB, { marks }), bytesPerSecond };
  }),
  family('fault', 'outside the allocator, with a level counter', (random) => {
    const seconds = anyLength(random);
    return leaking(random, seconds, 0, (rate) => (at) => rate * at, {
      marks: counted(() => GIB / 2, seconds),
    });
  }),
  family('fault', 'until the card is full and the job dies', (random) => {
    const [dies, view] = [random.logBetween(40, 3000), anyView(random)];
    const bytesPerSecond = (21.5 * GIB) / dies;
    const tenants = [{ pid: JOB_PID, until: dies, bytes: (at: number) => 2 * GIB + bytesPerSecond * at }];
    const seconds = dies * random.between(1.2, 5);
    const batch = observe(random, {
      seconds,
      intervalMs: anyInterval(random, seconds, 100),
      view,
      tenants,
      capacities: [24 * GIB],
    });
    return { batch, bytesPerSecond };
  }),
  family('fault', 'a few steps as large as a model', (random) => {
    const [period, bytes] = [random.logBetween(20, 600), random.between(2, 10) * GIB];
    const seconds = period * random.between(3.1, 4.9);
    return job(random, seconds, (at) => bytes * Math.floor(at / period));
  }),
  family('fault', 'freed as the job ends', (random) => {
    const seconds = random.logBetween(600, 7200);
    const bytesPerSecond = (random.logBetween(1, 20) * GIB) / seconds;
    const freed = random.between(0.93, 0.99) * seconds;
    return { ...job(random, seconds, (at) => (at < freed ? bytesPerSecond * at : 0)), bytesPerSecond };
  }),
  family('fault', 'helpers that pile up', (random) => {
    const [period, count, bytes] = [
      random.logBetween(20, 600),
      random.integer(6, 20),
      random.between(300, 900) * MIB,
    ];
    const tenants = Array.from({ length: count }, (_, place) => ({
      pid: 2000 + place,
      name: 'helper',
      from: period * (place + random.between(0.5, 1.2)),
      bytes: () => bytes,
      utilization: () => 0,
    }));
    const view = random.pick(['processes', 'windows'] as const);
    return { ...job(random, period * (count + 1), () => 0, { view, tenants }), pid: undefined };
  }),
  family('fault', 'put into a real log', (random, logs) => {
    const { batch, seconds } = realStretch(random, logs);
    const onsetSeconds = random.between(0, 0.4) * seconds;
    const bytesPerSecond = (random.logBetween(2, 20) * GIB) / (seconds - onsetSeconds);
    const device = random.pick(batch.devices);
    editCard(batch, device, {
      memoryUsedBytes: (bytes, at) => bytes + bytesPerSecond * Math.max(0, at - onsetSeconds),
    });
    device.memoryTotalBytes = (device.memoryTotalBytes ?? 80 * GIB) + 20 * GIB;
    delete device.memoryFreeBytes;
    return { batch, onsetSeconds, bytesPerSecond, device: device.index };
  }),

  family('healthy', 'a warm-up that tapers off', (random) => {
    const [seconds, bytes] = [anyLength(random), random.logBetween(0.5, 20) * GIB];
    const pace = seconds / random.logBetween(6, 40);
    return job(random, seconds, (at) => bytes * (1 - Math.exp(-at / pace)));
  }),
  family('healthy', 'a straight warm-up, then level', (random) => {
    const [lasts, bytes] = [random.logBetween(8, 120), random.logBetween(1, 30) * GIB];
    return job(random, (lasts + 10) * random.between(4.5, 20), (at) => bytes * Math.min(1, at / lasts));
  }),
  family('healthy', 'a cache under varying inputs', (random) => {
    const seconds = anyLength(random);
    return job(random, seconds, varyingInputs(random, seconds).reserved);
  }),
  family('healthy', 'a cache under varying inputs, with a counter', (random) => {
    const seconds = anyLength(random);
    const { reserved, live } = varyingInputs(random, seconds);
    return job(random, seconds, reserved, { marks: counted((at) => GIB + live(at), seconds) });
  }),
  family('healthy', 'ever rarer steps', (random) => {
    const [seconds, bytes, ratio] = [
      anyLength(random),
      random.logBetween(40, 1000) * MIB,
      random.between(1.2, 2),
    ];
    return job(random, seconds, (at) => bytes * Math.floor(Math.log(1 + at) / Math.log(ratio)));
  }),
  family('healthy', 'steps whose gaps grow evenly', (random) => {
    const [seconds, bytes, steps] = [
      anyLength(random),
      random.logBetween(40, 600) * MIB,
      random.integer(8, 30),
    ];
    return job(random, seconds, (at) => bytes * Math.floor(steps * Math.sqrt(at / seconds)));
  }),
  family('healthy', 'a pool taken up front', (random) => {
    const when = random.between(2, 30);
    return job(random, anyLength(random), (at) => (at > when ? 60 * GIB : 0));
  }),
  family('healthy', 'validation phases', (random) => {
    const seconds = anyLength(random);
    const [epoch, bytes, kept] = [
      seconds / random.between(1.3, 8),
      random.between(0.5, 6) * GIB,
      random.chance(0.5),
    ];
    return job(random, seconds, (at) => ((kept ? at > 0.8 * epoch : at % epoch > 0.8 * epoch) ? bytes : 0));
  }),
  family('healthy', 'other jobs starting', (random) => {
    const seconds = anyLength(random);
    const tenants = Array.from({ length: random.integer(1, 4) }, (_, other) => {
      const from = random.between(0.1, 0.95) * seconds;
      return { pid: 2000 + other, from, bytes: startUp(random, from, random.between(1, 10) * GIB) };
    });
    return job(random, seconds, () => 0, { tenants });
  }),
  family('healthy', 'a sawtooth on a level floor', (random) => {
    const seconds = anyLength(random);
    return job(random, seconds, sawtooth(random, seconds / random.between(3, 30)));
  }),
  family('healthy', 'a long ramp that is given back', (random) => {
    const [seconds, bytes] = [anyLength(random), random.logBetween(1, 20) * GIB];
    const lasts = random.between(0.3, 0.85) * seconds;
    return job(random, seconds, (at) => (at < lasts ? (bytes * at) / lasts : 0));
  }),
  family('healthy', 'a model that loads in stages', (random) => {
    const [stages, period, bytes] = [
      random.integer(3, 12),
      random.between(2, 20),
      random.between(1, 4) * GIB,
    ];
    const loaded = stages * period;
    const seconds = loaded + random.between(70, 600);
    const tenant = {
      pid: JOB_PID,
      bytes: (at: number) => bytes * Math.min(stages, Math.ceil(at / period)),
      utilization: (at: number) => (at < loaded ? 4 : 90),
    };
    const intervalMs = anyInterval(random, seconds, 100);
    return { batch: observe(random, { seconds, intervalMs, view: anyView(random), tenants: [tenant] }) };
  }),
  family('healthy', 'a real log, untouched', (random, logs) => realStretch(random, logs)),

  family('undecidable', 'inside a pool, with no counter', (random) =>
    job(random, anyLength(random), () => 60 * GIB),
  ),
  family('undecidable', 'a straight warm-up that the data ends in', (random) => {
    const bytesPerSecond = random.logBetween(20, 500) * MIB;
    return job(random, random.between(10, 60), (at) => bytesPerSecond * at);
  }),
];
