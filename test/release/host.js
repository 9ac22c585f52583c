// Runs the built library in a process whose time stands still until its parent moves it. Timers are virtual and watches
// keep nothing alive, so an empty event loop means that all that can be done now has been.
import { subscribe } from 'node:diagnostics_channel';
import { dnsProviders } from './acme-access.js';

const timers = new Set();
let [now, elapsed] = [0, 0];

// With set-clock.js loaded first, "new Date()" follows.
Date.now = () => now;
performance.now = () => elapsed;
globalThis.clearTimeout = (timer) => void timers.delete(timer);
globalThis.setTimeout = (run, delay = 0, ...args) => {
  const timer = { due: elapsed + Math.max(delay, 1), run: () => run(...args), ref: () => timer, unref: () => timer };
  timers.add(timer);
  return timer;
};

const watches = new Set();
subscribe('http.client.response.finish', ({ request, response }) => {
  if (!request.path.includes('watch=true')) return;
  const socket = response.socket.unref();
  watches.add(socket);
  response.once('close', () => watches.delete(socket));
});

const { createOperator } = await import('../../dist/index.js');
const logs = [];
const at = (level) => (message) => logs.push({ level, message });
let operator;

const commands = {
  start(options) {
    const log = { info: at('info'), warn: at('warn'), error: at('error') };
    operator = createOperator({ ...options, dnsProviders, log });
    return operator.start();
  },
  stop: () => operator.stop(),
  setTime(time) {
    elapsed += Math.max(time - now, 0);
    now = time;
  },
  runTimers() {
    const due = [...timers].filter((timer) => timer.due <= elapsed).sort((a, b) => a.due - b.due);
    for (const timer of due) if (timers.delete(timer)) timer.run();
  },
  settle() {},
};

process.on('message', async ([command, argument]) => {
  process.channel.unref();
  await commands[command](argument);
  process.once('beforeExit', () => {
    process.channel.ref();
    const received = [...watches].map(({ localPort, bytesRead }) => `${localPort}:${bytesRead}`);
    process.send({ logs: logs.splice(0), received });
  });
});
process.send({});
