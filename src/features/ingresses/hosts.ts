/** Which Secrets an Ingress, a Gateway or a ListenerSet names, and for which hosts. */
import type { Resource } from '../../runtime/store.ts';

interface IngressSpec {
  tls?: { hosts?: string[]; secretName?: string }[];
  listeners?: {
    name?: string;
    protocol?: string;
    hostname?: string;
    tls?: { mode?: string; certificateRefs?: { name?: string; kind?: string; group?: string; namespace?: string }[] };
  }[];
}

export interface Hosts {
  /** By Secret. A host is there as often as it was written. */
  hosts: Map<string, string[]>;
  /** Also those of the entries that were skipped. */
  named: Set<string>;
  /** The Secrets for which cert-manager would make no Certificate. */
  doubtful: Set<string>;
  faults: string[];
}

/** `ignored` are the names of listeners. */
export function hostsOf({ metadata, spec }: Resource, ignored: string[] = []): Hosts {
  const { tls = [], listeners = [] } = (spec ?? {}) as IngressSpec;
  const found: Hosts = { hosts: new Map(), named: new Set(), doubtful: new Set(), faults: [] };
  const { hosts, named, doubtful, faults } = found;
  const add = (secretName: string, more: string[]): unknown =>
    hosts.set(secretName, [...(hosts.get(secretName) ?? []), ...more]);
  for (const [index, entry] of tls.entries()) {
    named.add(entry.secretName ?? '');
    if (entry.secretName && entry.hosts?.length) add(entry.secretName, entry.hosts);
    else faults.push(`spec.tls[${index}] needs both hosts and secretName. Add the one that it lacks.`);
  }
  if (named.size < tls.length) for (const name of named) doubtful.add(name);

  const sure = new Set<string>();
  for (const [index, listener] of listeners.entries()) {
    const { hostname, protocol = 'HTTPS', tls: { mode = 'Terminate', certificateRefs = [] } = {} } = listener;
    const own = certificateRefs.flatMap(({ name = '', kind, group, namespace = metadata.namespace }) =>
      (kind || 'Secret') === 'Secret' && (group || 'core') === 'core' && namespace === metadata.namespace ? [name] : [],
    );
    for (const { name = '' } of certificateRefs) named.add(name);
    if (mode !== 'Terminate' || ignored.includes(listener.name ?? '')) continue;
    if (certificateRefs.length === 0 && listener.protocol === 'HTTPS')
      faults.push(
        `spec.listeners[${index}] has no tls.certificateRefs, so it gets no certificate. Add one, or ignore the listener.`,
      );
    if (certificateRefs.length === 0) continue;
    const isWhole = own.length === certificateRefs.length;
    if (!hostname || !isWhole)
      faults.push(`spec.listeners[${index}] needs a hostname, and a Secret in the Gateway's own namespace.`);
    for (const name of hostname ? own : []) {
      add(name, [hostname ?? '']);
      (isWhole && ['HTTPS', 'TLS'].includes(protocol) ? sure : doubtful).add(name);
    }
  }
  for (const name of sure) doubtful.delete(name);
  if (tls.length + listeners.length === 0)
    faults.push('It names an issuer and has no spec.tls, so it gets no certificate. Add hosts and secretName there.');
  return found;
}
