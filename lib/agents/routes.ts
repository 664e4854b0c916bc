// Tags each request to a server of node:http or node:https with its route, whatever framework is on top.
import { subscribe } from 'node:diagnostics_channel';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { plainValue } from './holders/search.js';
import { listenFirst } from './listeners.js';
import type { Tags } from './tags.js';

const MOST_SEGMENTS = 6;
/** A word or a version. Anything else is taken for a value, which must not leave the job and would make a tag of each request. */
const NAME_SEGMENT = /^(?:[A-Za-z][a-z]*(?:[-_.:A-Z][a-z]+)*|v\d+\w{0,6}|)$/;
const LONGEST_SEGMENT = 32;

export function routeOfPath(url: string): string {
  const [path = ''] = url.split(/[?#]/, 1);
  return path
    .split('/', MOST_SEGMENTS + 1)
    .map((segment) => (segment.length <= LONGEST_SEGMENT && NAME_SEGMENT.test(segment) ? segment : ':id'))
    .join('/');
}

/** Express leaves the pattern that it matched on the request. */
function routeOf(request: IncomingMessage, url: string): string {
  const pattern = plainValue(plainValue(request, 'route'), 'path');
  const base = plainValue(request, 'baseUrl');
  return typeof pattern === 'string' && typeof base === 'string'
    ? routeOfPath(base) + pattern
    : routeOfPath(url);
}

export function tagRoutes(tags: Tags): void {
  subscribe('http.server.request.start', (message) => {
    const { request, response } = message as { request: IncomingMessage; response: ServerResponse };
    const { url = '' } = request;
    // What a request leaves behind, such as a timer, keeps its tag, and must not keep the request too.
    const held = new WeakRef(request);
    const { enter, end } = tags.request(routeGetter(held, url));
    enter();
    // From Node 24, the events of a body that comes later start with no context.
    listenFirst(request, 'end', enter);
    listenFirst(response, 'close', end);
  });
}

function routeGetter(held: WeakRef<IncomingMessage>, url: string): () => string {
  return () => {
    const request = held.deref();
    return request ? routeOf(request, url) : routeOfPath(url);
  };
}
