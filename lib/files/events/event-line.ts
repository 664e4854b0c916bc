import * as v from 'valibot';
import type { Mark } from '../../model/batch.js';
import type { Maybe } from '../../model/metrics.js';
import { anObject, aPid, integerBetween, numberBetween, type Rule } from '../../model/options.js';
import { parseJson } from '../input/json.js';

/** Something that a job said about itself, before it has a place on the timeline. */
export interface JobEvent extends Omit<Mark, 'timeMs' | 'device'> {
  /** Unix time, when the job gave one. */
  timeMs: Maybe;
  cudaIndex: Maybe;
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
  step: v.nullish(number),
  counter: v.optional(name(1)),
  value: v.optional(number),
  allocator: v.nullish(name(1)),
  timeMs: orNull(numberBetween(0)),
  pid: orNull(aPid),
  cudaIndex: orNull(integerBetween(0)),
});

/** The events on one line of GPUSCOPE_EVENTS, or what is wrong with it. Fields that it does not know are ignored. */
export function parseEventLine(line: string): JobEvent[] | { problem: string } {
  const parsed = parseJson(line);
  if (!v.is(anObject.schema, parsed)) return { problem: 'it is not a JSON object' };
  const { success, output, issues } = v.safeParse(FIELDS, parsed);
  if (!success) return { problem: `"${v.getDotPath(issues[0]) ?? ''}" must be ${issues[0].message}` };
  const { phase, step, counter, value, allocator, ...origin } = output;
  if (counter !== undefined && value === undefined) return { problem: 'a counter needs a "value"' };
  const events: JobEvent[] = [];
  if (phase !== undefined) events.push({ kind: 'phase', name: phase ?? '', value: null, ...origin });
  if (step !== undefined) events.push({ kind: 'step', name: 'step', value: step, ...origin });
  if (counter !== undefined)
    events.push({
      kind: 'counter',
      name: counter,
      value: value ?? null,
      ...origin,
      ...(allocator && { allocator }),
    });
  return events.length > 0 ? events : { problem: 'it has no "phase", "step" or "counter"' };
}
