// The file that `run` has Node require. It is built for any Node at all, so it uses nothing recent and imports nothing.
/* eslint-disable @typescript-eslint/no-require-imports */
import type * as FileSystem from 'node:fs';

/** The first with every function that the agent uses. */
const OLDEST_NODE = 18;

/** The job, and the children that it forks, see the flags that they would have had alone. */
function hideFlag(): void {
  const at = process.execArgv.indexOf(__filename);
  if (at > 0 && process.execArgv[at - 1] === '--require') process.execArgv.splice(at - 1, 2);
}

function sendProblem(problem: string): void {
  const fs = require('fs') as typeof FileSystem;
  const path = process.env.GPUSCOPE_AGENT_EVENTS;
  const line = JSON.stringify({ pid: process.pid, agent: { problem } });
  if (path && fs.existsSync(path)) fs.appendFileSync(path, `${line}\n`);
}

function attach(): void {
  try {
    if (parseInt(process.versions.node, 10) >= OLDEST_NODE) require('./node-agent.cjs');
    else sendProblem(`Node ${process.versions.node} is older than ${OLDEST_NODE}`);
  } catch (error) {
    sendProblem(`the agent did not start: ${String(error)}`);
  }
}

try {
  hideFlag();
  attach();
} catch {
  // The job goes on without it.
}
