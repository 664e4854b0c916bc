import * as v from 'valibot';
import { RECORD_BODIES, RECORD_KINDS } from '../../model/allocation-schema.js';
import type { AllocationRecord } from '../../model/allocations.js';
import type { Mark } from '../../model/batch.js';
import type { Maybe } from '../../model/metrics.js';
import { anObject, aPid, integerBetween, numberBetween, type Rule } from '../../model/options.js';
import { readStored, type Schema } from '../../model/stored.js';
import { parseJson } from '../input/json.js';

/** When and where, as the job gave them. */
interface StatedOrigin {
  timeMs: Maybe;
  uuid: string | null;
  cudaIndex: Maybe;
}

type Unplaced<Item> = Item extends unknown ? Omit<Item, 'timeMs' | 'device'> & StatedOrigin : never;

/** Something that a job said about itself, before it has a place on the timeline. */
export type JobEvent = Unplaced<Mark>;

/** That, or what an agent said. */
export type JobMessage = JobEvent | Unplaced<AllocationRecord>;

export function isJobEvent(message: JobMessage): message is JobEvent {
  return !(message.kind in RECORD_BODIES);
}

const LONGEST_NAME = 256;

function name(shortest: number): v.GenericSchema<string> {
  return v.message(
    v.pipe(v.string(), v.minLength(shortest), v.maxLength(LONGEST_NAME)),
    `a string of ${shortest} to ${LONGEST_NAME} characters`,
  );
}

const number = v.custom<number>(Number.isFinite, 'a number');
const orNull = ({ schema }: Rule) => v.nullish(schema as v.GenericSchema<number>, null);

const FIELDS = v.object({
  phase: v.nullish(name(0)),
  span: v.nullish(number, null),
  step: v.nullish(number),
  counter: v.optional(name(1)),
  value: v.optional(number),
  allocator: v.nullish(name(1)),
  timeMs: orNull(numberBetween(0)),
  pid: orNull(aPid),
  uuid: v.nullish(name(1), null),
  cudaIndex: orNull(integerBetween(0)),
});

/** The events on one line of GPUSCOPE_EVENTS, or what is wrong with it. Fields that it does not know are ignored. */
export function parseEventLine(line: string): JobMessage[] | { problem: string } {
  const parsed = parseJson(line);
  if (!v.is(anObject.schema, parsed)) return { problem: 'it is not a JSON object' };
  const { success, output, issues } = v.safeParse(FIELDS, parsed);
  if (!success) return { problem: `"${v.getDotPath(issues[0]) ?? ''}" must be ${issues[0].message}` };
  const { phase, span, step, counter, value, allocator, ...origin } = output;
  if (counter !== undefined && value === undefined) return { problem: 'a counter needs a "value"' };
  const events: JobMessage[] = [];
  if (phase !== undefined) events.push({ kind: 'phase', name: phase ?? '', value: span, ...origin });
  if (step !== undefined) events.push({ kind: 'step', name: 'step', value: step, ...origin });
  if (counter !== undefined)
    events.push({
      kind: 'counter',
      name: counter,
      value: value ?? null,
      ...origin,
      ...(allocator && { allocator }),
    });
  for (const kind of RECORD_KINDS) {
    const body = (parsed as Record<string, unknown>)[kind];
    if (body === undefined) continue;
    if (!allocator && kind !== 'agent') return { problem: `"${kind}" needs an "allocator"` };
    const read = readStored(RECORD_BODIES[kind] as Schema<object>, body);
    if ('fault' in read) return { problem: `in "${kind}", ${read.fault}` };
    events.push({ kind, allocator: allocator ?? '', ...origin, ...read.value } as JobMessage);
  }
  return events.length > 0
    ? events
    : { problem: 'it has no "phase", "step" or "counter", nor an agent\'s message' };
}
