import { bytes, percent } from '../../text/figures.js';
import { breakablePieces } from '../line-breaks.js';
import type { PageFlame } from '../page-data.js';
import { button, element } from './dom.js';
import { boxesOf, type FlameBox, type FlameNode, treeOf } from './flame-tree.js';

const ROW_PX = 24;
const HELP_ID = 'flame-help';
/** Stacks often come on only once a leak is seen, so this is less than the verdict's growth. */
const GROWN_SCOPE = ' while stacks were recorded';

function holderOf({ holders }: FlameNode): string | null {
  return holders.size === 1 ? ([...holders][0] ?? null) : null;
}

/** One graph, with callers above what they call. It is one stop for the Tab key. */
class FlameGraph {
  readonly figure: HTMLElement;
  readonly #flame: PageFlame;
  readonly #graph = element('div', 'flame');
  readonly #details = element('p', 'flame-details');
  #buttons = new Map<FlameNode, HTMLButtonElement>();
  #boxes: FlameBox[] = [];
  #root: FlameNode;
  #zoomed: FlameNode;
  #current: FlameNode;

  constructor(flame: PageFlame) {
    this.#flame = flame;
    this.#current = this.#zoomed = this.#root = treeOf(flame, false);
    const title = element(
      'h3',
      '',
      `${flame.title} `,
      element('span', 'caption', bytes(this.#root.bytes) ?? '', flame.id === 'grown' ? GROWN_SCOPE : ''),
    );
    this.figure = element('figure', flame.id, element('figcaption', '', title), this.#graph, this.#details);
    this.#graph.setAttribute('role', 'application');
    this.#graph.setAttribute('aria-label', `${flame.title}, as a flame graph`);
    this.#graph.setAttribute('aria-describedby', HELP_ID);
    this.#graph.addEventListener('keydown', (event) => this.#onKey(event));
    this.#graph.addEventListener('mouseleave', () => this.#describe(this.#current));
  }

  show(allFrames: boolean): void {
    this.#zoomed = this.#root = treeOf(this.#flame, allFrames);
    // It opens on the answer: the user's own line that is deepest on the largest path.
    this.#current = this.#root;
    for (let node: FlameNode | undefined = this.#root; node; node = node.children[0]) {
      if (node.kind === 'own') this.#current = node;
    }
    this.#draw();
  }

  #draw(): void {
    this.#boxes = boxesOf(this.#zoomed);
    this.#buttons = new Map(this.#boxes.map((box) => [box.node, this.#buttonOf(box)]));
    this.#graph.replaceChildren(...this.#buttons.values());
    this.#graph.style.height = `${ROW_PX * (1 + Math.max(...this.#boxes.map(({ depth }) => depth)))}px`;
    this.#choose(this.#current);
  }

  #buttonOf({ node, depth, left, width }: FlameBox): HTMLButtonElement {
    const size = bytes(node.bytes) ?? '';
    const label = element(
      'span',
      '',
      element('span', 'name', node.label),
      ' ',
      element('span', 'size', size),
    );
    const made = button(node.kind, () => this.#zoom(node === this.#zoomed ? this.#root : node, node), label);
    const holder = holderOf(node);
    made.setAttribute('aria-label', `${node.label}, ${size}${holder === null ? '' : `, held by ${holder}`}`);
    made.tabIndex = -1;
    Object.assign(made.style, {
      top: `${ROW_PX * depth}px`,
      left: `${100 * left}%`,
      width: `${100 * width}%`,
    });
    made.addEventListener('mouseenter', () => this.#describe(node));
    made.addEventListener('focus', () => this.#choose(node));
    return made;
  }

  #zoom(zoomed: FlameNode, current: FlameNode): void {
    [this.#zoomed, this.#current] = [zoomed, current];
    this.#draw();
    this.#buttons.get(current)?.focus();
  }

  #choose(node: FlameNode): void {
    this.#buttons.get(this.#current)?.setAttribute('tabindex', '-1');
    this.#buttons.get((this.#current = node))?.setAttribute('tabindex', '0');
    this.#describe(node);
  }

  #describe(node: FlameNode): void {
    const holder = holderOf(node);
    const share = percent((100 * node.bytes) / this.#root.bytes) ?? '';
    this.#details.replaceChildren(
      element('b', '', node.label),
      ' ',
      element('span', 'pair', `${bytes(node.bytes) ?? ''} (${share})`),
      holder === null ? '' : `, held by ${holder}`,
      element(
        'span',
        'caption',
        ...breakablePieces(node.path).flatMap((piece) => [piece, element('wbr', '')]),
      ),
    );
  }

  #onKey(event: KeyboardEvent): void {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const current = this.#current;
    const depth = this.#boxes.find(({ node }) => node === current)?.depth;
    const row = this.#boxes.flatMap((box) => (box.depth === depth ? box.node : []));
    const targets = new Map([
      ['ArrowUp', current.parent],
      ['ArrowDown', current.children.find((child) => this.#buttons.has(child))],
      ['ArrowLeft', row[row.indexOf(current) - 1]],
      ['ArrowRight', row[row.indexOf(current) + 1]],
    ]);
    if (event.key === 'Escape') this.#zoom(this.#root, current);
    else if (targets.has(event.key)) this.#buttons.get(targets.get(event.key) ?? current)?.focus();
    else return;
    event.preventDefault();
  }
}

export function mountFlames(host: HTMLElement, flames: readonly PageFlame[]): void {
  const graphs = flames.map((flame) => new FlameGraph(flame));
  const showAll = (allFrames: boolean) => {
    toggle.setAttribute('aria-pressed', String(allFrames));
    for (const graph of graphs) graph.show(allFrames);
  };
  const toggle = button('', () => showAll(toggle.getAttribute('aria-pressed') !== 'true'), 'Library frames');
  const hasLibraries = flames.some(({ frames }) => frames.some(({ kind }) => kind === 'library'));
  const key = (name: string) => element('kbd', '', name);
  const help = element(
    'p',
    'caption help',
    'Callers are above what they call, width is bytes, and your own code is in colour. Click a frame to zoom in, and again to zoom out; or use the arrow keys, ',
    ...[key('Enter'), ' and ', key('Esc'), '.'],
  );
  help.id = HELP_ID;
  host.replaceChildren(
    element('div', 'toolbar', element('h2', '', 'By line'), hasLibraries ? toggle : ''),
    ...graphs.map(({ figure }) => figure),
    help,
  );
  showAll(false);
}
