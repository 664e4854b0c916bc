export interface Span {
  start: number;
  end: number;
}

/**
 * Puts spans, in order of their start, into as few rows as keep them from overlapping. With `nest`, one
 * that lies wholly inside another may share its row.
 */
export function assignRows<Item extends Span>(
  spans: readonly Item[],
  { nest }: { nest: boolean },
): (Item & { row: number })[] {
  const openEndsByRow: number[][] = [];
  return spans
    .toSorted((a, b) => a.start - b.start || b.end - a.end)
    .map((span) => {
      for (let row = 0; ; row++) {
        const openEnds = (openEndsByRow[row] ??= []);
        while ((openEnds.at(-1) ?? Infinity) <= span.start) openEnds.pop();
        const innermostEnd = openEnds.at(-1);
        if (innermostEnd !== undefined && !(nest && span.end <= innermostEnd)) continue;
        openEnds.push(span.end);
        return { ...span, row };
      }
    });
}
