import type { ChosenAdvice } from '../chosen-advice.js';
import type { Style } from './style.js';
import { wrap } from './wrap.js';

export function adviceLines(steps: readonly string[], { width }: Style): string[] {
  if (steps.length === 1) return steps.flatMap((step) => wrap(step, width, '  Next: '));
  return steps.flatMap((step, at) => wrap(step, width, at === 0 ? '  Next: - ' : '        - '));
}

/** The first steps for a finding. Where none is for a framework that was seen, the manual has each one's. */
export function chosenLines(code: string, chosen: ChosenAdvice, style: Style, mostSteps = Infinity): string[] {
  const pointer = `Each framework's settings are in the manual: docs/findings/${code}.md`;
  return [
    ...adviceLines(chosen.advice.slice(0, mostSteps), style),
    ...(chosen.needsManual && mostSteps > 0 ? wrap(pointer, style.width, '  ').map(style.paint.dim) : []),
  ];
}
