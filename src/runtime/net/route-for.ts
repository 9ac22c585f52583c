import type { AgentOptions } from 'node:https';
import type { Proxy } from './proxy.ts';
import { agentFor, directRoute, type Route } from './route.ts';

/** For the URLs of one protocol. `options` are for the server, and no proxy sees them. */
export async function routeFor(protocol: string, options: AgentOptions, proxy?: Proxy): Promise<Route> {
  if (!proxy) return directRoute(agentFor(protocol, options));
  return (await import('./proxy-route.ts')).proxyRoute(protocol, options, proxy);
}
