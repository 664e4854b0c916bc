import * as v from 'valibot';
import {
  aBoolean,
  anObject,
  describedAs,
  integerBetween,
  numberBetween,
  oneOf,
  optionsOf,
  rule,
  type Rule,
  type Rules,
  satisfying,
} from '../model/options.js';
import type { Shape, ShapeTiming } from './signal.js';

export const aTimeMs = numberBetween(0, 1e12);
export const aSeed = integerBetween(0, 2 ** 32 - 1);
const anAmount = describedAs('a finite number', numberBetween(-(2 ** 64), 2 ** 64));
const aPeriodMs = numberBetween(0.001, 1e12);

/** Adds a rule for one field that depends on the others, which have passed `base` by then. */
export function withField<Value>(base: Rule, name: keyof Value, ruleFor: (value: Value) => Rule): Rule {
  const field = v.lazy((value) => v.looseObject({ [name]: v.optional(ruleFor(value as Value).schema) }));
  return rule(base.allowed, v.pipe(base.schema, field));
}

/** Options whose end follows their start. */
export function timed(rules: Record<string, Rule>, required?: readonly string[]): Rule {
  return withField<ShapeTiming>(optionsOf(rules, required), 'endMs', ({ startMs = 0 }) =>
    numberBetween(startMs),
  );
}

/** An object whose field `tag` says which of the rules it follows. */
export function tagged(tag: string, rules: Record<string, Rule>): Rule {
  const { schema, allowed } = oneOf(Object.keys(rules));
  const chosen = v.lazy((value) => rules[(value as Record<string, string>)[tag] ?? '']?.schema ?? v.never());
  return rule(anObject.allowed, v.pipe(anObject.schema, v.looseObject({ [tag]: schema }, allowed), chosen));
}

/** One rule for objects and arrays, whose faults are named by their path, and another for the rest. */
export function plainOrNested(plain: Rule, nested: Rule): Rule {
  const other = describedAs(`${plain.allowed}, or ${nested.allowed}`, plain);
  return rule(
    other.allowed,
    v.lazy((value) => (value && typeof value === 'object' ? nested : other).schema),
  );
}

const pointList = v.pipe(
  v.array(v.strictTuple([aTimeMs.schema, anAmount.schema])),
  v.minLength(1),
  v.checkItems(([ms], index, points) => Number(ms) >= Number(points[index - 1]?.[0] ?? 0)),
);
const somePoints = satisfying('a non-empty array of [timeMs, value] pairs, in time order', (value) =>
  v.is(pointList, value),
);

type ShapeOf<Name> = Extract<Shape, { shape: Name }>;
const shape = oneOf(['ramp', 'staircase', 'sawtooth', 'spikes', 'noise', 'curve']);
const common = { shape, from: anAmount, startMs: aTimeMs, endMs: aTimeMs };
const SHAPES: { [Name in Shape['shape']]: Rules<ShapeOf<Name>> } = {
  ramp: { ...common, perSecond: anAmount },
  staircase: { ...common, step: anAmount, everyMs: aPeriodMs },
  sawtooth: { ...common, to: anAmount, periodMs: aPeriodMs },
  spikes: { ...common, height: anAmount, widthMs: aPeriodMs, everyMs: aPeriodMs },
  noise: { ...common, amplitude: anAmount, everyMs: aPeriodMs, seed: aSeed },
  curve: { shape, points: somePoints, steps: aBoolean, repeat: aBoolean },
};

const aShape = tagged('shape', {
  ramp: timed(SHAPES.ramp, ['perSecond']),
  staircase: timed(SHAPES.staircase, ['step', 'everyMs']),
  sawtooth: timed(SHAPES.sawtooth, ['to', 'periodMs']),
  spikes: withField<ShapeOf<'spikes'>>(
    timed(SHAPES.spikes, ['height', 'widthMs']),
    'widthMs',
    ({ everyMs }) => numberBetween(0, everyMs),
  ),
  noise: timed(SHAPES.noise, ['amplitude']),
  curve: optionsOf(SHAPES.curve, ['points']),
});

const aPart = plainOrNested(anAmount, { ...aShape, allowed: 'a shape such as { shape: "ramp", perSecond }' });
export const aSignalValue = rule(
  `${aPart.allowed}, or an array of those`,
  v.lazy((value) => (Array.isArray(value) ? v.array(aPart.schema) : aPart.schema)),
);
