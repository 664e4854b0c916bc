import type { ChosenAdvice } from '../chosen-advice.js';
import type { Trouble } from '../troubles.js';
import type { Style } from './style.js';
import { wrap } from './wrap.js';

/** Cuts each trouble's advice to its first steps, and leaves out those that an earlier trouble gave. */
export function withoutRepeatedSteps(
  troubles: readonly Trouble[],
  mostSteps: (at: number) => number,
): Trouble[] {
  const given = new Set<string>();
  return troubles.map((trouble, at) => {
    const advice = trouble.advice.slice(0, mostSteps(at)).filter((step) => !given.has(step));
    for (const step of advice) given.add(step);
    return { ...trouble, advice, needsManual: trouble.needsManual && advice.length > 0 };
  });
}

export function adviceLines(steps: readonly string[], { width }: Style): string[] {
  if (steps.length === 1) return steps.flatMap((step) => wrap(step, width, '  Next: '));
  return steps.flatMap((step, at) => wrap(step, width, at === 0 ? '  Next: - ' : '        - '));
}

export function manualPointer(code: string): string {
  return `Each framework's settings are in the manual: docs/findings/${code}.md`;
}

/** The steps for a finding. Where none is for a framework that was seen, the manual has each one's. */
export function chosenLines(code: string, { advice, needsManual }: ChosenAdvice, style: Style): string[] {
  return [
    ...adviceLines(advice, style),
    ...(needsManual ? wrap(manualPointer(code), style.width, '  ').map(style.paint.dim) : []),
  ];
}
