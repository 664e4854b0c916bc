// An agent's messages, as the protocol and a recording hold them. What is too long is cut, and what is left out is unknown.
import * as v from 'valibot';
import {
  type AgentStatus,
  type AllocationRecord,
  type AllocatorOrigin,
  type AllocatorSites,
  type AllocatorUsage,
  type GrowingSite,
  MOST_HOLDERS,
  MOST_SCALING_POINTS,
  MOST_SITES,
  MOST_STACK_FRAMES,
  MOST_TAGS,
  MOST_TRACED_CHANGES,
  type SiteUsage,
  type StackFrame,
  type StepScaling,
  type TagUsage,
  type TracedSteps,
} from './allocations.js';
import { isObject } from './options.js';
import { boolean, choice, count, listOf, number, type Schema, shape, text } from './stored.js';

const LONGEST_TEXT = 512;

const amount = v.custom<number>(
  (value) => typeof value === 'number' && value >= 0 && value <= Number.MAX_SAFE_INTEGER,
  'a number of at least 0',
);
const maybeAmount = v.nullish(amount, null);
const shortText = v.pipe(
  text,
  v.transform((whole) => whole.slice(0, LONGEST_TEXT)),
);
const maybeShortText = v.nullish(shortText, null);

function firstOf<Item>(most: number, item: Schema<Item>): Schema<Item[]> {
  const cut = v.transform((items: unknown) => (Array.isArray(items) ? items.slice(0, most) : (items ?? [])));
  return v.optional(v.pipe(v.unknown(), cut, listOf(item)), []);
}

const tag = shape<TagUsage>({ tag: shortText, calls: amount, liveBytes: amount, peakLiveBytes: maybeAmount });
const frame = shape<StackFrame>({ file: shortText, line: v.nullish(number, 0), name: maybeShortText });
const site = shape<SiteUsage>({
  stack: firstOf(MOST_STACK_FRAMES, frame),
  tag: maybeShortText,
  liveBytes: amount,
  count: v.nullish(amount, 0),
  heldBy: maybeShortText,
});

const growingSites = listOf(
  shape({
    frame: v.nullable(shape<StackFrame>({ file: text, line: number, name: v.nullable(text) })),
    tag: v.nullable(text),
    heldBy: v.nullable(text),
    grownBytes: number,
  }),
);

/** Whether a finding's evidence, which may be from a file, has sites that can be put into words. */
export function isGrowingSites(value: unknown): value is GrowingSite[] {
  return v.is(growingSites, value);
}

/** What each kind of message says. */
export const RECORD_BODIES = {
  agent: shape<AgentStatus>({ framework: maybeShortText, version: maybeShortText, problem: maybeShortText }),
  usage: shape<AllocatorUsage>({
    liveBytes: maybeAmount,
    liveCount: maybeAmount,
    reservedBytes: maybeAmount,
    atBoundary: v.nullish(boolean, false),
    steps: maybeAmount,
    peakLiveBytes: maybeAmount,
    peakReservedBytes: maybeAmount,
    retries: maybeAmount,
    failures: maybeAmount,
    dataWaitMs: maybeAmount,
    parameterBytes: maybeAmount,
    gradientBytes: maybeAmount,
    optimizerBytes: maybeAmount,
    peakInputBytes: v.nullish(amount),
    tags: firstOf(MOST_TAGS, tag),
    holders: v.optional(
      v.pipe(
        listOf(shortText),
        v.transform((all) => all.slice(0, MOST_HOLDERS)),
      ),
    ),
  }),
  sites: shape<AllocatorSites>({
    moment: v.nullish(choice('sample', 'peak', 'failure', 'end'), 'sample'),
    liveBytes: amount,
    steps: maybeAmount,
    sampledOneIn: v.nullish(amount, 1),
    stacksSinceMs: v.optional(amount),
    sites: firstOf(MOST_SITES, site),
  }),
  scaling: shape<StepScaling>({
    points: firstOf(
      MOST_SCALING_POINTS,
      shape<StepScaling['points'][number]>({ fixedBytes: amount, batchBytes: amount }),
    ),
    complete: v.nullish(boolean, true),
    projected: v.nullish(boolean, false),
    dataParallel: v.nullish(boolean, false),
    limitBytes: maybeAmount,
    expandable: v.nullish(boolean, false),
    trace: v.nullish(
      shape<TracedSteps>({
        untouchedBytes: amount,
        changes: v.pipe(
          listOf(listOf(amount)),
          v.maxLength(MOST_TRACED_CHANGES, `at most ${MOST_TRACED_CHANGES} long`),
        ),
        lastStepFrom: count,
      }),
      null,
    ),
  }),
} satisfies Record<AllocationRecord['kind'], Schema<unknown>>;

export const RECORD_KINDS = Object.keys(RECORD_BODIES) as AllocationRecord['kind'][];

const origin = shape<AllocatorOrigin & Pick<AllocationRecord, 'kind'>>({
  kind: choice(...RECORD_KINDS),
  timeMs: number,
  pid: v.nullable(count),
  device: v.nullable(count),
  allocator: shortText,
});
const storedByKind = new Map<unknown, Schema<unknown>>(
  RECORD_KINDS.map((kind) => [kind, v.intersect([origin, RECORD_BODIES[kind]])]),
);

/** A later release may store kinds that this one skips. */
const storedRecord = v.lazy((stored) =>
  isObject(stored)
    ? (storedByKind.get(stored.kind) ??
      v.pipe(
        v.unknown(),
        v.transform(() => null),
      ))
    : origin,
);

export const STORED_RECORDS = v.pipe(
  listOf(storedRecord),
  v.filterItems((record) => record !== null),
) as Schema<AllocationRecord[]>;
