import type { Batch } from '../../../lib/model/batch.js';
import { type Finding, type FindingCode, isAlarm } from '../../../lib/model/finding.js';
import type { Note } from '../../../lib/model/note.js';
import { GIB, MIB } from '../../../lib/model/units.js';
import type { FieldCase } from '../case.js';
import { Random } from '../random.js';
import { counted, type Curve, JOB_PID, type Machine, observe, type Tenant } from './machine.js';

/** Sampled once a second, with processes, unless the report says otherwise. Times that it omits are our guess. */
function rebuild(
  seconds: number,
  cardGib: number,
  tenant: Partial<Tenant> & { bytes: Curve },
  more: Partial<Machine> = {},
): Batch {
  const tenants = [{ pid: JOB_PID, from: 2, ...tenant }];
  return observe(new Random(1), {
    seconds,
    view: 'processes',
    capacities: [cardGib * GIB],
    tenants,
    ...more,
  });
}

const has = (items: (Finding | Note)[], code: FindingCode): boolean =>
  items.some((item) => item.code === code);
const advises = (findings: Finding[], setting: string): boolean =>
  findings.some(({ advice }) => advice.join().includes(setting));
const isCache = (findings: Finding[]): boolean => has(findings, 'memory-cached') && !findings.some(isAlarm);
/** A pool is neither an alarm nor cleared of a leak, and the note says how to cap it. */
const isPool = (findings: Finding[], undecided: Note[], setting: string): boolean =>
  !findings.some(isAlarm) &&
  !has(findings, 'memory-cached') &&
  undecided.some(({ advice }) => advice?.join().includes(setting));
const cannotTell = (findings: Finding[], undecided: Note[]): boolean =>
  !has(findings, 'leak') && has(undecided, 'leak');

/** The iterations at which the pool grew under inputs of varying length, and its size in MB after each. */
const POOL_STEPS = [
  [1, 506],
  [2, 1198],
  [5, 2004],
  [10, 2874],
  [11, 3706],
  [13, 4602],
  [20, 5528],
  [36, 6532],
  [52, 6534],
  [106, 7542],
  [206, 8560],
  [227, 9580],
  [294, 10_602],
  [365, 11_626],
] as const;
const pool: Curve = (at) => (POOL_STEPS.findLast(([iteration]) => iteration <= 2 * (at - 2))?.[1] ?? 0) * MIB;

/** 403 tensors, and 128 more with each batch of two seconds; we take each to be a 224-pixel image. */
const tensorBytes: Curve = (at) => (403 + 128 * Math.round(at / 2 - 1)) * 224 * 224 * 3 * 4;

