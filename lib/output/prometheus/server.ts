import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { GpuscopeError, messageOf } from '../../model/errors.js';
import type { LiveSource } from '../../model/sampling.js';
import { follow } from '../metrics/follow.js';
import type { MetricsStore } from '../metrics/store.js';
import { exposition, EXPOSITION_TYPE } from './exposition.js';
import type { Family } from './family.js';
import { familiesFor, type PrometheusOptions } from './options.js';

export interface ServeOptions extends PrometheusOptions {
  host: string;
  port: number;
}

export interface MetricsServer {
  /** Where the metrics are. */
  url: string;
  close(): void;
}

const PLAIN_TYPE = 'text/plain; charset=utf-8';

const CURES: Record<string, string> = {
  EADDRINUSE: 'Another program has that port, perhaps dcgm-exporter: choose another with --port.',
  EACCES: 'Choose a port above 1023 with --port.',
};

function answer(
  { method, url = '' }: IncomingMessage,
  families: readonly Family[],
  store: MetricsStore,
): [status: number, body: string, headers?: Record<string, string>] {
  if (method !== 'GET' && method !== 'HEAD') return [405, 'Use GET.\n', { allow: 'GET, HEAD' }];
  const [path] = url.split('?');
  if (path === '/metrics') return [200, exposition(families, store), { 'content-type': EXPOSITION_TYPE }];
  if (path !== '/health') return [path === '/' ? 200 : 404, 'gpuscope serves /metrics and /health.\n'];
  // One failed card is for an alert; restarting the exporter would not cure it.
  const answering = store.cards.some(({ info }) => info.status === 'ok');
  return answering ? [200, 'ok\n'] : [503, 'No card is answering.\n'];
}

async function listen(server: Server, host: string, port: number): Promise<string> {
  try {
    await once(server.listen(port, host), 'listening');
  } catch (cause) {
    const cure =
      CURES[(cause as NodeJS.ErrnoException).code ?? ''] ?? "Give --host one of this machine's addresses.";
    throw new GpuscopeError(
      'BAD_OPTION',
      `Cannot listen on ${host}, port ${port} (${messageOf(cause)}). ${cure}`,
      { cause },
    );
  }
  const { address, family, port: chosen } = server.address() as AddressInfo;
  return `http://${family === 'IPv6' ? `[${address}]` : address}:${chosen}/metrics`;
}

/** Serves the metrics over HTTP. It listens once there is a first reading, so no scrape finds it empty. */
export async function serveMetrics(source: LiveSource, options: ServeOptions): Promise<MetricsServer> {
  const families = familiesFor(options);
  const server = createServer();
  const metrics = follow(source, options, (store) => {
    server.on('request', (request, response) => {
      const [status, body, headers] = answer(request, families, store);
      const length = Buffer.byteLength(body);
      response
        .writeHead(status, { 'content-type': PLAIN_TYPE, 'content-length': length, ...headers })
        .end(body);
    });
    return () => server.close().closeAllConnections();
  });
  try {
    await metrics.ready;
    return { url: await listen(server, options.host, options.port), close: () => metrics.stop() };
  } catch (error) {
    metrics.stop();
    throw error;
  }
}
