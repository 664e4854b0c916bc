import type { Job, Truth } from '../job.js';

const GIB = 2 ** 30;

/** A job before its allocator mode is chosen. */
interface Program extends Omit<Job, 'file' | 'backend' | 'fullRoundOnly'> {
  /** Its file in programs/, when that is not named after it. */
  program?: string;
  /** Replaces parts of the truth under expandable segments. */
  expandableTruth?: Partial<Truth>;
}

const NO_LEAK: Truth = { leak: false };
// Such a job is sampled a few times or not at all, which cannot settle whether it leaks.
const ENDS_AT_ONCE: Truth = { leak: false, undecidable: true };
const SMALL_CARD = { memoryBytes: 4 * GIB };
const TORCHRUN = {
  launcher: ['-m', 'torch.distributed.run', '--standalone', '--local-addr=127.0.0.1', '--nproc-per-node=2'],
  hardware: { cards: 2 },
};

const HEALTHY: Program[] = [
  { name: 'bounded-buffer', truth: NO_LEAK },
  // The cache does fill the card, unless segments can expand.
  {
    name: 'curriculum',
    truth: { leak: false, optionalAlarms: ['memory-pressure'] },
    expandableTruth: { optionalAlarms: [] },
  },
  { name: 'steady-training', batchSize: 16, truth: NO_LEAK },
  {
    name: 'room-to-spare',
    program: 'large-batch',
    batchSize: 8,
    truth: { leak: false, largestBatchSize: 28 },
    expandableTruth: { largestBatchSize: 30 },
  },
  { name: 'varying-lengths', truth: NO_LEAK },
  {
    name: 'one-long-generation',
    truth: { leak: false, undecidable: true },
  },
  { name: 'validation', truth: NO_LEAK },
  { name: 'mixed-precision', batchSize: 8, truth: { leak: false } },
  { name: 'empties-cache', truth: NO_LEAK },
  { name: 'bounded-cache', truth: NO_LEAK },
  { name: 'best-weights', truth: NO_LEAK },
  { name: 'gradual-unfreezing', truth: NO_LEAK },
  { name: 'precomputed-features', truth: NO_LEAK },
  { name: 'sweep', truth: NO_LEAK },
  { name: 'finds-batch-size', truth: { leak: false, optionalAlarms: ['memory-pressure'] } },
  { name: 'inference-server', truth: NO_LEAK },
  { name: 'two-ranks', ...TORCHRUN, truth: NO_LEAK },
  { name: 'fast-loader', program: 'loader', args: ['--workers=8', '--steps=80'], truth: NO_LEAK },
  {
    name: 'shares-card',
    program: 'steady-training',
    hardware: { neighbourBytes: 3 * GIB },
    truth: { leak: false, optionalAlarms: ['other-process'] },
  },
];

const LEAKING: Program[] = [
  { name: 'unbounded-cache', truth: { leak: true, holder: 'cache' } },
  {
    name: 'unbounded-cache-dies',
    program: 'unbounded-cache',
    batchSize: 16,
    hardware: { memoryBytes: 3 * GIB },
    truth: { leak: true, holder: 'cache', oomCause: 'leak', largestBatchSize: 0 },
  },
  { name: 'small-leak', truth: { leak: true, holder: 'kept' } },
  { name: 'copy-each-epoch', truth: { leak: true, holder: 'best' } },
  { name: 'leak-inside-cache', truth: { leak: true, holder: 'examples' } },
  {
    name: 'evaluation-keeps-graphs',
    batchSize: 16,
    truth: { leak: true, holder: 'predictions', oomCause: 'leak', largestBatchSize: 0 },
  },
  { name: 'meter-keeps-outputs', truth: { leak: true, holder: 'meter.outputs', oomCause: 'leak' } },
  { name: 'sums-losses', truth: { leak: true, holder: 'total_loss' } },
  {
    name: 'forgotten-hook',
    hardware: { cards: 2 },
    env: { CUDA_VISIBLE_DEVICES: '1' },
    truth: { leak: true, holder: 'activations' },
  },
  { name: 'leaking-server', truth: { leak: true, holder: 'sessions' } },
  {
    name: 'leaking-rank',
    ...TORCHRUN,
    truth: { leak: true, holder: 'samples', optionalAlarms: ['memory-imbalance'] },
  },
  // No cached block fits the next copy, so the cache fills the card, unless segments can expand.
  {
    name: 'concatenates-negatives',
    truth: { leak: true, holder: 'negatives', optionalAlarms: ['memory-pressure'] },
    expandableTruth: { optionalAlarms: [] },
  },
];

const OTHERWISE_FAULTY: Program[] = [
  { name: 'never-released', truth: { leak: false, holdsIdleCache: true, optionalAlarms: ['not-released'] } },
  {
    name: 'slow-loader',
    program: 'loader',
    args: ['--workers=0', '--steps=28'],
    truth: { leak: false, alarms: ['starvation'] },
  },
  { name: 'data-parallel', hardware: { cards: 2 }, truth: { leak: false, alarms: ['memory-imbalance'] } },
  {
    name: 'batch-too-large',
    program: 'large-batch',
    batchSize: 64,
    hardware: SMALL_CARD,
    truth: { ...ENDS_AT_ONCE, oomCause: 'workload-too-large', largestBatchSize: 13 },
  },
  {
    name: 'weights-too-large',
    batchSize: 8,
    hardware: SMALL_CARD,
    truth: { ...ENDS_AT_ONCE, oomCause: 'workload-too-large', largestBatchSize: 0 },
  },
  {
    name: 'crowded-out',
    program: 'large-batch',
    batchSize: 16,
    hardware: { neighbourBytes: 6 * GIB },
    truth: {
      ...ENDS_AT_ONCE,
      oomCause: 'other-process',
      largestBatchSize: 4,
      optionalAlarms: ['other-process'],
    },
  },
  {
    name: 'fragmentation',
    hardware: SMALL_CARD,
    truth: { ...ENDS_AT_ONCE, oomCause: 'fragmentation' },
    expandableTruth: { oomCause: undefined, optionalAlarms: ['memory-pressure'] },
  },
  { name: 'pairwise-distances', truth: { ...ENDS_AT_ONCE, oomCause: 'single-allocation-too-large' } },
];

/** Each program runs with and without expandable segments. The short round takes the two modes in turn. */
export const pytorchJobs: Job[] = [...OTHERWISE_FAULTY, ...LEAKING, ...HEALTHY].flatMap(
  ({ name, program = name, expandableTruth, ...rest }, index) => {
    const job = {
      ...rest,
      file: `pytorch/programs/${program.replaceAll('-', '_')}.py`,
      backend: 'cuda',
    } as const;
    return [
      { ...job, name: `pytorch/${name}`, fullRoundOnly: index % 2 === 1 },
      {
        ...job,
        name: `pytorch/${name}+expandable`,
        env: { ...job.env, PYTORCH_CUDA_ALLOC_CONF: 'expandable_segments:True' },
        truth: { ...job.truth, ...expandableTruth },
        fullRoundOnly: index % 2 === 0,
      },
    ];
  },
);
