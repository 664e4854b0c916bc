import type { FlameFrame, PageFlame } from '../page-data.js';

export interface FlameNode extends FlameFrame {
  bytes: number;
  parent: FlameNode | undefined;
  /** The largest first. */
  children: FlameNode[];
  /** What holds each site below it, with null for unknown. */
  holders: Set<string | null>;
}

/** Without `allFrames`, a stack that has the user's own frames keeps only those, and the one that allocated. */
export function treeOf({ frames, sites }: PageFlame, allFrames: boolean): FlameNode {
  const nodeOf = (frame: FlameFrame, parent?: FlameNode): FlameNode => ({
    ...frame,
    bytes: 0,
    parent,
    children: [],
    holders: new Set(),
  });
  const root = nodeOf({ kind: 'group', label: 'all', path: '' });
  const nodes = [root];
  for (const site of sites) {
    const stack = site.frames.flatMap((number) => frames[number] ?? []);
    const keepsAll = allFrames || stack.every(({ kind }) => kind !== 'own');
    const path = [root];
    let parent = root;
    for (const [depth, frame] of stack.entries()) {
      if (!keepsAll && frame.kind === 'library' && depth < stack.length - 1) continue;
      let child = parent.children.find((other) => other.label === frame.label && other.path === frame.path);
      if (!child) {
        child = nodeOf(frame, parent);
        parent.children.push(child);
        nodes.push(child);
      }
      path.push((parent = child));
    }
    for (const node of path) {
      node.bytes += site.bytes;
      node.holders.add(site.heldBy);
    }
  }
  for (const { children } of nodes) children.sort((a, b) => b.bytes - a.bytes);
  return root;
}

export interface FlameBox {
  node: FlameNode;
  depth: number;
  /** As shares of the graph's width. */
  left: number;
  width: number;
}

/** `zoomed` and its callers take the whole width, and what it calls shares that. */
export function boxesOf(zoomed: FlameNode): FlameBox[] {
  const callers: FlameNode[] = [];
  for (let node = zoomed.parent; node; node = node.parent) callers.unshift(node);
  const boxes = callers.map((node, depth) => ({ node, depth, left: 0, width: 1 }));
  const place = (node: FlameNode, depth: number, left: number) => {
    boxes.push({ node, depth, left, width: node.bytes / zoomed.bytes });
    for (const child of node.children) {
      place(child, depth + 1, left);
      left += child.bytes / zoomed.bytes;
    }
  };
  place(zoomed, callers.length, 0);
  return boxes;
}