export const memoryFieldCases: FieldCase[] = [
  {
    id: 'js-transformers-kv-leak',
    expected: 'a leak, at about 84 MiB a call',
    build: () =>
      rebuild(
        110,
        32,
        { bytes: (at) => (2386 + (1682 / 20) * Math.floor((at - 2) / 5.3)) * MIB },
        { view: 'card' },
      ),
    isRight: (findings) =>
      findings.some(
        (finding) =>
          finding.code === 'leak' && Math.abs((finding.evidence.bytesPerSecond * 5.3) / MIB - 84) < 21,
      ),
  },
  {
    id: 'js-transformers-kv-leak (patched)',
    expected: 'warm-up only',
    build: () =>
      rebuild(
        110,
        32,
        { bytes: (at) => (2386 + 12 * Math.min(3, Math.floor((at - 2) / 5.3))) * MIB },
        { view: 'card' },
      ),
    isRight: (findings) => !findings.some(isAlarm),
  },
  {
    id: 'node-tfjs-tensors-per-batch',
    expected: 'a leak inside the pool, seen through the counter',
    build: () =>
      rebuild(
        18,
        10.91,
        { name: 'node', from: 1, bytes: () => 10.3 * GIB },
        { marks: counted(tensorBytes, 18, 'liveBytes', 9) },
      ),
    isRight: (findings) => has(findings, 'leak') && advises(findings, 'tf.tidy'),
  },
  {
    id: 'node-tfjs-tensors-per-batch (no counter)',
    expected: 'a pool hides any leak',
    staysUndecided: true,
    build: () => rebuild(18, 10.91, { name: 'node', from: 1, bytes: () => 10.3 * GIB }),
    isRight: cannotTell,
  },
  {
    id: 'node-llama-auto-context',
    expected: 'preallocation; set contextSize',
    staysUndecided: true,
    build: () =>
      rebuild(90, 8, {
        name: 'node',
        bytes: (at) => (at < 4 ? 1358 * MIB : at < 7 ? (1358 + 2382) * MIB : 7.8 * GIB),
      }),
    isRight: (findings, undecided) =>
      isPool(findings, undecided, 'contextSize') && has(findings, 'memory-pressure'),
  },
  {
    id: 'node-tfjs-takes-the-card',
    expected: 'preallocation, not what the model needs',
    staysUndecided: true,
    build: () => rebuild(90, 6, { name: 'node', bytes: () => 5.2 * GIB }),
    isRight: (findings, undecided) => isPool(findings, undecided, 'TF_FORCE_GPU_ALLOW_GROWTH'),
  },
  {
    id: 'node-ort-host-leak-control',
    expected: 'no GPU finding; look at host memory',
    build: () => rebuild(60, 8, { bytes: () => 0 }, { tenants: [], subjectPids: [JOB_PID] }),
    isRight: (findings, undecided) =>
      findings.length === 0 && undecided.some(({ message }) => message.includes('host memory')),
  },
  {
    id: 'cache-pytorch-variable-length',
    expected: "the allocator's cache, given its counters",
    build: () =>
      rebuild(
        200,
        24,
        { bytes: (at) => 400 * MIB + pool(at) },
        { marks: [...counted(() => 300 * MIB, 200), ...counted(pool, 200, 'reservedBytes')] },
      ),
    isRight: isCache,
  },
  {
    id: 'cache-pytorch-variable-length (no counter)',
    expected: 'growing, cause undecided',
    staysUndecided: true,
    build: () => rebuild(200, 24, { bytes: (at) => 400 * MIB + pool(at) }),
    isRight: cannotTell,
  },
  {
    id: 'cache-pytorch-long-audio',
    expected: 'a high-water mark in the cache',
    build: () =>
      rebuild(
        240,
        24,
        { bytes: (at) => (at < 40 ? 3 : at < 150 ? 12 : 13) * GIB },
        { marks: counted(() => 3 * GIB, 240) },
      ),
    isRight: isCache,
  },
  {
    id: 'cache-cupy-temporary',
    expected: 'one step, held by the pool',
    build: () => rebuild(60, 12, { bytes: (at) => (at < 5 ? 603 : 1115) * MIB }),
    isRight: isCache,
  },
  {
    id: 'cache-cupy-growing-array',
    expected: 'growth that speeds up for 20 s could be either',
    staysUndecided: true,
    build: () => rebuild(22, 8, { bytes: (at) => (70 + 240 * ((at - 2) / 20) ** 2) * MIB }, { view: 'card' }),
    isRight: cannotTell,
  },
  {
    id: 'leak-outside-allocator',
    expected: 'a leak outside the allocator, over 150 iterations',
    build: () =>
      rebuild(
        90,
        11,
        { bytes: (at) => (2796 + 2 * Math.floor(at / 0.58)) * MIB },
        { marks: [...counted(() => 318_986_240, 90), ...counted(() => 759_169_024, 90, 'reservedBytes')] },
      ),
    isRight: (findings) =>
      findings.some((finding) => finding.code === 'leak' && finding.evidence.inLiveBytes === false),
  },
  {
    id: 'imbalance-stray-contexts',
    expected: "seven of the job's own ranks add 6097 MiB to GPU 0",
    build() {
      const ranks = Array.from({ length: 8 }, (_, device) => ({
        pid: JOB_PID + device,
        device,
        bytes: () => 26_167 * MIB,
      }));
      const strays = ranks.slice(1).map(({ pid }) => ({ pid, bytes: () => 871 * MIB, utilization: () => 0 }));
      return observe(new Random(1), {
        seconds: 60,
        view: 'processes',
        tenants: [...ranks, ...strays],
        capacities: ranks.map(() => 40 * GIB),
      });
    },
    isRight: (findings) =>
      !has(findings, 'other-process') &&
      advises(findings, 'set_device') &&
      findings.some(
        (finding) => finding.code === 'memory-imbalance' && finding.evidence.excessBytes === 6097 * MIB,
      ),
  },
  {
    id: 'neighbour-orphan-engine',
    expected: 'a leftover process, named by its PID',
    build: () =>
      rebuild(370, 184.31, {
        name: 'VLLM::EngineCor',
        from: -900,
        parentPid: () => 1,
        utilization: () => 0,
        bytes: () => 114.95 * GIB,
      }),
    isRight: (findings) =>
      findings.some(
        (finding) => finding.code === 'not-released' && isAlarm(finding) && finding.pids.includes(JOB_PID),
      ),
  },
];
